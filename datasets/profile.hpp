// What the training rows' columns hold: all that encoders are fitted on. It is the same for any
// ranks.
#pragma once

#include <array>
#include <limits>
#include <map>

#include "datasets/partition.hpp"
#include "datasets/table.hpp"

namespace tessera::datasets {

struct ColumnProfile {
  std::uint64_t missing = 0;
  std::uint64_t not_zero = 0;  // with the missing ones
  double least = std::numeric_limits<double>::infinity();
  double most = -std::numeric_limits<double>::infinity();
  bool only_bits = true;
  // The rows that have each value, in order. For a column of numbers they are a sample's, and if it
  // has few values, those that the sample missed are there with 0 rows. The label's and a code's
  // are given up one past max_categories.
  std::vector<std::pair<double, std::uint64_t>> counts;

  // Zeros if no row has a value.
  [[nodiscard]] std::array<double, 2> range() const {
    return least <= most ? std::array{least, most} : std::array{0.0, 0.0};
  }
};

// Rows without a label count only where labels are not what is learnt.
enum class Unlabelled : std::uint8_t { left_out, kept };

// Which ranks get a sample of each column of numbers. With `on_one_rank`, that is its
// `sample_holder`, and the others have no counts for the column.
enum class Samples : std::uint8_t { none, on_all_ranks, on_one_rank };

inline int sample_holder(std::size_t column, const Cluster& cluster) {
  return static_cast<int>(column % cluster.size());
}

struct Profile {
  std::uint64_t rows = 0;  // those for training that count
  std::vector<ColumnProfile> features;
  ColumnProfile label;
  double heaviest = 0, lightest = 0;  // of their weights above 0
};

// What all the rows of a column of numbers hold.
struct FeatureSummary {
  std::uint64_t not_zero, missing, not_bit;
  double least, most;
  std::vector<double> values = {};  // all but 0, or else more than 255 of them
};

// Stands in for the host where a table lends its features on a GPU.
class FeatureProfiler {
 public:
  virtual ~FeatureProfiler() = default;
  // Measures some rows of a batch, and returns the cells of those among them that are sampled.
  // Threads may call it at once.
  virtual std::vector<double> add(const Batch& batch, std::span<const std::uint32_t> rows,
                                  std::span<const std::uint32_t> sampled) = 0;
  virtual std::vector<FeatureSummary> finish() = 0;
};

// Collective. With `samples`, up to 200,000 rows are sampled, or fewer if they are wide, by a hash
// of their numbers. Throws InputError for an infinite label, or a weight that is negative, infinite
// or missing.
Profile profile(const Readers& readers, const Table& table, const Partition& partition,
                Samples samples, Unlabelled unlabelled = Unlabelled::left_out,
                FeatureProfiler* on_gpu = nullptr);

// The `most` commonest, in order of value.
std::vector<double> common_values(const ColumnProfile& column, std::size_t most);

// At most `count` of the column's values, in order, that divide it into parts of about equal size.
// A part ends with its edge. With few enough values, each has its own.
std::vector<double> quantile_edges(const ColumnProfile& column, std::size_t count);

}  // namespace tessera::datasets
