// Which texts of a column are one category, and the number of each.
#pragma once

#include <unordered_map>

#include "datasets/column_types.hpp"

namespace tessera::datasets {

// For each text as a file spells it: its category's number, or NaN if it marks a missing cell.
using CategoryCodes = std::unordered_map<std::string, double>;

// Adds the categories that a column of text lacks, in the order of their bytes, each in its
// commonest spelling. A new column also gets its way of matching. Throws InputError, which starts
// with `path`.
CategoryCodes list_categories(const ScannedColumn& scanned, const std::string& path);

// The reader of a text file takes the blanks off each cell, and an empty one is missing. This
// throws InputError if one of the column's `rows` cells could then be several things to its model.
void refuse_blurred_categories(const ScannedColumn& scanned, std::uint64_t rows,
                               const std::string& path);

}  // namespace tessera::datasets
