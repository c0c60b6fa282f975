// The predictions of many trees for rows in the user's values.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/rule.hpp"

namespace tessera::kernels::tree {

// A leaf's left child is itself, and every cell goes there.
struct FlatNode {
  double threshold;
  std::int32_t column;
  std::int32_t left;   // the right child is the next flat node
  std::int32_t first;  // of its listed categories, or at a leaf of its values
  std::int16_t listed;
  bool listed_left, missing_left;
};

struct Root {
  int flat_node, depth;
  int output;  // the first that its leaves' values are added to
};

struct Walk {
  static constexpr int block = 64;  // rows, which stay in a core's first cache

  const Root* roots;
  int trees;
  const FlatNode* flat_nodes;
  const double *listed, *values;
  int values_each, outputs;

  const double* cells;
  int rows, width;
  double* sums;  // for each row and output; they start at 0

  // A core takes several rows down at once, so that their loads overlap.
  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long task) const {
    constexpr int ways = std::is_same_v<typename Team::Ints, std::int32_t> ? 1 : 8;
    const int end = (task + 1) * block < rows ? static_cast<int>(task + 1) * block : rows;
    for (const Root* root = roots; root < roots + trees; ++root) {
      for (int first = static_cast<int>(task) * block + team.rank * ways; first < end;
           first += team.size * ways) {
        int at[ways];
        const double* row[ways];
        TESSERA_UNROLL
        for (int k = 0; k < ways; ++k) {
          at[k] = root->flat_node;
          row[k] = cells + static_cast<std::size_t>(first + k < end ? first + k : first) * width;
        }
        for (int depth = 0, moved = 1; depth < root->depth && moved != 0; ++depth) {
          moved = 0;
          TESSERA_UNROLL
          for (int k = 0; k < ways; ++k) {
            const int next = child(flat_nodes[at[k]], row[k]);
            moved |= next ^ at[k];
            at[k] = next;
          }
        }
        for (int k = 0; k < ways && first + k < end; ++k) {
          double* to = sums + static_cast<std::size_t>(first + k) * outputs + root->output;
          for (int i = 0; i < values_each; ++i) to[i] += values[flat_nodes[at[k]].first + i];
        }
      }
    }
  }

 private:
  [[nodiscard]] TESSERA_RULE int child(const FlatNode& flat_node, const double* row) const {
    const double cell = row[flat_node.column];
    if (__builtin_expect(flat_node.listed == 0 && cell == cell,
                         1))  // NOLINT(misc-redundant-expression)
      return flat_node.left + static_cast<int>(cell > flat_node.threshold);
    if (cell != cell)
      return flat_node.left +
             (flat_node.missing_left ? 0 : 1);       // NOLINT(misc-redundant-expression)
    const double* found = listed + flat_node.first;  // they are in order
    for (int count = flat_node.listed; count > 1; count -= count / 2)
      found += found[count / 2] <= cell ? count / 2 : 0;
    return flat_node.left + static_cast<int>((*found == cell) != flat_node.listed_left);
  }
};

}  // namespace tessera::kernels::tree
