#include "datasets/schema.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <span>

#include "core/error.hpp"
#include "core/text.hpp"
#include "store/damage.hpp"

namespace tessera::datasets {
namespace {

constexpr std::array<std::string_view, 4> match_names{"exact", "symbolic", "normalized",
                                                      "caseless"};

std::size_t place_in(std::span<const std::string_view> names, const std::string& name) {
  const std::size_t place = std::ranges::find(names, name) - names.begin();
  store::expect(place < names.size(), "a column has an unknown type");
  return place;
}

Json to_json(const Column& column) {
  Json json{{"name", column.name}, {"type", column.type_name()}};
  if (column.kind == Column::Kind::text)
    json.update({{"categories", column.categories},
                 {"match", match_names.at(static_cast<std::size_t>(column.match))}});
  if (column.kind == Column::Kind::code) json["categorical"] = true;
  if (column.date_order) json["date_order"] = date_orders.at(*column.date_order);
  if (!column.unit.empty()) json["unit"] = column.unit;
  if (!column.decimal.empty()) json["decimal"] = column.decimal;
  if (column.needs_double) json["needs_double"] = true;
  return json;
}

Column column_from(const Json& json) {
  Column column{json.at("name")};
  if (json.contains("categories")) {
    column.kind = Column::Kind::text;
    json["categories"].get_to(column.categories);
    column.match = static_cast<Column::Match>(place_in(match_names, json.value("match", "exact")));
  } else if (json.contains("categorical")) {
    column.kind = Column::Kind::code;
  } else {
    column.calendar = calendar_named(json.value("type", "number"));
  }
  if (json.contains("date_order")) column.date_order = place_in(date_orders, json["date_order"]);
  column.unit = json.value("unit", "");
  column.decimal = json.value("decimal", "");
  column.needs_double = json.value("needs_double", false);
  return column;
}

}  // namespace

std::string Column::type_name() const {
  return std::string(kind == Kind::number ? calendar_names.at(static_cast<std::size_t>(calendar))
                                          : "category");
}

std::string Column::spell(double value) const {
  if (std::isnan(value)) return "missing";
  if (kind != Kind::text) return format_value(value, calendar);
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
          {"identifiers", schema.identifiers},
          {"missing_marks", schema.missing_marks},
          {"decimal", schema.decimal},
          {"shown_decimal", schema.shown_decimal}};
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
  schema.identifiers = json.value("identifiers", std::vector<std::string>());
  schema.decimal = json.value("decimal", "");
  schema.shown_decimal = json.value("shown_decimal", "");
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
