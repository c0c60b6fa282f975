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

// Tessera 0.1.0 did not record the values that a job took for options that were left out.
Json resolved_by_first_release(const Json& command, const Json& given) {
  const Json defaults = first_defaults(command, given);
  Json resolved = Json::object();
  for (const auto& [name, value] : defaults.items()) {
    if (given.value(name, value) == value) resolved[name] = value;
  }
  return resolved;
}

// In Tessera 0.1.0 each round was one pass from the whole domain. The last finished round becomes
// the paving, and a round under way a single pass, which goes on. Its segments are kept if they
// hold all of a paving.
void migrate_inversion(Json& state, const Json& given) {
  if (state.is_null()) return;
  const Json old = state;
  const Json& rounds = old.at("rounds");
  const bool is_searching = old.at("phase") == "search";
  const Json last_depth = old.at("best").size() / 8 - 1;
  state = {{"phase", "single"},
           {"quadratic", old.value("quadratic", false)},
           {"is_migrated", true},
           {"schedule", {{"rounds", rounds}, {"base", old["best"]}}},
           {"single",
            {{"level", old.at("level")}, {"depth", is_searching ? old.at("depth") : last_depth}}}};
  std::uint64_t evaluated = 0;
  for (const Json& round : rounds)
    evaluated +=
        round.at("evaluated").get<std::uint64_t>() - round.value("spared", std::uint64_t{0});
  state["evaluated"] = evaluated;
  if (const Json& depth = old.at("stored_depth"); !depth.is_null())
    state["stored"] = {{"choice", given.value("store", "auto")},
                       {"inherited", true},
                       {"boxes", old.at("stored_boxes")},
                       {"depth", depth}};
  if (is_searching) state["pass"] = {{"settled", old.at("settled")}};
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
  return (kind == "tsetlin machine" && version == 1 && name == "image") ||
         (kind == "tsetlin machine" && version < 3 &&
          (name == "vocabulary" || name == "sample_temperature")) ||
         (kind == "paving" && version < 3 && name == "problem");
}

Document migrated_manifest(int version, const Document& records) {
  if (version > 1) return records;
  Json json = records.json();
  const Json command = json.at("job").at("command");
  Json& settings = json.at("settings");
  settings.emplace("resolved", resolved_by_first_release(command, json["job"].at("options")));
  settings["ranks"] = json.at("shards").size();
  for (std::size_t rank = 0; rank < json["shards"].size(); ++rank)
    json["shards"][rank]["ranks"] = Json::array({rank});
  if (command == "invert" || command == "compare")
    migrate_inversion(json.at("state"), json["job"].at("options"));
  if (command == "validity") migrate_inversion(json.at("state").at("inversion"), Json::object());
  return Document(std::move(json));
}

}  // namespace tessera::store
