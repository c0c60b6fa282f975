// The errors that Tessera raises. Each carries the exit status that the command gives it.
#pragma once

#include <cstdint>
#include <stdexcept>
#include <string>

namespace tessera {

enum class Status : std::uint8_t { done = 0, failed = 1, bad_input = 2, stopped = 75 };

class Error : public std::runtime_error {
 public:
  explicit Error(const std::string& message, Status status = Status::failed)
      : std::runtime_error(message), status_(status) {}
  [[nodiscard]] Status status() const { return status_; }

 private:
  Status status_;
};

// Something the user can put right. The message names the file, line or option, and the cure.
class InputError : public Error {
 public:
  explicit InputError(const std::string& message) : Error(message, Status::bad_input) {}
};

// A write met a full disk, a quota or a limit on file size.
class DiskFull : public Error {
 public:
  explicit DiskFull(const std::string& message) : Error(message) {}
};

}  // namespace tessera
