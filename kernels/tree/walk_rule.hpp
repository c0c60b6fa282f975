// The predictions of many trees for rows in the user's values, which are floats or doubles.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/rule.hpp"

namespace tessera::kernels::tree {

// What only some walks need of a node.
struct alignas(8) NodeDetail {
  std::int32_t first;  // of its listed categories, or at a leaf of its values
  std::int16_t listed;
  bool listed_left, missing_right;
};

struct Root {
  int flat_node, depth;
  int output;                 // the first that its leaves' values are added to
  bool has_lists, is_ragged;  // In a ragged tree, most rows end well above its depth.
};

inline constexpr int walked_rows = 160;  // in a task, which stay in a core's first cache

template <class T>
struct Walk {
  const Root* roots;
  int trees;
  // For each node. Its right child follows the left one. A leaf's left child is itself, and every
  // cell goes there.
  const T* thresholds;
  const unsigned *columns, *lefts;
  const NodeDetail* details;
  const double *listed, *values;
  int values_each, outputs;

  const T* cells;
  int rows, width;
  double* sums;  // for each row and output; they start at 0

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long task) const {
    const int first = static_cast<int>(task) * walked_rows;
    const int end = first + walked_rows < rows ? first + walked_rows : rows;
    int missing = 0;
    for (std::size_t at = std::size_t{1} * first * width + team.rank;
         at < std::size_t{1} * end * width; at += team.size)
      missing |= cells[at] != cells[at] ? 1 : 0;  // NOLINT(misc-redundant-expression)
    const bool has_missing = team.sum(missing) > 0;
    // A core takes several rows down at once, so that their loads overlap.
    constexpr int ways = std::is_same_v<typename Team::Ints, std::int32_t> ? 1 : 10;
    const Walk copy = *this;
    for (const Root* next = roots; next < roots + trees; ++next) {
      const Root root = *next;
      int row = first + team.rank;
      for (; row + ways <= end; row += team.size * ways)
        has_missing || root.has_lists ? copy.descend<ways, false>(root, row)
                                      : copy.descend<ways, true>(root, row);
      for (; ways > 1 && row < end; ++row) copy.descend<1, false>(root, row);
    }
  }

 private:
  template <int Ways, bool IsPlain>
  TESSERA_RULE void descend(const Root& root, int first) const {
    const T* row = cells + static_cast<std::size_t>(first) * width;
    unsigned at[Ways];
    TESSERA_UNROLL
    for (int k = 0; k < Ways; ++k) at[k] = root.flat_node;
    for (int depth = 0; depth < root.depth; ++depth) {
      const T* own = row;
      TESSERA_UNROLL
      for (int k = 0; k < Ways; ++k, own += width) at[k] = child<IsPlain>(at[k], own);
      if (!root.is_ragged || depth % 2 == 0) continue;
      unsigned moves = 0;
      TESSERA_UNROLL
      for (int k = 0; k < Ways; ++k) moves |= lefts[at[k]] ^ at[k];
      if (moves == 0) break;
    }
    double* to = sums + static_cast<std::size_t>(first) * outputs + root.output;
    TESSERA_UNROLL
    for (int k = 0; k < Ways; ++k, to += outputs) {
      const double* own = values + details[at[k]].first;
      to[0] += own[0];
      if (__builtin_expect(values_each == 1, 1)) continue;
      for (int i = 1; i < values_each; ++i) to[i] += own[i];
    }
  }

  template <bool IsPlain>
  [[nodiscard]] TESSERA_RULE unsigned child(std::size_t at, const T* row) const {
    const T cell = row[columns[at]];
    const unsigned left = lefts[at];
    // In this form, the compiler adds the comparison's carry flag.
    if (IsPlain) return left + static_cast<unsigned>(!(thresholds[at] >= cell));
    const NodeDetail detail = details[at];
    const bool is_missing = cell != cell;  // NOLINT(misc-redundant-expression)
    if (detail.listed == 0 || is_missing)
      return left + (static_cast<int>(cell > thresholds[at]) |
                     (static_cast<int>(is_missing) & static_cast<int>(detail.missing_right)));
    const double* found = listed + detail.first;  // they are in order
    for (int count = detail.listed; count > 1; count -= count / 2)
      found += found[count / 2] <= cell ? count / 2 : 0;
    return left + static_cast<int>((*found == cell) != detail.listed_left);
  }
};

}  // namespace tessera::kernels::tree
