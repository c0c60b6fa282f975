// Tessera's commands, run within a program, on rows and models in its memory or in files.
#pragma once

#include <array>
#include <charconv>
#include <functional>
#include <variant>

#include "error.hpp"
#include "file.hpp"
#include "recalled.hpp"
#include "rows.hpp"

namespace tessera {

std::string version();

// An option by its name in `--help`, without dashes; a positional one has a name there too. One
// that may repeat is given several times.
struct Argument {
  using Value = std::variant<std::string, Rows, File, bool, std::int64_t, double>;

  Argument(std::string option, Value given) : name(std::move(option)), value(std::move(given)) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  Argument(std::string option, T number) : name(std::move(option)) {
    if constexpr (std::is_same_v<T, bool> || std::is_same_v<T, double>) {
      value = number;
    } else if constexpr (std::is_integral_v<T>) {
      value = static_cast<std::int64_t>(number);
    } else {  // A float means its shortest decimal, so that 0.1f is 0.1.
      std::array<char, 64> digits{};
      value = std::string(digits.data(),
                          std::to_chars(digits.data(), digits.data() + digits.size(), number).ptr);
    }
  }

  std::string name;
  Value value;
};

using Arguments = std::vector<Argument>;

// How a program follows a call. Each is called on the calling thread, and must not throw.
struct Watch {
  // On rank 0: what was taken for granted.
  std::function<void(const std::string&)> notice = nullptr;
  // On rank 0, often: the share that is done, and a line about it.
  std::function<void(double, const std::string&)> progress = nullptr;
  // Asked often, on each rank. A job with a "checkpoint" then saves, and returns unfinished; any
  // other call throws an Error with the status `stopped`.
  std::function<bool()> should_stop = nullptr;
};

// The same on every rank.
struct Result {
  std::string json;  // what --json prints
  std::string text;  // what the command prints without it
  bool finished = true;
  std::optional<File> file = {};  // from Session::make, once finished
  Recalled recalled = {};         // from Session::recall

  // A value of the JSON by its pointer, such as "/volume/lower". Throws InputError for any other.
  [[nodiscard]] double number(const std::string& pointer) const;
  [[nodiscard]] std::string string(const std::string& pointer) const;
};

// An MPI communicator of the program's, as MPI_Comm_c2f gives it.
struct Communicator {
  int handle;
};

// With a communicator, all its ranks make each call with the same arguments and the same rows, and
// an error on one is thrown on all. Tessera neither starts nor ends MPI, and catches no signal.
class Session {
 public:
  Session() = default;
  explicit Session(Communicator ranks) : ranks_(ranks) {}

  // `command` is such as "train tree" or "invert". Throws Error, or InputError for bad input.
  Result run(const std::string& command, const Arguments& arguments) const;  // NOLINT(*-nodiscard)
  // The same, and the result has the model or the paving: in memory, unless "output" is given.
  [[nodiscard]] Result make(const std::string& command, const Arguments& arguments) const;
  // Runs "recall", whose rows then come as arrays, and not in the JSON.
  [[nodiscard]] Result recall(const Arguments& arguments) const;

  Watch watch;

 private:
  std::optional<Communicator> ranks_;
};

}  // namespace tessera
