// Matches the columns of two models.
#pragma once

#include "prove/columns.hpp"

namespace tessera::prove {

// Returns the place of each of a model's columns in `all`, which gains those that it lacks, and
// their categories. They go by name if both have names, and otherwise in order. Throws InputError,
// which names both files, if they do not fit.
std::vector<int> match_columns(const NamedModel& named, datasets::Schema& all,
                               const std::string& other_path);

// The same domain with a model's own codes for its categories.
Domain recoded(Domain columns, const datasets::Schema& own, std::span<const int> places);

// Returns the size of the column's list if it lacks the category.
double code_of(const datasets::Column& column, const std::string& category);
// The same for texts that may be any spelling that the column would take from a table.
std::vector<double> codes_as_read(const datasets::Column& column,
                                  const std::vector<std::string>& texts);

}  // namespace tessera::prove
