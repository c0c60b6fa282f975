#include "datasets/schema.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/error.hpp"
#include "core/text.hpp"
#include "store/damage.hpp"

namespace tessera::datasets {

void Column::fields(Archive& a) {
  constexpr std::array match_names{"exact", "symbolic", "normalized", "caseless"};
  std::string type = type_name();
  a("name", name)("type", type);
  if (a.reads()) {
    kind = a.has("categories") ? Kind::text : a.has("categorical") ? Kind::code : Kind::number;
    is_free_text = kind == Kind::number && type == "text";
    if (kind == Kind::number && !is_free_text) calendar = calendar_named(type);
  }
  if (kind == Kind::text) a("categories", categories).word("match", match, match_names);
  if (kind == Kind::code) a.derived("categorical", true);
  if (a.has("date_order") || date_order) a.word("date_order", date_order, date_orders);
  a.optional("unit", unit).optional("decimal", decimal).optional("needs_double", needs_double);
  a.optional("list", is_list);
}

std::string Column::type_name() const {
  if (is_free_text) return "text";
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

void Schema::fields(Archive& a) {
  a("features", features)("label", label)("named", named)("first_index", first_index);
  a("label_position", label_position)("ignored", ignored)("ignored_names", ignored_names);
  a("identifiers", identifiers)("missing_marks", missing_marks)("decimal", decimal);
  a("shown_decimal", shown_decimal);
  if (!a.reads()) return;
  const std::size_t places = features.size() + ignored.size();
  store::expect(!features.empty() && ignored.size() == ignored_names.size() &&
                    label_position.value_or(0) <= places &&
                    (ignored.empty() || ignored.back() < places) &&
                    std::ranges::adjacent_find(ignored, std::greater_equal()) == ignored.end() &&
                    (first_index.value_or(0) | 1) == 1,
                "its columns do not fit together");
}

}  // namespace tessera::datasets
