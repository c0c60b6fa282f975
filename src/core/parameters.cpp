#include "core/parameters.hpp"

#include <fmt/core.h>

#include <cmath>
#include <filesystem>

#include "core/error.hpp"
#include "core/options.hpp"
#include "core/text.hpp"

namespace tessera {

Option& Option::at_least(double bound) { return min = bound, *this; }
Option& Option::at_most(double bound) { return max = bound, *this; }
Option& Option::range(double lower, double upper) { return at_least(lower).at_most(upper); }
Option& Option::positive() { return excludes_min = true, at_least(0); }
Option& Option::fraction() { return is_fraction = true, *this; }
Option& Option::as(OptionType other) { return type = other, *this; }
Option& Option::argument() { return positional = true, *this; }
Option& Option::with_role(Role own) { return role = own, *this; }
Option& Option::may_advance() { return can_advance = true, *this; }
Option& Option::may_change() { return defines_job = false, *this; }
Option& Option::kept_by_model() { return is_kept_by_model = true, *this; }
Option& Option::output() { return as(OptionType::path).with_role(Role::output).may_change(); }

Option& Option::input() {
  return as(type == OptionType::texts ? OptionType::inputs : OptionType::input);
}

Option& Option::named() { return is_named = true, *this; }
Option& Option::linking(Links links) { return linked_files = links, *this; }

std::pair<std::string, std::string> Option::name_and_path(const std::string& value) const {
  return is_named ? split_name(value) : std::pair{std::string(), value};
}

// A file whose own name has a `=` goes by its path.
std::pair<std::string, std::string> split_name(const std::string& value) {
  const std::size_t end = value.find_first_of("=/");
  if (end == std::string::npos || end == 0 || value[end] == '/') return {"", value};
  std::error_code absent;
  if (std::filesystem::exists(value, absent)) return {"", value};
  return {value.substr(0, end + 1), value.substr(end + 1)};
}

std::string text_of(const OptionValue& value) {
  if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
  if (const auto* integer = std::get_if<std::int64_t>(&value)) return std::to_string(*integer);
  if (const auto* real = std::get_if<double>(&value)) return fmt::format("{}", *real);
  return join(texts_in(value), ",");
}

bool is_borrowed_name(const std::string& path) {
  return path.starts_with('<') && path.ends_with('>');
}

Option& Declarer::add(const char* name, OptionType type, const std::string& value_name,
                      const char* help, OptionValue present, Assign assign) {
  assigners.push_back(std::move(assign));
  return options.emplace_back(Option{name, type, value_name, help, group_, std::move(present)});
}

Option& Declarer::flag(const char* name, bool& member, const char* help) {
  return add(name, OptionType::flag, "", help, member ? OptionValue(true) : OptionValue(),
             [&member](const OptionValue& /*value*/) { member = true; });
}

OptionValue Declarer::value_of(const std::string& member) {
  return member.empty() ? OptionValue() : member;
}

OptionValue Declarer::value_of(const std::vector<std::string>& member) {
  return member.empty() ? OptionValue() : member;
}

OptionValue Declarer::value_of(const Widths& member) { return value_of_widths(member); }

void Declarer::assign(double& member, const OptionValue& value) {
  member = std::get<double>(value);
}

void Declarer::assign(std::string& member, const OptionValue& value) {
  member = std::get<std::string>(value);
}

void Declarer::assign(std::vector<std::string>& member, const OptionValue& value) {
  member = texts_in(value);
}

void Declarer::assign(Widths& member, const OptionValue& value) {
  const auto* one = std::get_if<double>(&value);
  member = one != nullptr ? Widths{{"", *one}} : parse_widths(std::get<std::string>(value));
}

std::vector<std::string> differing_flags(const std::vector<Option>& one,
                                         const std::vector<Option>& other) {
  std::vector<std::string> flags;
  for (std::size_t i = 0; i < one.size(); ++i) {
    if (one[i].default_value != other[i].default_value) flags.push_back("--" + one[i].name);
  }
  return flags;
}

std::vector<std::string> idle_notices(const std::vector<std::string>& flags,
                                      const std::string& where) {
  std::vector<std::string> notices = flags;
  for (std::string& notice : notices) notice += " does nothing " + where;
  return notices;
}

void refuse_flags(const std::vector<std::string>& flags, const std::string& reason) {
  if (!flags.empty()) throw InputError(flags[0] + " " + reason);
}

}  // namespace tessera
