// The columns of a table. A model keeps its training table's, to find the same ones in other files.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "core/calendar.hpp"
#include "core/document.hpp"

namespace tessera::datasets {

inline constexpr std::size_t max_columns = std::size_t{1} << 24;
inline constexpr std::size_t max_categories = 100000;

struct Column {
  // A code is a number that names a category, and has no order. Dates and times are numbers.
  enum class Kind : std::uint8_t { number, code, text };
  // When two texts are one category: byte for byte; after Unicode normalisation, as a memory's
  // symbols; also if they are 7 and 7.0, or one is in single quotes; or also whatever their case.
  enum class Match : std::uint8_t { exact, symbolic, normalized, caseless };

  std::string name;
  Kind kind = Kind::number;
  std::vector<std::string> categories = {};  // of text
  Match match = Match::exact;

  Calendar calendar = Calendar::none;
  std::optional<std::size_t> date_order = {};  // a place in `date_orders`, if training needed one
  std::string unit = {};                       // that stood beside each number, such as $ or kg
  std::string decimal = {};   // the mark of its numbers with a unit, if they showed it
  bool needs_double = false;  // because the model parts values that are one float
  // Other libraries take only the integer part of a code, if it is above this. It is not stored.
  std::optional<double> truncated_above = {};
  // A feature that is free text has no cells among a batch's values, but one among its `texts`.
  bool is_free_text = false;
  // A label that is a list of classes has each list as a category, and is never missing.
  bool is_list = false;

  // A cell as the user would write it.
  [[nodiscard]] std::string spell(double value) const;
  // "number", "date", "timestamp", "time", "category" or "text".
  [[nodiscard]] std::string type_name() const;
  void fields(Archive& a);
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
  std::vector<std::string> identifiers;    // those of them that their type left out
  std::vector<std::string> missing_marks;  // beyond the usual ones
  std::string decimal;                     // the mark, if it was given
  std::string shown_decimal;               // the mark, if the file showed it beside thousands

  // Without a label, it is a column that has no name.
  [[nodiscard]] const Column& label_column() const;
  void fields(Archive& a);
};

}  // namespace tessera::datasets
