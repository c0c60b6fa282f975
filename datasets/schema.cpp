#include "datasets/schema.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include "core/error.hpp"
#include "core/text.hpp"
#include "store/damage.hpp"

namespace tessera::datasets {
namespace {

Json to_json(const Column& column) {
  Json json{{"name", column.name}};
  if (column.kind == Column::Kind::text) json["categories"] = column.categories;
  if (column.kind == Column::Kind::code) json["categorical"] = true;
  return json;
}

Column column_from(const Json& json) {
  if (json.contains("categories")) return {json.at("name"), Column::Kind::text, json["categories"]};
  return {json.at("name"),
          json.contains("categorical") ? Column::Kind::code : Column::Kind::number};
}

}  // namespace

std::string Column::spell(double value) const {
  if (std::isnan(value)) return "missing";
  if (kind != Kind::text) return fmt::format("{}", value + 0.0);
  if (value >= 0 && value < static_cast<double>(categories.size()))
    return categories[static_cast<std::size_t>(value)];
  throw InputError(fmt::format("a stored file is damaged: the column {} has no category {}",
                               quoted_text(name), value));
}

const Column& Schema::label_column() const {
  static const Column none;
  return label ? *label : none;
}

Json to_json(const Schema& schema) {
  Json features = Json::array();
  for (const Column& column : schema.features) features.push_back(to_json(column));
  return {{"features", features},
          {"label", schema.label ? to_json(*schema.label) : Json()},
          {"named", schema.named},
          {"first_index", schema.first_index ? Json(*schema.first_index) : Json()},
          {"label_position", schema.label_position ? Json(*schema.label_position) : Json()},
          {"ignored", schema.ignored},
          {"ignored_names", schema.ignored_names},
          {"missing_marks", schema.missing_marks},
          {"decimal", schema.decimal}};
}

Schema schema_from(const Json& json) {
  Schema schema;
  for (const Json& column : json.at("features")) schema.features.push_back(column_from(column));
  if (!json.at("label").is_null()) schema.label = column_from(json["label"]);
  schema.named = json.at("named");
  if (!json.at("first_index").is_null()) schema.first_index = json["first_index"].get<int>();
  if (!json.at("label_position").is_null())
    schema.label_position = json["label_position"].get<std::size_t>();
  json.at("ignored").get_to(schema.ignored);
  json.at("ignored_names").get_to(schema.ignored_names);
  json.at("missing_marks").get_to(schema.missing_marks);
  schema.decimal = json.value("decimal", "");
  const std::size_t places = schema.features.size() + schema.ignored.size();
  store::expect(!schema.features.empty() && schema.ignored.size() == schema.ignored_names.size() &&
                    schema.label_position.value_or(0) <= places &&
                    (schema.ignored.empty() || schema.ignored.back() < places) &&
                    std::ranges::adjacent_find(schema.ignored, std::greater_equal()) ==
                        schema.ignored.end() &&
                    (schema.first_index.value_or(0) | 1) == 1,
                "its columns do not fit together");
  return schema;
}

}  // namespace tessera::datasets
