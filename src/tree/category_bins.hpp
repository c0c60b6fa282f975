// The bins of a column's categories. Up to 254 have one each. More share them with others that have
// like labels, so that a split can still tell apart those that matter.
#pragma once

#include "datasets/target.hpp"

namespace tessera::tree {

// The categories that are not listed have the bin after all these.
struct CategoryBins {
  std::vector<double> values;  // in order
  std::vector<std::uint8_t> bins;
  int count = 0;
  double mean_rows = 0;  // of a category, if they share bins
};

// A bin for each of the commonest.
CategoryBins commonest_categories(const datasets::ColumnProfile& column);

// Collective. For each feature; empty for one of numbers. It reads the training rows once if some
// column has too many categories.
std::vector<CategoryBins> bin_categories(const datasets::Readers& readers,
                                         const datasets::Table& table,
                                         const datasets::Partition& partition,
                                         const datasets::Profile& profile,
                                         const datasets::Target& target);

}  // namespace tessera::tree
