#include "store/migrate.hpp"

#include "core/json.hpp"

namespace tessera::store {
namespace {

// Tessera 0.1.0 had no column types: a column held numbers, codes or texts that matched exactly.
void add_column_types(Json& schema) {
  if (!schema.is_object() || schema.contains("identifiers")) return;
  const auto add_type = [](Json& column) {
    if (!column.is_object()) return;
    const bool is_text = column.contains("categories");
    column["type"] = is_text || column.contains("categorical") ? "category" : "number";
    if (is_text) column["match"] = "exact";
  };
  for (Json& column : schema["features"]) add_type(column);
  add_type(schema["label"]);
  schema.update({{"identifiers", Json::array()}, {"shown_decimal", ""}});
}

// The defaults of Tessera 0.1.0 that have changed since.
Json first_defaults(const Json& command, const Json& given) {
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

Document migrated(const std::string& name, const Document& record) {
  if (!record.json().is_object() || (name != "schema" && name != "columns" && name != "job"))
    return record;
  Json json = record.json();
  if (name == "schema") add_column_types(json);
  if (name == "columns") add_column_types(json["schema"]);
  if (name == "job") json.emplace("revision", 1);
  return Document(std::move(json));
}

bool is_later_record(const std::string& kind, int version, const std::string& name) {
  return kind == "tsetlin machine" && version == 1 && name == "image";
}

// Tessera 0.1.0 did not record the values that a job took for options that were left out.
Document migrated_settings(const Document& settings, const Document& job) {
  if (settings.json().contains("resolved")) return settings;
  const Json& given = job.json().at("options");
  const Json defaults = first_defaults(job.json().at("command"), given);
  Json resolved = Json::object();
  for (const auto& [name, value] : defaults.items()) {
    if (given.value(name, value) == value) resolved[name] = value;
  }
  return settings.with(Document(Json{{"resolved", resolved}}));
}

}  // namespace tessera::store
