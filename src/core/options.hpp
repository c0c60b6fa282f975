// The values that a user gave for a list of options. Front ends fill them in, job records keep
// them, and `bind` turns them into the typed parameters that all other code takes.
#pragma once

#include "core/document.hpp"
#include "core/parameters.hpp"

namespace tessera {

class Options {
 public:
  explicit Options(std::vector<Option> declared);

  // Checks the value, and parses it if it is text. One for an option that may repeat is appended.
  // Throws InputError naming the option.
  Options& set(const std::string& name, const OptionValue& given);
  // Sets an input that lies in memory.
  Options& borrow(const std::string& name, std::shared_ptr<const Borrowed> input);
  void clear(const std::string& name) { values_.erase(name); }

  [[nodiscard]] const std::vector<Option>& declared() const { return declared_; }
  [[nodiscard]] const OptionValue& value(const Option& option) const;
  [[nodiscard]] bool has(const Option& option) const { return value(option).index() != 0; }
  [[nodiscard]] bool is_changed(const Option& option) const {
    return has(option) && value(option) != option.default_value;
  }
  // The value of the option that has this role, as text; or nothing.
  [[nodiscard]] std::string with_role(Option::Role role) const;
  [[nodiscard]] std::string output() const { return with_role(Option::Role::output); }
  [[nodiscard]] std::vector<std::string> paths_of(const Option& input) const;
  // With those that their options' `linked_files` name.
  [[nodiscard]] std::vector<std::string> input_files() const;

  // Throws InputError if a value is not in its type's syntax.
  template <class P>
  [[nodiscard]] P bind() const {
    P parameters{};
    Declarer declarer;
    parameters.declare(declarer);
    assign(declarer);
    return parameters;
  }

  // Takes the values in which `changed` differs from what `bind` gives.
  template <class P>
  void update(const P& changed) {
    update(options_of(bind<P>()), options_of(changed));
  }

  // The values of some of the declared options.
  [[nodiscard]] Options only(std::vector<Option> wanted) const;

  // The values by name, with paths made absolute so that they hold in any working folder. An input
  // in memory goes by its name in angle brackets, and an output in memory is left out.
  [[nodiscard]] Document record() const;
  void set_recorded(const Document& values);
  // The same as the words of a command line, without those at their defaults.
  [[nodiscard]] std::vector<std::string> arguments() const { return arguments(record()); }
  // The same for recorded values of these options, whose paths stay as they are.
  [[nodiscard]] std::vector<std::string> arguments(const Document& recorded) const;

  InputContext context;

 private:
  void assign(const Declarer& declarer) const;
  void update(const std::vector<Option>& before, const std::vector<Option>& after);

  std::vector<Option> declared_;
  std::map<std::string, OptionValue> values_;  // An option without a value may be absent.
};

// The texts of a list, or the one text, or none.
std::vector<std::string> texts_in(const OptionValue& value);

// A number that cannot be parsed is NaN.
Widths parse_widths(const std::string& text);
OptionValue value_of_widths(const Widths& widths);

}  // namespace tessera
