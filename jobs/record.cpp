#include "jobs/record.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "core/digest.hpp"
#include "core/text.hpp"

namespace tessera {
namespace {

std::string as_typed(const Json& value) {
  return value.is_string() ? value.get<std::string>() : value.dump();
}

}  // namespace

Json make_record(const std::string& command, const Options& options) {
  Json inputs = Json::object();
  for (const Option& option : options.declared()) {
    if (option.type != OptionType::input || !options.has(option.name)) continue;
    const std::string& path = options.text(option.name);
    std::error_code ignored;
    // A pipe can be read only once, and that is for the job.
    inputs[option.name] =
        std::filesystem::is_other(path, ignored) ? Json() : Json(Digest::of_file(path));
  }
  return {{"command", command}, {"options", options.to_json()}, {"inputs", inputs}};
}

std::string difference(const Json& record, const Json& stored,
                       const std::vector<Option>& declared) {
  if (record.at("command") != stored.at("command")) {
    return fmt::format("it is of `tessera {}`", as_typed(stored.at("command")));
  }
  // An option that is newer than the checkpoint had its default.
  Options before(declared);
  before.set_from_json(stored.at("options"));
  const Json stored_options = before.to_json();
  for (const Option& option : declared) {
    const Json now = record.at("options").value(option.name, Json());
    const Json then = stored_options.value(option.name, Json());
    if (option.type == OptionType::input && !now.is_null() && !then.is_null()) {
      const Json& digest = record.at("inputs").at(option.name);
      if (digest.is_null()) return "a job that reads a pipe cannot be resumed";
      if (digest == stored.at("inputs").at(option.name)) continue;
      return now == then ? fmt::format("{} has changed since", as_typed(now))
                         : fmt::format("it read {}, not {}", as_typed(then), as_typed(now));
    }
    if (option.defines_job && now != then) {
      const auto show = [](const Json& value) {
        return value.is_null() ? "not given" : value.dump();
      };
      return fmt::format("--{} was {}, and is now {}", option.name, show(then), show(now));
    }
  }
  return {};
}

std::string command_line(const Json& record, const std::vector<Option>& declared) {
  std::string line = "tessera " + as_typed(record.at("command"));
  for (const Option& option : declared) {
    for (const Json& value : record.at("options").value(option.name, Json::array())) {
      const std::string typed = as_typed(value);
      if (typed == option.fallback ||
          (value.is_number() && parse_real(option.fallback) == value.get<double>()))
        continue;
      line += option.positional ? " " : " --" + option.name;
      if (option.type != OptionType::flag)
        line += (option.positional ? "" : "=") + shell_word(typed);
    }
  }
  return line;
}

}  // namespace tessera
