// Other programs, started without a shell, so that their arguments stay text.
#pragma once

#include <sys/types.h>

#include <optional>
#include <string>
#include <vector>

namespace tessera {

class Child {
 public:
  // `settings` are added to the environment, as NAME=VALUE; a NAME alone is taken out of it. `out`
  // and `err` are file descriptors.
  // Throws InputError if the program cannot be started.
  explicit Child(const std::vector<std::string>& command,
                 const std::vector<std::string>& settings = {}, int out = 1, int err = 2);

  // Its exit status once it has ended, or 128 and the signal that ended it.
  std::optional<int> status(bool wait);
  void signal(int number) const;

 private:
  pid_t pid_ = 0;
  std::optional<int> status_;
};

struct Printed {
  int status = 0;
  std::string out, err;  // without the last line end
};

// A program that is still running after `max_seconds` is killed.
Printed run_program(const std::vector<std::string>& command,
                    const std::vector<std::string>& settings = {},
                    std::optional<double> max_seconds = std::nullopt);

}  // namespace tessera
