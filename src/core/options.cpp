#include "core/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>

#include "core/blanks.hpp"
#include "core/column_names.hpp"
#include "core/error.hpp"
#include "core/files.hpp"
#include "core/json.hpp"
#include "core/text.hpp"

namespace tessera {
namespace {

// Checks one given value against its option's type and bounds.
class Check {
 public:
  Check(const Option& option, const OptionValue& given)
      : option_(option), given_(given), text_(text_of(given)) {}

  [[nodiscard]] OptionValue value() const {
    using enum OptionType;
    switch (option_.type) {
      case flag:
        require(text_ == "true" || text_ == "false", "true or false");
        return text_ == "true" ? OptionValue(true) : OptionValue();
      case integer: return as_integer();
      case real: return as_real();
      case widths: return as_widths();
      case choice: return as_word();
      case size:
        require(parse_size(text_) > 0, "a size such as 512M or 2G");
        return parse_size(text_).value_or(0);
      case input:
      case inputs:
      case path: require(!text_.empty(), "a path"); [[fallthrough]];
      default: return text_;
    }
  }

 private:
  void require(bool holds, const std::string& wanted) const {
    if (holds) return;
    throw InputError(fmt::format("{} must be {}, not '{}'",
                                 option_.positional ? option_.value_name : "--" + option_.name,
                                 wanted, text_));
  }

  void require_bounds(double number) const {
    const bool has_min = option_.min && !option_.excludes_min;
    const double min = option_.min.value_or(-HUGE_VAL), max = option_.max.value_or(HUGE_VAL);
    if (number >= min && number <= max) return;
    require(false, !option_.max ? fmt::format("{:.12g} or more", min)
                   : has_min    ? fmt::format("from {:.12g} to {:.12g}", min, max)
                                : fmt::format("at most {:.12g}", max));
  }

  [[nodiscard]] std::int64_t as_integer() const {
    const auto* typed = std::get_if<std::int64_t>(&given_);
    const std::int64_t number = typed != nullptr ? *typed : parse_integer(text_).value_or(-1);
    require(number > 0 || option_.min == 0, "an integer above 0");
    require(number >= 0, "an integer, 0 or more");
    require_bounds(static_cast<double>(number));
    return number;
  }

  [[nodiscard]] double as_real() const {
    const auto* typed = std::get_if<double>(&given_);
    const double number = typed != nullptr ? *typed : parse_real(text_).value_or(NAN);
    require((number > 0 && std::isfinite(number)) || !option_.excludes_min,
            "a finite number above 0");
    require((number >= 0 && number < 1) || !option_.is_fraction,
            "a fraction from 0 to below 1, such as 0.2");
    require(std::isfinite(number), "a finite number");
    require_bounds(number);
    return number;
  }

  [[nodiscard]] OptionValue as_widths() const {
    const Widths items = parse_widths(text_);
    for (const auto& item : items)
      require(item.second > 0 && std::isfinite(item.second),
              "a finite number above 0, or a list such as 0.1,2 or x=0.1,y=2");
    return value_of_widths(items);
  }

  // True and false also stand for a choice's on and off, or yes and no.
  [[nodiscard]] std::string as_word() const {
    const std::vector<std::string> words = split(option_.value_name, '|');
    if ((text_ == "true" || text_ == "false") && (words.back() == "off" || words.back() == "no"))
      return words[words.size() - (text_ == "true" ? 2 : 1)];
    require(std::ranges::count(words, text_) > 0, "one of " + join(words, ", "));
    return text_;
  }

