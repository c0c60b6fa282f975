// What the training rows' columns hold: all that encoders are fitted on. It is the same for any
// ranks.
#pragma once

#include <limits>
#include <map>

#include "datasets/partition.hpp"
#include "datasets/table.hpp"

namespace tessera::datasets {

struct ColumnProfile {
  std::uint64_t missing = 0;
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();
  bool only_bits = true;
  // The rows that have each value, in order. For a column of numbers they are a sample's. The
  // label's and a code's are given up one past max_categories.
  std::vector<std::pair<double, std::uint64_t>> counts;
};

struct Profile {
  std::uint64_t rows = 0;  // those for training that have a label, if the table has labels
  std::vector<ColumnProfile> features;
  ColumnProfile label;
};

// Collective. The sample is up to 200,000 rows, chosen by a hash of their numbers.
Profile profile(const Readers& readers, const Table& table, const Partition& partition,
                bool samples);

// At most `count` of the column's values, in order, that divide it into parts of about equal size.
// A part ends with its edge. With few enough values, each has its own.
std::vector<double> quantile_edges(const ColumnProfile& column, std::size_t count);

}  // namespace tessera::datasets
