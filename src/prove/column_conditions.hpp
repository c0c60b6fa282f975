// What the types of a model's columns mean for a condition on them.
#pragma once

#include "ir/condition.hpp"

namespace tessera::prove {

// The text of --where, in which 2024-01-31 would otherwise be a subtraction. Throws InputError
// unless the columns that it names have one unit for such a date or time.
std::string with_dates_as_numbers(const std::string& text, const Domain& columns);

// Moves the limits on a value that is always an integer to half-way between two, where no rounding
// leaves it undecided.
void widen_between_integers(Constraint& constraint, const Formula& formula, const Domain& columns);

// Turns each COLUMN = CATEGORY, or !=, into a constraint on the category's place. The column then
// goes by `place_name`.
std::string with_categories_as_places(std::string text, const Domain& columns, const char* flag);
inline std::string place_name(std::size_t column) {
  return "place_in_column_" + std::to_string(column + 1);
}

}  // namespace tessera::prove
