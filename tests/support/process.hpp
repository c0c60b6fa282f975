// Runs programs as a user would, alone or under mpirun, each with a time limit.
#pragma once

#include <sys/types.h>

#include <functional>
#include <string>
#include <vector>

#include "tests/support/scratch.hpp"

namespace tessera::test {

using Words = std::vector<std::string>;

Words operator+(Words first, const Words& second);

std::string program_path(const std::string& name);
// With 0 ranks there is no launcher.
Words on_ranks(int ranks, const Words& command);
Words tessera(int ranks, const Words& arguments);

struct Outcome {
  int status = 0;  // negative if a signal ended it
  std::string out, err;

  // A value of the JSON on standard output, by a pointer such as "/volume/lower".
  [[nodiscard]] std::string text(const std::string& pointer) const;
  [[nodiscard]] double number(const std::string& pointer) const { return std::stod(text(pointer)); }
  [[nodiscard]] Words errors() const;
};

// Works in the scratch folder, in a session of its own, all of which ends with this object.
class Process {
 public:
  Process(const Scratch& scratch, const Words& command);
  ~Process();
  Process(const Process&) = delete;
  Process& operator=(const Process&) = delete;

  // Returns false if the process ended first.
  bool runs_until(const std::function<bool()>& condition);
  void signal(int number) const;
  // The processes of its session, itself first.
  [[nodiscard]] std::vector<pid_t> members() const;
  void kill_all() const;
  Outcome wait();

 private:
  Scratch own_;
  pid_t pid_;
  int status_ = 0;
  bool ended_ = false;
};

inline Outcome run(const Scratch& scratch, const Words& command) {
  return Process(scratch, command).wait();
}

}  // namespace tessera::test
