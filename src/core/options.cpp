#include "core/options.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <filesystem>
#include <nlohmann/json.hpp>

#include "core/error.hpp"
#include "core/text.hpp"

namespace tessera {
namespace {

std::vector<std::pair<std::string, double>> parse_named_reals(const std::string& text) {
  std::vector<std::pair<std::string, double>> items;
  for (const std::string& item : split(text, ',')) {
    const auto parts = split(item, '=');
    items.emplace_back(parts.size() == 2 ? parts[0] : "",
                       parse_real(parts.size() == 2 ? parts[1] : item).value_or(NAN));
  }
  return items;
}

}  // namespace

Option positional(std::string name, OptionType type, std::string value_name, std::string help) {
  return {.name = std::move(name),
          .type = type,
          .value_name = std::move(value_name),
          .help = std::move(help),
          .positional = true};
}

std::vector<Option> joined(const std::vector<std::vector<Option>>& lists) {
  std::vector<Option> all;
  for (const std::vector<Option>& list : lists) all.insert(all.end(), list.begin(), list.end());
  return all;
}

void refuse_options(const Options& options, const std::vector<Option>& unfit,
                    const std::string& reason) {
  for (const Option& option : unfit) {
    if (options.has(option.name)) throw InputError(fmt::format("--{} {}", option.name, reason));
  }
}

bool is_lent_name(const std::string& path) { return path.starts_with('<') && path.ends_with('>'); }

Options::Options(std::vector<Option> declared) : declared_(std::move(declared)) {
  for (const Option& option : declared_) {
    if (!option.fallback.empty()) set(option.name, option.fallback);
  }
}

Options& Options::set(const std::string& name, const std::string& typed) {
  const Option& option = find(name);
  const auto require = [&](bool holds, const std::string& wanted) {
    if (holds) return;
    throw InputError(fmt::format("{} must be {}, not '{}'",
                                 option.positional ? option.value_name : "--" + name, wanted,
                                 typed));
  };
  switch (option.type) {
    case OptionType::flag:
      require(typed == "true" || typed == "false", "true or false");
      values_.erase(name);
      if (typed == "true") values_[name] = true;
      break;
    case OptionType::count:
    case OptionType::whole: {
      const std::int64_t number = parse_integer(typed).value_or(-1);
      require(number > 0 || option.type == OptionType::whole, "a whole number above 0");
      require(number >= 0, "a whole number, 0 or more");
      values_[name] = number;
      break;
    }
    case OptionType::positive:
    case OptionType::real:
    case OptionType::share: {
      const double number = parse_real(typed).value_or(NAN);
      require((number > 0 && std::isfinite(number)) || option.type != OptionType::positive,
              "a finite number above 0");
      require((number >= 0 && number < 1) || option.type != OptionType::share,
              "a share from 0 to below 1, such as 0.2");
      require(std::isfinite(number), "a finite number");
      values_[name] = number;
      break;
    }
    case OptionType::positives: {
      const auto items = parse_named_reals(typed);
      std::vector<std::string> parts;
      for (const auto& item : items) {
        require(item.second > 0 && std::isfinite(item.second),
                "a finite number above 0, or a list such as 0.1,2 or x=0.1,y=2");
        parts.push_back(
            fmt::format("{}{}{}", item.first, item.first.empty() ? "" : "=", item.second));
      }
      values_[name] = items.size() == 1 && items[0].first.empty() ? Value(items[0].second)
                                                                  : Value(join(parts, ","));
      break;
    }
    case OptionType::size: {
      const std::int64_t bytes = parse_size(typed).value_or(0);
      require(bytes > 0, "a size such as 512M or 2G");
      values_[name] = bytes;
      break;
    }
    case OptionType::choice: {
      const auto words = split(option.value_name, '|');
      require(std::ranges::find(words, typed) != words.end(), "one of " + join(words, ", "));
      values_[name] = typed;
      break;
    }
    case OptionType::inputs: require(!typed.empty(), "a path"); [[fallthrough]];
    case OptionType::texts: {
      auto all = texts(name);
      all.push_back(typed);
      values_[name] = all;
      break;
    }
    case OptionType::input:
    case OptionType::path: require(!typed.empty(), "a path"); [[fallthrough]];
    case OptionType::text: values_[name] = typed; break;
  }
  return *this;
}

Options& Options::lend(const std::string& name, std::shared_ptr<const Lent> input) {
  std::string own = "<" + name + ">";
  for (int number = 2; loans_.contains(own); ++number) own = fmt::format("<{} {}>", name, number);
  loans_[own] = std::move(input);
  return set(name, own);
}

bool Options::is_changed(const std::string& name) const {
  if (!has(name)) return false;
  const Options usual({find(name)});
  return !usual.has(name) || usual.value(name) != value(name);
}

std::int64_t Options::integer(const std::string& name) const {
  return std::get<std::int64_t>(value(name));
}

double Options::real(const std::string& name) const { return std::get<double>(value(name)); }

std::vector<std::pair<std::string, double>> Options::named_reals(const std::string& name) const {
  if (std::holds_alternative<double>(value(name))) return {{"", real(name)}};
  return parse_named_reals(text(name));
}

const std::string& Options::text(const std::string& name) const {
  return std::get<std::string>(value(name));
}

std::vector<std::string> Options::texts(const std::string& name) const {
  if (!has(name)) return {};
  const auto* one = std::get_if<std::string>(&value(name));
  return one != nullptr ? std::vector{*one} : std::get<std::vector<std::string>>(value(name));
}

Options Options::only(std::vector<Option> wanted) const {
  Options part(std::move(wanted));
  part.loans_ = loans_;
  part.hidden_ = hidden_;
  part.is_first_revision_ = is_first_revision_;
  for (const Option& option : part.declared_) {
    if (has(option.name)) part.values_[option.name] = value(option.name);
  }
  return part;
}

std::string Options::recorded_input(const std::string& path) const {
  if (is_hidden(path)) return "<" + path.substr(hidden_.size()) + ">";
  return path == "-" || is_lent_name(path) ? path : std::filesystem::absolute(path).string();
}

Json Options::to_json() const {
  Json json = Json::object();
  for (const Option& option : declared_) {
    if (!has(option.name)) continue;
    if (option.type == OptionType::path) {
      if (is_hidden(text(option.name))) continue;
      json[option.name] = std::filesystem::absolute(text(option.name)).string();
    } else if (option.type == OptionType::input) {
      json[option.name] = recorded_input(text(option.name));
    } else if (option.type == OptionType::inputs) {
      for (const std::string& path : texts(option.name))
        json[option.name].push_back(recorded_input(path));
    } else {
      std::visit([&](const auto& held) { json[option.name] = held; }, value(option.name));
    }
    try {
      static_cast<void>(json[option.name].dump());
    } catch (const Json::type_error&) {
      throw InputError(
          fmt::format("the {} is not UTF-8 text, so it cannot be recorded", option.name));
    }
  }
  return json;
}

void Options::set_from_json(const Json& values) {
  for (const auto& [name, stored] : values.items()) {
    // Iterating over a single value visits just that value.
    for (const Json& one : stored) set(name, one.is_string() ? one.get<std::string>() : one.dump());
  }
}

std::vector<std::string> Options::arguments() const { return arguments(to_json()); }

std::vector<std::string> Options::arguments(const Json& values) const {
  const Json defaults = Options(declared_).to_json();
  std::vector<std::string> words;
  for (const Option& option : declared_) {
    if (!values.contains(option.name) || values[option.name] == defaults.value(option.name, Json()))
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

std::vector<std::string> Options::input_files() const {
  std::vector<std::string> files;
  for (const Option& option : declared_) {
    if (option.is_input()) std::ranges::copy(texts(option.name), std::back_inserter(files));
  }
  return files;
}

const Option& Options::find(const std::string& name) const {
  const auto found = std::ranges::find(declared_, name, &Option::name);
  if (found == declared_.end()) throw InputError(fmt::format("there is no option --{}", name));
  return *found;
}

const Options::Value& Options::value(const std::string& name) const {
  const auto found = values_.find(name);
  if (found == values_.end()) throw InputError(fmt::format("--{} is required", name));
  return found->second;
}

}  // namespace tessera
