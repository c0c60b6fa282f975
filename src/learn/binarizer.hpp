// Turns rows into bits, each a plain test of one column.
#pragma once

#include "datasets/profile.hpp"
#include "ir/bit.hpp"

namespace tessera {

struct BinarizerParameters {
  void declare(Declarer& d);

  std::optional<double> threshold = {};
  std::optional<std::size_t> quantiles = {}, categories = {};
  bool is_first_revision = false;  // as in the table's reading
};

// How many cells of each column were of a kind that training did not have.
using Surprises = std::vector<std::uint64_t>;

class Binarizer {
 public:
  Binarizer() = default;
  // `bits` are in order of their columns.
  Binarizer(std::vector<Bit> bits, std::size_t columns);
  // It passes over columns of free text. Throws InputError if there are none, and no other varies.
  static Binarizer fit(const datasets::Table& table, const datasets::Profile& profile,
                       const BinarizerParameters& given, std::vector<std::string>& notices);
  // Checks the stored bits, and must be called within store::undamaged.
  static Binarizer of_stored(std::vector<Bit> bits, const datasets::Schema& schema);

  // Notes in `schema` the columns where a bit parts two of the training values that are one float.
  void mark_double_columns(const datasets::Profile& profile, datasets::Schema& schema) const;

  [[nodiscard]] const std::vector<Bit>& bits() const { return bits_; }
  [[nodiscard]] std::size_t words() const { return (bits_.size() + 63) / 64; }

  // Writes `words()` for each row; bit i is bit i % 64 of word i / 64.
  void encode(const datasets::Batch& batch, std::uint64_t* rows, Surprises& surprises) const;
  // Appends the bits in which a row differs from `zeros`, the encoding of a row of zeros.
  void encode(const datasets::Batch& batch, std::size_t row,
              std::vector<std::uint64_t>& differences, Surprises& surprises) const;
  [[nodiscard]] const std::vector<std::uint64_t>& zeros() const { return zeros_; }

 private:
  // Calls `flip(bit)` for each of those.
  template <class Flip>
  void visit_differences(const datasets::Batch& batch, std::size_t row, Surprises& surprises,
                         const Flip& flip) const;

  std::vector<Bit> bits_;
  std::vector<std::uint32_t> starts_;  // Where each column's bits start.
  std::vector<std::uint64_t> zeros_;   // The encoding of a row of zeros.
};

// Collective. A notice of any surprises that the ranks met in a table.
std::vector<std::string> tell_surprises(Cluster& cluster, const datasets::Table& table,
                                        Surprises surprises);

}  // namespace tessera
