// Thresholds lie between a column's values, so a cell that was rounded otherwise, as to a float32,
// stays on its side.
#pragma once

#include "datasets/profile.hpp"

namespace tessera {

// A number from `below` to before `above` that is about midway, and short to write.
double midway(double below, double above);

// At most `count` thresholds that divide a column into parts of about equal size. A checkpoint of
// the first reader revision was made with thresholds at the values themselves.
std::vector<double> quantile_thresholds(const datasets::ColumnProfile& column, std::size_t count,
                                        bool is_first_revision);

}  // namespace tessera
