// Options: each is declared once, and flags, checkpoints and stored files derive from that.
#pragma once

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <variant>
#include <vector>

#include "core/json.hpp"

namespace tessera {

enum class OptionType : std::uint8_t {
  flag,
  count,      // a whole number, 1 or more
  whole,      // a whole number, 0 or more
  positive,   // a finite real number above 0
  positives,  // one of those, or a list of them, each perhaps after NAME=
  real,       // any finite number
  share,      // from 0 to below 1
  size,       // bytes, such as 512M
  text,
  texts,   // may be given several times
  choice,  // one of the words in `value_name`, which are separated by '|'
  input,   // a file to read: a job is known by its content, not its path
  inputs,  // one or more of those
  path,    // a file or folder to write
};

struct Option {
  std::string name;  // without dashes
  OptionType type = OptionType::text;
  std::string value_name = {};
  std::string help = {};
  std::string fallback = {};  // the default as a user would type it; empty for none
  char letter = 0;            // the short flag
  bool positional = false;    // and so required, unless `value_name` is in brackets
  bool defines_job = true;    // false if a checkpoint may go on under another value

  [[nodiscard]] bool is_input() const {
    return type == OptionType::input || type == OptionType::inputs;
  }
};

Option positional(std::string name, OptionType type, std::string value_name, std::string help);
std::vector<Option> joined(const std::vector<std::vector<Option>>& lists);

// An input that lies in a program's memory. It goes by a name such as <data> in place of a path.
class Lent {
 public:
  virtual ~Lent() = default;
  [[nodiscard]] virtual std::string digest() const = 0;
};

using Loans = std::map<std::string, std::shared_ptr<const Lent>>;

bool is_lent_name(const std::string& path);

// The checked values of a list of declared options.
class Options {
 public:
  explicit Options(std::vector<Option> declared);

  // Parses and checks a value as typed. Throws InputError naming the option.
  Options& set(const std::string& name, const std::string& typed);

  // As `set`, for an input.
  Options& lend(const std::string& name, std::shared_ptr<const Lent> input);
  [[nodiscard]] const Loans& loans() const { return loans_; }

  // The files in that folder stand in for some in a program's memory. An input there is recorded
  // as if it were lent, and an output not at all.
  void hide(const std::string& folder) { hidden_ = folder + "/"; }

  // A job that began under Tessera 0.1.0 has a saved state in terms of that release's columns and
  // bins, so it keeps them to its end.
  void mark_first_revision() { is_first_revision_ = true; }
  [[nodiscard]] bool is_first_revision() const { return is_first_revision_; }

  void clear(const std::string& name) { values_.erase(name); }

  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  // Whether it has a value other than its default.
  [[nodiscard]] bool is_changed(const std::string& name) const;
  [[nodiscard]] bool flag(const std::string& name) const { return has(name); }
  [[nodiscard]] std::int64_t integer(const std::string& name) const;
  [[nodiscard]] double real(const std::string& name) const;
  // Of a list of `positives`: each name, which may be empty, and number.
  [[nodiscard]] std::vector<std::pair<std::string, double>> named_reals(
      const std::string& name) const;
  [[nodiscard]] const std::string& text(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> texts(const std::string& name) const;

  [[nodiscard]] const std::vector<Option>& declared() const { return declared_; }

  // The text, or `otherwise` if the option was not given.
  [[nodiscard]] std::string text_or(const std::string& name,
                                    const std::string& otherwise = {}) const {
    return has(name) ? text(name) : otherwise;
  }

  [[nodiscard]] std::int64_t integer_or(const std::string& name, std::int64_t otherwise) const {
    return has(name) ? integer(name) : otherwise;
  }
  [[nodiscard]] double real_or(const std::string& name, double otherwise) const {
    return has(name) ? real(name) : otherwise;
  }

  // The values of some of the declared options.
  [[nodiscard]] Options only(std::vector<Option> wanted) const;

  // The values by name, with paths made absolute so that they hold in any working folder.
  [[nodiscard]] Json to_json() const;
  void set_from_json(const Json& values);
  // The same as the words of a command line, without those at their defaults.
  [[nodiscard]] std::vector<std::string> arguments() const;
  // The same for recorded values of these options, whose paths stay as they are.
  [[nodiscard]] std::vector<std::string> arguments(const Json& values) const;
  [[nodiscard]] std::vector<std::string> input_files() const;

 private:
  using Value = std::variant<bool, std::int64_t, double, std::string, std::vector<std::string>>;

  [[nodiscard]] bool is_hidden(const std::string& path) const {
    return !hidden_.empty() && path.starts_with(hidden_);
  }
  [[nodiscard]] std::string recorded_input(const std::string& path) const;
  [[nodiscard]] const Option& find(const std::string& name) const;
  [[nodiscard]] const Value& value(const std::string& name) const;

  std::vector<Option> declared_;
  std::map<std::string, Value> values_;
  Loans loans_;
  std::string hidden_;
  bool is_first_revision_ = false;
};

// Throws InputError, as "--NAME reason", if one of those is given.
void refuse_options(const Options& options, const std::vector<Option>& unfit,
                    const std::string& reason);

}  // namespace tessera
