// Cells that stand for a number, or for none, without being written as a plain one.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "datasets/formats/cells.hpp"

namespace tessera::datasets {

// A number with any currency, unit, percent sign and marks of thousands, such as -$1,250.50.
struct Amount {
  std::string unit;
  std::optional<double> with_point, with_comma;  // its value under each decimal mark

  [[nodiscard]] std::optional<double> value(char decimal) const {
    return decimal == ',' || (decimal == 0 && !with_point) ? with_comma : with_point;
  }
  // The decimal mark that it shows, if any.
  [[nodiscard]] std::optional<Mark> mark() const;
};

std::optional<Amount> read_amount(std::string_view word);

// Such as #DIV/0!, which a program wrote where it had no value.
bool is_error_mark(std::string_view word);
// Whether a word means "no value" in a column of numbers or dates, as None and a lone dash do.
// Among other words it may well be a category.
bool marks_missing_value(std::string_view word);

// Without blanks, and without the single quotes that some programs put around a cell.
std::string_view bare_word(std::string_view word);

}  // namespace tessera::datasets
