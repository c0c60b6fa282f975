// The profile of rows that lie on a device: what their columns hold, and a sample of them.
#pragma once

#include <cmath>

#include "kernels/tree/split_rule.hpp"

namespace tessera::kernels::tree {

// It starts as zeros. The extremes are keys, which are in the order of their numbers and never 0.
struct ColumnTally {
  static constexpr int most_values = 255, slots = 1024;

  Sum not_zero, missing, not_bit;
  Sum most, most_negated;
  Sum distinct;       // It stops a little past `most_values`.
  Sum values[slots];  // a hash set of the bits of those that are not 0
};

TESSERA_RULE unsigned long long ordered_key(double value) {
  const auto bits = bits_as<unsigned long long>(value + 0.0);
  return bits ^ (1ULL << 63U | (0 - (bits >> 63U)));
}
TESSERA_RULE double value_of_key(unsigned long long key) {
  return bits_as<double>(key ^ (1ULL << 63U | ((key >> 63U) - 1)));
}

// A task is a run of the listed rows, and a thread takes a column of it.
template <class T>
struct Measure {
  static constexpr int run = 64;

  const T* cells;
  int width;
  const std::uint32_t* rows;
  int count;
  ColumnTally* tallies;

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long task) const {
    const int first = static_cast<int>(task) * run, end = first + run < count ? first + run : count;
    for (int column = team.rank; column < width; column += team.size) {
      ColumnTally& tally = tallies[column];
      Sum not_zero = 0, missing = 0, not_bit = 0;
      double least = HUGE_VAL, most = -HUGE_VAL;
      bool is_crowded = false;
      for (int i = first; i < end; ++i) {
        const double value = cells[std::size_t{1} * rows[i] * width + column];
        not_zero += value != 0 ? 1 : 0;
        if (value != value) {  // NOLINT(misc-redundant-expression)
          ++missing;
          continue;
        }
        not_bit += value != 0 && value != 1 ? 1 : 0;
        least = value < least ? value : least;
        most = value > most ? value : most;
        if (value != 0 && !is_crowded) is_crowded = !note(tally, bits_as<Sum>(value));
      }
      add_atomically(&tally.not_zero, not_zero);
      if (missing > 0) add_atomically(&tally.missing, missing);
      add_atomically(&tally.not_bit, not_bit);
      raise_key(&tally.most, ordered_key(most));
      raise_key(&tally.most_negated, ordered_key(-least));
    }
  }

 private:
  // Returns what was there.
  static TESSERA_RULE Sum replace(Sum* cell, Sum expected, Sum wanted) {
#if defined(__CUDA_ARCH__)
    return atomicCAS(reinterpret_cast<unsigned long long*>(cell), expected, wanted);
#else
    return __sync_val_compare_and_swap(cell, expected, wanted);
#endif
  }

  static TESSERA_RULE Sum latest(const Sum* cell) {
    return *static_cast<const volatile Sum*>(cell);
  }

  static TESSERA_RULE void raise_key(Sum* cell, unsigned long long key) {
    for (Sum seen = latest(cell); static_cast<unsigned long long>(seen) < key;)
      seen = replace(cell, seen, static_cast<Sum>(key));
  }

  // Returns whether the column may still have few values. Many threads can fill the set at once.
  static TESSERA_RULE bool note(ColumnTally& tally, Sum bits) {
    const auto start =
        static_cast<int>(static_cast<std::uint64_t>(bits) * 0x9e3779b97f4a7c15 >> 54U);
    for (int step = 0;
         step < ColumnTally::slots && latest(&tally.distinct) <= ColumnTally::most_values; ++step) {
      Sum* slot = tally.values + (start + step) % ColumnTally::slots;
      Sum found = latest(slot);
      if (found == 0) found = replace(slot, 0, bits);
      if (found == 0) add_atomically(&tally.distinct, 1);
      if (found == 0 || found == bits) return true;
    }
    return false;
  }
};

// A task copies one of the listed rows.
template <class T>
struct GatherRows {
  const T* cells;
  int width;
  const std::uint32_t* rows;
  double* to;

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long task) const {
    for (int column = team.rank; column < width; column += team.size)
      to[task * width + column] = cells[std::size_t{1} * rows[task] * width + column];
  }
};

}  // namespace tessera::kernels::tree
