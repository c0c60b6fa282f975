// The weighted quantile of the residuals in each leaf of a tree, by radix selection. A residual's
// key is the leading bits of its float. Each pass sums the weights by the next digit, among the
// rows whose keys begin as their leaf's quantile does. Those sums are integers, so they add up
// alike on any ranks and device.
#pragma once

#include "kernels/tree/ensemble_rule.hpp"

namespace tessera::kernels::tree {

inline constexpr int digit_bits = 4, digit_values = 1 << digit_bits, key_digits = 6;
inline constexpr int dropped_bits = 32 - digit_bits * key_digits;
inline constexpr int key_of_zero = 1 << (31 - dropped_bits);

// Keys are in the order of their residuals, which they round towards 0.
TESSERA_RULE int key_of_residual(float residual) {
  const int bits = bits_as<int>(residual), size = (bits & INT32_MAX) >> dropped_bits;
  return key_of_zero + (bits < 0 ? -size : size);
}
TESSERA_RULE float residual_of_key(int key) {
  const int size = key < key_of_zero ? key_of_zero - key : key - key_of_zero;
  const auto magnitude = bits_as<float>(static_cast<std::uint32_t>(size) << dropped_bits);
  return key < key_of_zero ? -magnitude : magnitude;
}

// Takes each row to its leaf, and replaces its term by its weight and its residual's key. A row
// that the round did not draw gets no weight.
struct KeyResiduals {
  GradientChunk own;
  const Route* routes;  // of one tree

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long task) const {
    const GradientChunk copy = own;
    const Rows& rows = copy.rows;
    for (int row = static_cast<int>(task) * copy.block + team.rank, end = copy.end_of(task);
         row < end; row += team.size) {
      const Term truth = copy.truths[row];
      const double residual = bits_as<float>(truth.value) - (copy.bases[0] + copy.scores[row]);
      rows.terms[row] = {rows.nodes[row] >= 0 ? truth.weight : 0,
                         key_of_residual(static_cast<float>(residual))};
      rows.nodes[row] = leaf_below(0, rows, row, routes, copy.features);
    }
  }
};

// A task is a block of rows that `KeyResiduals` has prepared.
struct CountDigits {
  static constexpr int block = 2048;

  const Term* terms;
  const int* nodes;
  int rows;
  int digit;            // from 0, the leading one
  const int* prefixes;  // for each node, the digits before that one
  Sum* weights;         // for each stripe, node and value of the digit
  int stripes;
  std::size_t stripe_size;

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long task) const {
    const int first = static_cast<int>(task) * block,
              end = rows - first > block ? first + block : rows;
    const int shift = digit_bits * (key_digits - 1 - digit);
    Sum* to = weights + team.slot % stripes * stripe_size;
    for (int row = first + team.rank; row < end; row += team.size) {
      const Term term = terms[row];
      const std::size_t node = nodes[row];
      const int leading = term.value >> shift;
      if (term.weight > 0 && leading >> digit_bits == prefixes[node])
        add_atomically(to + node * digit_values + leading % digit_values, term.weight);
    }
  }
};

}  // namespace tessera::kernels::tree
