// What a tree's histograms hold, and how a row finds its node.
//
// A node's histogram has, for each feature, its bins of values and then one for missing cells. A
// bin is a short vector of integer sums, so it does not matter who adds a row, or when. Forests
// give rows other weights, and boosting puts its gradients in the moments.
#pragma once

#include <cstddef>
#include <cstdint>

#include "core/rule.hpp"

namespace tessera::kernels::tree {

using Sum = std::int64_t;

inline constexpr int max_bins = 255;

// A row's part in the sums, in fixed point: its class, or its weight times its target.
struct Term {
  std::int32_t weight, value;
};

// A bin holds each class's rows; or each class's weight, and the rows; or, with no classes, the
// moments: the weight, the weighted targets and the rows.
struct Sums {
  int classes = 0;
  bool weighted = false;
  bool small = false;  // Weights below 2^12 and values within 2^14 allow narrower counters.

  [[nodiscard]] TESSERA_RULE bool only_counts() const { return classes > 0 && !weighted; }
  [[nodiscard]] TESSERA_RULE int width() const {
    return classes == 0 ? 3 : weighted ? classes + 1 : classes;
  }

  // Calls `add(k, amount)` for each sum that the row adds to.
  template <class Add>
  TESSERA_RULE void each_of(Term term, Add add) const {
    if (only_counts()) return add(term.value, 1);
    add(classes > 0 ? term.value : 0, term.weight);
    if (classes == 0) add(1, term.value);
    add(width() - 1, 1);
  }

  // `sum(k)` gives the sums of some rows.
  template <class Get>
  [[nodiscard]] TESSERA_RULE Sum weight(const Get& sum) const {
    Sum all = sum(0);
    for (int k = 1; k < classes; ++k) all += sum(k);
    return all;
  }
  template <class Get>
  [[nodiscard]] TESSERA_RULE Sum rows(const Get& sum) const {
    return only_counts() ? weight(sum) : sum(width() - 1);
  }
};

TESSERA_RULE void add_atomically(Sum* cell, Sum amount) {
#if defined(__CUDA_ARCH__)
  atomicAdd(reinterpret_cast<unsigned long long*>(cell), static_cast<unsigned long long>(amount));
#else
  __atomic_fetch_add(cell, amount, __ATOMIC_RELAXED);
#endif
}

TESSERA_RULE void raise_atomically(Sum* cell, Sum least) {
#if defined(__CUDA_ARCH__)
  atomicMax(reinterpret_cast<long long*>(cell), least);
#else
  Sum seen = __atomic_load_n(cell, __ATOMIC_RELAXED);
  while (seen < least && !__atomic_compare_exchange_n(cell, &seen, least, true, __ATOMIC_RELAXED,
                                                      __ATOMIC_RELAXED)) {
  }
#endif
}

struct Stored {
  const Sum* sums;  // never null, whatever the analyser infers from Column::Bin
  TESSERA_RULE Sum operator()(int k) const { return sums[k]; }  // NOLINT(*.NullDereference)
};

struct Feature {
  std::uint32_t first;  // its first bin in a histogram
  std::uint8_t bins;    // of values, and so the number of its bin for missing cells
  std::uint8_t zero;    // the bin of 0, which sparse rows leave out
  bool categorical;
  // If categories share bins by their labels: 1 more than twice the binary logarithm of their mean
  // rows.
  std::uint8_t sharing : 6 = 0;
  // Its monotone constraint is 1 if predictions may only rise with it, and -1 if only fall.
  std::int8_t direction : 2 = 0;
};
static_assert(sizeof(Feature) == 8, "a kernel loads it as one word");

struct BinSet {
  std::uint32_t words[8] = {};

