// The columns of a table. A model keeps its training table's, to find the same ones in other files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/json.hpp"

namespace tessera::datasets {

inline constexpr std::size_t max_columns = std::size_t{1} << 24;
inline constexpr std::size_t max_categories = 100000;

struct Column {
  // A code is a number that names a category, and has no order.
  enum class Kind : std::uint8_t { number, code, text };

  std::string name;
  Kind kind = Kind::number;
  std::vector<std::string> categories = {};  // of text

  // A cell as the user would write it.
  [[nodiscard]] std::string spell(double value) const;
};

struct Schema {
  std::vector<Column> features;
  std::optional<Column> label;

  bool named = false;  // by the file; if not, the names are x1, x2, ...
  // Only for LIBSVM's rows, which may stop short or go on: the index of the first column.
  std::optional<int> first_index;
  // Where the file had the columns that are not features. `ignored` counts all but the label.
  std::optional<std::size_t> label_position;
  std::vector<std::size_t> ignored;
  std::vector<std::string> ignored_names;
  std::vector<std::string> missing_marks;  // beyond the usual ones
  std::string decimal;                     // the mark, if it was given

  // Or else one without a name.
  [[nodiscard]] const Column& label_column() const;
};

Json to_json(const Schema& schema);
// As for store::undamaged.
Schema schema_from(const Json& json);

}  // namespace tessera::datasets
