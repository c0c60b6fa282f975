// The decisions about a node, between one search and the next. The host makes them level by level,
// and a GPU makes them itself when it grows whole trees.
#pragma once

#include "core/random.hpp"
#include "kernels/tree/split_rule.hpp"

namespace tessera::kernels::tree {

// A value falls in the bin before an edge if it is at most `at`. `below` and `above` are the
// nearest values that were seen on either side.
struct Edge {
  double below, at, above;
};

// An ensemble moves a threshold to the edge that is nearest the middle of the empty bins after it,
// as it also routes rows that the node did not count, and knows only their bins.
TESSERA_RULE void move_to_middle(Split& split, Feature feature, const Edge* edges) {
  if (feature.categorical) return;
  const int next = split.next_bin;
  int last = split.last_bin;
  if (next > last + 1 && next < feature.bins) {
    const double middle = edges[last].below / 2 + edges[next - 1].above / 2;
    const double sought = middle == middle ? middle : 0;  // NOLINT(misc-redundant-expression)
    int bin = last;
    for (int high = next - 1; bin < high;) {
      const int half = (bin + high) / 2;
      edges[half].at < sought ? bin = half + 1 : high = half;
    }
    last = bin > last && middle - edges[bin - 1].at <= edges[bin].at - middle ? bin - 1 : bin;
  }
  split.goes_left = bins_up_to(last, feature.bins, split.goes_left.has(feature.bins));
  split.last_bin = static_cast<std::int16_t>(last);
  split.next_bin = static_cast<std::int16_t>(last + 1);
}

// A forest's key follows from the path, so it does not matter which trees are grown together.
TESSERA_RULE std::uint32_t forest_key(std::uint32_t parents, int side) {
  return tessera::spread<std::uint32_t>(~parents, side);
}

// A node shuffles the columns by its key, in the manner of Fisher and Yates. Step `i` exchanges
// place `i` with this one.
TESSERA_RULE std::uint32_t exchanged_with(std::uint32_t key, std::uint32_t i,
                                          std::uint32_t columns) {
  return i + tessera::below(tessera::spread(key, i), columns - i);
}

struct Growth {
  SplitCriteria criteria;
  int max_depth;
  double min_gain;
  double unit, weight_unit, full_weight, mean_weight, variance;  // as the rows' Scale has them

  [[nodiscard]] TESSERA_RULE double weight(const Sum* sums) const {
    return static_cast<double>(criteria.sums.weight(Stored{sums}));
  }

  [[nodiscard]] TESSERA_RULE bool may_split(int depth, const Sum* sums) const {
    int present = 0;
    for (int k = 0; k < criteria.sums.classes; ++k) present += sums[k] != 0 ? 1 : 0;
    return depth < max_depth && (criteria.sums.classes == 0 || present > 1) &&
           criteria.sums.rows(Stored{sums}) / 2 >= criteria.min_rows;
  }

  // A search's gain in the user's units. `all` is the weight of the root.
  [[nodiscard]] TESSERA_RULE double scaled_gain(double gain, double all) const {
    switch (criteria.criterion) {
      case Criterion::gini: return gain / all;
      case Criterion::entropy: return gain / (all * 0.6931471805599453);
      case Criterion::chi_square: return gain * (weight_unit / mean_weight);
      case Criterion::newton: return gain * (unit * unit * weight_unit);
      case Criterion::variance: break;
    }
    return gain / all * (unit * full_weight) * (unit * full_weight);
  }

  // What a split of a node gains by chance, on average, in the units of a search. A histogram has
  // no squares, so a node's variance is taken as the root's, less what the splits above it have
  // explained. `less_explained` does that subtraction.
  template <class LessExplained>
  [[nodiscard]] TESSERA_RULE double chance_gain(const Sum* sums,
                                                const LessExplained& less_explained) const {
    const double all = weight(sums);
    if (all == 0) return 0;
    const double each = all / static_cast<double>(criteria.sums.rows(Stored{sums}));
    switch (criteria.criterion) {
      case Criterion::gini: {
        Sum most = 0;
        for (int k = 0; k < criteria.sums.classes; ++k) most = sums[k] > most ? sums[k] : most;
        const double share = static_cast<double>(most) / all;
        return 2 * share * (1 - share) * each;
      }
      case Criterion::entropy: return each / 2;
      case Criterion::chi_square: return each;
      case Criterion::newton: return variance / (unit * unit * weight_unit);
      case Criterion::variance: break;
    }
    const double rest = less_explained(variance), step = unit * full_weight;
    return (rest < 0 ? 0 : rest) / step / step * each;
  }
};

}  // namespace tessera::kernels::tree