  const Option& option_;
  const OptionValue& given_;
  std::string text_;
};

std::string recorded_input(const std::string& path) {
  if (is_memory_file(path)) return "<" + file_name_of(path) + ">";
  return path == "-" || is_borrowed_name(path) ? path : std::filesystem::absolute(path).string();
}

}  // namespace

std::vector<std::string> texts_in(const OptionValue& value) {
  if (const auto* one = std::get_if<std::string>(&value)) return {*one};
  const auto* list = std::get_if<std::vector<std::string>>(&value);
  return list != nullptr ? *list : std::vector<std::string>();
}

Widths parse_widths(const std::string& text) {
  Widths items;
  for (const std::string& item : untrimmed_items(text)) {
    // A name may hold an = itself, and keeps the blanks at its ends.
    const std::size_t start = item.rfind('=') + 1;
    const std::string name = item.substr(0, std::max<std::size_t>(start, 1) - 1);
    const std::string number(trimmed(std::string_view(item).substr(start)));
    const std::size_t bar = number.find('/');
    const double divisor =
        bar == std::string::npos ? 1 : parse_real(number.substr(bar + 1)).value_or(NAN);
    items.emplace_back(trimmed(name).empty() ? "" : name,
                       parse_real(number.substr(0, bar)).value_or(NAN) / divisor);
  }
  return items;
}

OptionValue value_of_widths(const Widths& widths) {
  if (widths.empty()) return {};
  if (widths.size() == 1 && widths[0].first.empty()) return widths[0].second;
  std::vector<std::string> parts;
  for (const auto& [name, width] : widths)
    parts.push_back(fmt::format("{}{}{}", name, name.empty() ? "" : "=", width));
  return join(parts, ",");
}

Options::Options(std::vector<Option> declared) : declared_(std::move(declared)) {
  for (const Option& option : declared_) {
    if (option.default_value.index() != 0) values_[option.name] = option.default_value;
  }
}

Options& Options::set(const std::string& name, const OptionValue& given) {
  const auto option = std::ranges::find(declared_, name, &Option::name);
  if (option == declared_.end()) throw InputError(fmt::format("there is no option --{}", name));
  OptionValue checked = Check(*option, given).value();
  if (option->type == OptionType::texts || option->type == OptionType::inputs) {
    std::vector<std::string> all = texts_in(value(*option));
    all.push_back(std::get<std::string>(checked));
    checked = all;
  }
  values_[name] = checked;
  return *this;
}

Options& Options::borrow(const std::string& name, std::shared_ptr<const Borrowed> input) {
  std::string own = "<" + name + ">";
  for (int number = 2; context.borrowed_inputs.contains(own); ++number)
    own = fmt::format("<{} {}>", name, number);
  context.borrowed_inputs[own] = std::move(input);
  return set(name, own);
}

const OptionValue& Options::value(const Option& option) const {
  static const OptionValue none;
  return values_.contains(option.name) ? values_.at(option.name) : none;
}

std::string Options::with_role(Option::Role role) const {
  const auto option = std::ranges::find(declared_, role, &Option::role);
  if (option == declared_.end() || !has(*option)) return {};
  return option->type == OptionType::flag ? "true" : std::get<std::string>(value(*option));
}

std::vector<std::string> Options::paths_of(const Option& input) const {
  std::vector<std::string> paths = texts_in(value(input));
  for (std::string& path : paths) path = input.name_and_path(path).second;
  return paths;
}

std::vector<std::string> Options::input_files() const {
  std::vector<std::string> files;
  for (const Option& option : declared_) {
    for (const std::string& path :
         option.is_input() ? paths_of(option) : std::vector<std::string>()) {
      files.push_back(path);
      if (option.linked_files != nullptr)
        std::ranges::copy(option.linked_files(path), std::back_inserter(files));
    }
  }
  return files;
}

void Options::assign(const Declarer& declarer) const {
  for (std::size_t i = 0; i < declarer.options.size(); ++i) {
    if (has(declarer.options[i])) declarer.assigners[i](value(declarer.options[i]));
  }
  for (InputContext* member : declarer.contexts) *member = context;
}

void Options::update(const std::vector<Option>& before, const std::vector<Option>& after) {
  for (std::size_t i = 0; i < after.size(); ++i) {
    if (before[i].default_value != after[i].default_value)
      values_[after[i].name] = after[i].default_value;
  }
}

Options Options::only(std::vector<Option> wanted) const {
  Options part(std::move(wanted));
  part.context = context;
  for (const Option& option : part.declared_) {
    if (has(option)) part.values_[option.name] = value(option);
  }
  return part;
}

Document Options::record() const {
  Json json = Json::object();
  for (const Option& option : declared_) {
    if (!has(option)) continue;
    const std::vector<std::string> paths = texts_in(value(option));
    if (option.type == OptionType::path && is_memory_file(paths[0])) continue;
    Json& own = json[option.name];
    if (option.type == OptionType::path) {
      own = std::filesystem::absolute(paths[0]).string();
    } else if (option.type == OptionType::input) {
      own = recorded_input(paths[0]);
    } else if (option.type == OptionType::inputs) {
      for (const std::string& given : paths) {
        const auto [name, path] = option.name_and_path(given);
        own.push_back(name + recorded_input(path));
      }
    } else {
      std::visit(
          [&]<class T>(const T& held) {
            if constexpr (!std::is_same_v<T, std::monostate>) own = held;
          },
          value(option));
    }
    try {
      static_cast<void>(own.dump());
    } catch (const Json::type_error&) {
      throw InputError(
          fmt::format("the {} is not UTF-8 text, so it cannot be recorded", option.name));
    }
  }
  return Document(std::move(json));
}

void Options::set_recorded(const Document& values) {
  for (const auto& [name, stored] : values.json().items()) {
    // Iterating over a single value visits just that value.
    for (const Json& one : stored) set(name, one.is_string() ? one.get<std::string>() : one.dump());
  }
}

std::vector<std::string> Options::arguments(const Document& recorded) const {
  const Json& values = recorded.json();
  const Document defaults = Options(declared_).record();
  std::vector<std::string> words;
  for (const Option& option : declared_) {
    if (!values.contains(option.name) ||
        values[option.name] == defaults.json().value(option.name, Json()))
      continue;
    for (const Json& value : values[option.name]) {
      const std::string typed = value.is_string() ? value.get<std::string>() : value.dump();
      if (option.positional || option.type == OptionType::flag) {
        words.push_back(option.positional ? typed : "--" + option.name);
      } else if (typed.empty()) {
        words.insert(words.end(), {"--" + option.name, ""});
      } else {
        words.push_back("--" + option.name + "=" + typed);
      }
    }
  }
  return words;
}

}  // namespace tessera
