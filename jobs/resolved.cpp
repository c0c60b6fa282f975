#include "jobs/resolved.hpp"

#include "jobs/record.hpp"

namespace tessera {
namespace {

// For the options whose defaults have changed since.
Json first_defaults(const std::string& command, const Json& given) {
  if (command == "train tree") return {{"max-depth", 10}, {"category-penalty", 0.0}};
  if (command == "train forest") return {{"category-penalty", 0.0}};
  if (command == "train boost") return {{"category-penalty", 0.0}, {"row-share", 1.0}};
  if (command == "train artmap") return {{"relabel", "off"}};
  if (command != "train mlp") return Json::object();
  Json defaults{{"epochs", 50}};
  if (!given.contains("from")) defaults.update({{"hidden", "64"}, {"scale", "range"}});
  return defaults;
}

}  // namespace

Json resolved_options(const Options& options, const Json& chose) {
  const Json values = options.to_json();
  Json resolved = Json::object();
  for (const Option& option : options.declared()) {
    if (option.defines_job && options.has(option.name) && !options.is_changed(option.name))
      resolved[option.name] = values.at(option.name);
  }
  for (const auto& [name, value] : chose.items()) {
    if (!options.is_changed(name)) resolved[name] = value;
  }
  return resolved;
}

Json resolved_options(const Manifest& manifest) {
  if (manifest.settings.contains("resolved")) return manifest.settings["resolved"];
  const Json& given = manifest.record.at("options");
  const Json defaults = first_defaults(manifest.record.at("command"), given);
  Json resolved = Json::object();
  for (const auto& [name, value] : defaults.items()) {
    if (given.value(name, value) == value) resolved[name] = value;
  }
  return resolved;
}

Options with_resolved(Options options, const Json& resolved) {
  for (const auto& [name, value] : resolved.items()) {
    if (!options.is_changed(name)) options.set_from_json({{name, value}});
  }
  return options;
}

Json comparable_record(const Manifest& manifest, const Options& options) {
  Json record = manifest.record;
  const Json resolved = resolved_options(manifest);
  for (const auto& [name, value] : resolved.items()) {
    if (options.is_changed(name)) {
      record["options"][name] = value;
    } else {
      record["options"].erase(name);
    }
  }
  return record;
}

}  // namespace tessera
