// What only the order and the spelling of a text table's first rows can show.
#pragma once

#include "datasets/selection.hpp"

namespace tessera::datasets {

// Notices of a first feature that only counts the rows, and of classes such as 1.1 and 1.10.
// `is_known` says that a model has chosen the columns.
std::vector<std::string> doubts_about_first_rows(const std::string& path, Source& source,
                                                 Selection& selection, bool is_known);

// The first of those, for a caller that would otherwise repeat it.
std::string counter_notice(const std::string& path, const Column& column);

}  // namespace tessera::datasets
