// Turns rows into bits, each a plain test of one column.
#pragma once

#include "datasets/profile.hpp"

namespace tessera::datasets {

// --binarize, --quantiles and --categories.
std::vector<Option> binarizer_options();

struct Bit {
  // `is_set` is of a column that had only 0 and 1. A missing cell passes only `is_missing`.
  enum class Test : std::uint8_t { is_set, is_above, equals, is_missing };

  std::uint32_t column;
  Test test;
  double value;
};

inline bool passes(const Bit& bit, double cell) {
  if (bit.test <= Bit::Test::is_above) return cell > bit.value;
  return bit.test == Bit::Test::equals ? cell == bit.value : std::isnan(cell);
}

// How many cells of each column were of a kind that training did not have.
using Surprises = std::vector<std::uint64_t>;

class Binarizer {
 public:
  Binarizer() = default;
  // `bits` are in order of their columns.
  Binarizer(std::vector<Bit> bits, std::size_t columns);
  // Throws InputError if no column varies.
  static Binarizer fit(const Table& table, const Profile& profile, const Options& options,
                       std::vector<std::string>& notices);
  static bool needs_sample(const Options& options) { return !options.has("binarize"); }

  [[nodiscard]] const std::vector<Bit>& bits() const { return bits_; }
  [[nodiscard]] std::size_t words() const { return (bits_.size() + 63) / 64; }

  // Writes `words()` for each row; bit i is bit i % 64 of word i / 64.
  void encode(const Batch& batch, std::uint64_t* rows, Surprises& surprises) const;

 private:
  std::vector<Bit> bits_;
  std::vector<std::uint32_t> starts_;  // of each column's bits
  std::vector<std::uint64_t> zeros_;   // the row of zeros
};

// Collective. A notice of any surprises that the ranks met in a table.
std::vector<std::string> tell_surprises(Cluster& cluster, const Table& table, Surprises surprises);

Json to_json(const Binarizer& binarizer);
// Throws std::invalid_argument if it does not fit the schema.
Binarizer binarizer_from(const Json& json, const Schema& schema);

}  // namespace tessera::datasets