  [[nodiscard]] TESSERA_RULE bool has(int bin) const {
    return (words[bin / 32] >> (bin % 32) & 1U) != 0;  // NOLINT(*BitwiseShift): no bin is negative
  }
  TESSERA_RULE void add(int bin) { words[bin / 32] |= 1U << (bin % 32); }
};

struct Route {
  std::int32_t feature = -1;  // none at a leaf
  std::int32_t left = 0;      // the right child is the next node
  std::int32_t slot = -1;     // of its histogram, if that is being counted
  BinSet goes_left;
  double threshold = 0;  // for rows that are not binned
};

// Some rows, in one of three forms.
struct Rows {
  int count = 0;
  int width = 0;
  Term* terms = nullptr;
  const std::uint8_t* bins = nullptr;  // dense: a bin for each feature
  const double* values = nullptr;      // not binned, but for categories
  // Sparse: row r has the entries from starts[r] to starts[r + 1]: its bins that are not of 0, in
  // order, each with its feature.
  const std::uint32_t* starts = nullptr;
  const std::uint32_t* entries = nullptr;
  std::int32_t* nodes = nullptr;  // how far down each has come; null to start from the root
  // Each of several trees has its own `count` terms and nodes, and does not count a row whose node
  // is
  // negative, which is then the complement of how far it has come. Their roots are the first nodes.
  int trees = 1;
};

TESSERA_RULE std::uint32_t sparse_entry(std::uint32_t feature, std::uint32_t bin) {
  return feature << 8U | bin;
}
TESSERA_RULE int feature_in(std::uint32_t entry) { return static_cast<int>(entry >> 8U); }
TESSERA_RULE int bin_in(std::uint32_t entry) { return static_cast<int>(entry & 255U); }

TESSERA_RULE int sparse_bin(const Rows& rows, int row, int feature, int zero) {
  const std::uint32_t* found = rows.entries + rows.starts[row];
  std::uint32_t count = rows.starts[row + 1] - rows.starts[row];
  if (count == 0) return zero;
  for (; count > 1; count -= count / 2)
    found += feature_in(found[count / 2]) <= feature ? count / 2 : 0;
  return feature_in(*found) == feature ? bin_in(*found) : zero;
}

TESSERA_RULE int leaf_below(int node, const Rows& rows, int row, const Route* routes,
                            const Feature* features) {
  while (routes[node].feature >= 0) {
    const Route& route = routes[node];
    const std::size_t cell = static_cast<std::size_t>(row) * rows.width + route.feature;
    bool left = false;
    if (rows.bins != nullptr) {
      left = route.goes_left.has(rows.bins[cell]);
    } else if (const Feature feature = features[route.feature]; rows.values == nullptr) {
      left = route.goes_left.has(sparse_bin(rows, row, route.feature, feature.zero));
    } else if (const double value = rows.values[cell]; value != value) {
      left = route.goes_left.has(feature.bins);
    } else {
      left = feature.categorical ? route.goes_left.has(static_cast<int>(value))
                                 : value <= route.threshold;
    }
    node = route.left + static_cast<int>(!left);
  }
  return node;
}

// The same for a dense row that is likely to take one step or none, at random.
TESSERA_RULE int dense_leaf_below(int node, const std::uint8_t* bins, const Route* routes) {
  do {
    const Route& route = routes[node];
    const int at_leaf = route.feature >> 31;
    const int child =
        route.left + static_cast<int>(!route.goes_left.has(bins[route.feature & ~at_leaf]));
    node = (node & at_leaf) | (child & ~at_leaf);
  } while (routes[node].feature >= 0);
  return node;
}

// Takes a row down to its leaf in a tree, and returns that one's slot.
TESSERA_RULE int route_row(const Rows& rows, int tree, int row, const Route* routes,
                           const Feature* features) {
  if (rows.nodes == nullptr) return routes[leaf_below(tree, rows, row, routes, features)].slot;
  int& node = rows.nodes[tree * rows.count + row];
  if (node < 0) return -1;
  node = leaf_below(node, rows, row, routes, features);
  return routes[node].slot;
}

// The type in which cells are compared.
template <class Cell>
using EdgeOf = decltype(Cell{} * 1.0F);

// A feature's edges as a search tree of 256 entries: entry 1 is the root, entry i has the children
// 2i and 2i + 1, and infinity fills it. Entry 0 is the bin for missing cells. A value's bin is the
// number of edges below it.
template <class T>
TESSERA_RULE int bin_of(const T* edges, T value) {
  if (value != value) return static_cast<int>(edges[0]);  // NOLINT(misc-redundant-expression)
  int at = 1;
  while (at < 256) at = 2 * at + (value > edges[at] ? 1 : 0);
  return at - 256;
}

}  // namespace tessera::kernels::tree
