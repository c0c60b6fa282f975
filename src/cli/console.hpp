// Results go to standard output; progress, notices and errors go to standard error.
#pragma once

#include <optional>
#include <string>

#include "core/progress.hpp"
#include "core/report.hpp"
#include "core/stopwatch.hpp"

namespace tessera::cli {

class Console {
 public:
  Console();

  // A bar on a terminal; in a log, a line now and then.
  void show(const Progress& progress, std::optional<double> seconds_left);
  void tell(const std::string& message);
  void print(const Report& report, bool as_json);
  void print(const std::string& text);

 private:
  void clear_bar();

  bool terminal_;
  bool bar_shown_ = false;
  double next_due_;
  Stopwatch running_;
};

}  // namespace tessera::cli
