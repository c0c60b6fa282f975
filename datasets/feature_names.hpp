// The names that a user gives to the columns of a file without a header.
#pragma once

#include "datasets/reading.hpp"

namespace tessera::datasets {

// Returns the lines of `reading.names_file`, or the texts of a column that a program lends in its
// place. Throws InputError.
std::vector<std::string> read_feature_names(const Reading& reading);

}  // namespace tessera::datasets
