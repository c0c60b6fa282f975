// The search for a node's best split, in histograms whose bins of values have been made cumulative.
#pragma once

#include <cstring>

#include "kernels/tree/monotone_rule.hpp"
#include "kernels/tree/rule.hpp"

namespace tessera::kernels::tree {

enum class Criterion : std::uint8_t { gini, entropy, chi_square, variance, newton };

struct SplitCriteria {
  Sums sums;
  Criterion criterion = Criterion::gini;
  Sum min_rows = 1;                // on each side
  double l2 = 0, min_weight = 1;   // of Newton's, in the units of a weight
  Monotonicity monotonicity = {};  // A search sets it for each node and column.
};

inline constexpr double no_gain = -1;

// `code` is twice the last bin on the left, plus 1 if missing cells go left. For categories it is
// 256 times the class that orders them, plus the last place on the left.
struct Candidate {
  double gain = no_gain;
  int code = 0;
};

struct Split {
  double gain = no_gain;
  std::int32_t feature = -1;
  std::int16_t last_bin = 0, next_bin = 0;  // with rows, on either side of a threshold
  BinSet goes_left;
  double threshold = 0;  // only from sketches
};

template <class To, class From>
TESSERA_RULE To bits_as(From value) {
  To bits;
  memcpy(&bits, &value, sizeof bits);
  return bits;
}

// The natural logarithm to about 1e-15, with the same bits everywhere: x is 2^e m with m near 1,
// and log m is twice the series of atanh((m - 1) / (m + 1)).
TESSERA_RULE double logarithm(double x) {
  const std::int64_t exponent = (bits_as<std::int64_t>(x) - 0x3fe6a09e667f3bcd) >> 52;
  const auto m = bits_as<double>(bits_as<std::int64_t>(x) - exponent * (std::int64_t{1} << 52));
  const double z = (m - 1) / (m + 1);
  double series = 0;
  TESSERA_UNROLL
  for (int n = 19; n > 0; n -= 2) series = series * (z * z) + 1.0 / n;
  return static_cast<double>(exponent) * 0.6931471805599453 + 2 * z * series;
}

struct Moments {
  double weight, pull, rows;
};

// Twice the fall in the loss by a Newton step on each side, where the weights are its Hessians. It
// has no branch, so that it can be vectorised.
TESSERA_RULE double newton_gain(const SplitCriteria& criteria, Moments left, Moments all) {
  const double l = left.weight, r = all.weight - l, pull_right = all.pull - left.pull;
  const double gain =
      (left.pull * left.pull * (r + criteria.l2) + pull_right * pull_right * (l + criteria.l2)) /
          ((l + criteria.l2) * (r + criteria.l2)) -
      all.pull * all.pull / (all.weight + criteria.l2);
  const double fewest = left.rows < all.rows - left.rows ? left.rows : all.rows - left.rows;
  const double lightest = l < r ? l : r;
  const double with_rows = fewest < static_cast<double>(criteria.min_rows) ? no_gain : gain;
  const double allowed = lightest < criteria.min_weight ? no_gain : with_rows;
  return allowed > 0 ? allowed : no_gain;
}

// The same where each step is clamped to its bounds, as in XGBoost.
TESSERA_RULE double clamped_newton_gain(const SplitCriteria& criteria, Moments left, Moments all) {
  const ValueBounds bounds = criteria.monotonicity.bounds;
  const double l = left.weight + criteria.l2, r = all.weight - left.weight + criteria.l2,
               both = all.weight + criteria.l2;
  const double left_step = left.pull / l, right_step = (all.pull - left.pull) / r;
  const double free = newton_gain(criteria, left, all);
  const double gain = free - bounds.cost(left_step, l) - bounds.cost(right_step, r) +
                      bounds.cost(all.pull / both, both);
  const double allowed = criteria.monotonicity.allows(left_step, right_step, 0) ? gain : no_gain;
  const double possible = free > 0 ? allowed : no_gain;
  return possible > 0 ? possible : no_gain;
}

// The value of some rows, in the sense of monotone_rule.hpp.
template <class Get>
TESSERA_RULE double value_of(const SplitCriteria& criteria, const Get& sum) {
  return static_cast<double>(sum(1)) /
         (static_cast<double>(criteria.sums.weight(sum)) + criteria.l2);
}

// The values of the two sides of a split, which are 0 and 1.
struct SplitSides {
  template <class Left>
  TESSERA_RULE SplitSides(const SplitCriteria& criteria, const Left& left, const Sum* totals)
      : values{value_of(criteria, left),
               value_of(criteria, [&](int k) { return totals[k] - left(k); })},
        gap(criteria.sums.classes > 0 ? probability_gap : 0) {}

  [[nodiscard]] TESSERA_RULE ValueBounds bounds(int side, const Monotonicity& parents) const {
    return parents.bounds.of_side(side, parents.direction, values[0], values[1], gap);
  }

  // The fraction of the fall in squared error that is left once the means are clamped, if the sides
  // have these weights. It is 0 if the split is refused.
  [[nodiscard]] TESSERA_RULE double kept_share(const Monotonicity& parents, double l,
                                               double r) const {
    const double rise = values[1] - values[0];
    if (rise == 0) return parents.direction == 0 ? 1 : 0;
    if (!parents.allows(values[0], values[1], gap)) return 0;
    const ValueBounds& own = parents.bounds;
    const double lost = own.cost(values[0], l) + own.cost(values[1], r) -
                        own.cost(values[0] + rise * r / (l + r), l + r);
    return lost > 0 ? 1 - lost * (l + r) / (rise * rise * l * r) : 1;
  }

  double values[2];
  double gap;
};

template <class Get>
TESSERA_RULE Moments moments_of(const Get& sum) {
  return {static_cast<double>(sum(0)), static_cast<double>(sum(1)), static_cast<double>(sum(2))};
}

// The fall in impurity times the weight, or the chi-square statistic. It is rounded to 36 bits, so
// that splits of equal worth tie however their sums were rounded.
template <class Left>
TESSERA_RULE double gain_of(const SplitCriteria& criteria, const Left& left, const Sum* totals) {
  if (criteria.criterion == Criterion::newton) {
    if (left(2) < criteria.min_rows || totals[2] - left(2) < criteria.min_rows) return no_gain;
    return criteria.monotonicity.binds()
               ? clamped_newton_gain(criteria, moments_of(left), moments_of(Stored{totals}))
               : newton_gain(criteria, moments_of(left), moments_of(Stored{totals}));
  }
  const Sums& sums = criteria.sums;
  const Sum left_rows = sums.rows(left);
  const Sum right_rows = sums.rows(Stored{totals}) - left_rows;
  const auto all = static_cast<double>(sums.weight(Stored{totals}));
  const auto l = static_cast<double>(sums.weight(left));
  const double r = all - l;
  if (left_rows < criteria.min_rows || right_rows < criteria.min_rows || l <= 0 || r <= 0)
    return no_gain;
  const bool is_bound = criteria.monotonicity.binds();
  const double share =
      is_bound ? SplitSides(criteria, left, totals).kept_share(criteria.monotonicity, l, r) : 1;
  if (share <= 0) return no_gain;
  double gain = 0;
  for (int k = sums.classes > 0 ? 0 : 1; k < (sums.classes > 0 ? sums.classes : 2); ++k) {
    const auto total = static_cast<double>(totals[k]);
    const auto lk = static_cast<double>(left(k));
    const auto rk = static_cast<double>(totals[k] - left(k));
    const double lean = lk * r - rk * l;
    if (criteria.criterion == Criterion::entropy) {
      gain += (lk > 0 ? lk * logarithm(lk * all / (total * l)) : 0) +
              (rk > 0 ? rk * logarithm(rk * all / (total * r)) : 0);
    } else if (criteria.criterion == Criterion::chi_square) {
      gain += total > 0 ? lean * lean / total : 0;
    } else {
      // Means that differ by no more than the rounding of the rows' terms are equal.
      const double noise =
          0.5 * (static_cast<double>(left_rows) * r + static_cast<double>(right_rows) * l);
      if (sums.classes == 0 && sums.weighted && lean * lean <= noise * noise) return no_gain;
      gain += lean * lean;
    }
  }
  if (criteria.criterion != Criterion::entropy)
    gain /= criteria.criterion == Criterion::chi_square ? l * r : l * r * all;
  if (is_bound) gain *= share;
  if (gain <= 0) return sums.classes > 0 ? 0 : no_gain;
  return bits_as<double>((bits_as<std::uint64_t>(gain) + 0x8000) & ~std::uint64_t{0xffff});
}

// One feature's part of a node's histogram.
struct Column {
  const Sum* cells;
  int bins, width;

  [[nodiscard]] TESSERA_RULE Stored up_to(int bin) const { return {cells + bin * width}; }
  [[nodiscard]] TESSERA_RULE Stored missing() const { return up_to(bins); }

  struct Bin {
    const Sum *upper, *lower;
    TESSERA_RULE Sum operator()(int k) const {
      // NOLINTNEXTLINE(clang-analyzer-core.NullDereference): `lower` is null only for want of a bin
      return upper[k] - (lower != nullptr ? lower[k] : 0);
    }
  };
  [[nodiscard]] TESSERA_RULE Bin only(int bin) const {
    return {cells + bin * width, bin > 0 && bin < bins ? cells + (bin - 1) * width : nullptr};
  }

  struct Both {
    Stored a, b;
    TESSERA_RULE Sum operator()(int k) const { return a(k) + b(k); }
  };
};

TESSERA_RULE void offer(Candidate& best, double gain, int code) {
  if (gain > best.gain) best = {gain, code};
}

// Ties go to the lowest threshold, and then to missing cells on the right.
TESSERA_RULE Candidate best_threshold(const SplitCriteria& criteria, Column column,
                                      const Sum* totals, int from, int to) {
  const bool has_missing = criteria.sums.rows(column.missing()) > 0;
  Candidate best;
  for (int bin = from; bin < to && bin < column.bins; ++bin) {
    if (criteria.sums.rows(column.only(bin)) == 0) continue;
    offer(best, gain_of(criteria, column.up_to(bin), totals), 2 * bin);
    if (has_missing)
      offer(best, gain_of(criteria, Column::Both{column.up_to(bin), column.missing()}, totals),
            2 * bin + 1);
  }
  return best;
}

// The bins that have rows, missing cells among them, by the share that sum `k` has of their weight.
TESSERA_RULE int order_categories(const Sums& sums, Column column, int k, std::uint8_t* order) {
  double keys[max_bins + 1];
  int count = 0;
  for (int bin = 0; bin <= column.bins; ++bin) {
    const Sum weight = sums.weight(column.only(bin));
    if (weight == 0) continue;
    const double key = static_cast<double>(column.only(bin)(k)) / static_cast<double>(weight);
    int at = count++;
    for (; at > 0 && keys[at - 1] > key; --at) {
      keys[at] = keys[at - 1];
      order[at] = order[at - 1];
    }
    keys[at] = key;
    order[at] = static_cast<std::uint8_t>(bin);
  }
  return count;
}

// For two classes or a number, one order holds the best of all subsets (Breiman et al.,
// "Classification and regression trees"). With more, each class that has a thirty-second of the
// node's weight gives an order, as does its heaviest.
//
// The best of N subsets gains about ln N times as much by chance as one does. So j of k categories
// are charged `penalty` times ln C(k, j) - ln k, which is nothing for one against the rest.
// Categories that share bins were sorted by the labels already, and count as they did then.
TESSERA_RULE Candidate best_subset(const SplitCriteria& criteria, Column column, int sharing,
                                   double penalty, const Sum* totals, Sum* left) {
  const Sums& sums = criteria.sums;
  const Sum all = sums.weight(Stored{totals});
  int heaviest = 0;
  for (int k = 1; k < sums.classes; ++k) heaviest = totals[k] > totals[heaviest] ? k : heaviest;
  const double sorted = sharing == 0 ? 0
                                     : static_cast<double>(sums.rows(Stored{totals})) *
                                           (sharing % 2 == 0 ? 0.7 : 1) /
                                           static_cast<double>(Sum{1} << (sharing - 1) / 2);
  Candidate best;
  std::uint8_t order[max_bins + 1];
  for (int k = sums.classes > 2 ? 0 : 1; k < (sums.classes > 2 ? sums.classes : 2); ++k) {
    if (sums.classes > 2 && k != heaviest && totals[k] < (all + 31) / 32) continue;
    const int count = order_categories(sums, column, k, order);
    for (int i = 0; i < column.width; ++i) left[i] = 0;
    double subsets = 0;  // as a logarithm
    const bool is_charged = penalty > 0 && (count > 3 || sharing > 0);
    const double singles = is_charged ? logarithm(count) : 0;
    for (int place = 0; place + 1 < count; ++place) {
      for (int i = 0; i < column.width; ++i) left[i] += column.only(order[place])(i);
      double gain = gain_of(criteria, Stored{left}, totals);
      if (is_charged) {
        subsets += logarithm((count - place) / (place + 1.0));
        const double excess = subsets - singles + subsets * sorted / count;
        if (excess > 1e-9) gain = gain > penalty * excess ? gain - penalty * excess : no_gain;
      }
      offer(best, gain, 256 * k + place);
    }
  }
  return best;
}

// The bins up to `last`, of a feature with so many, and perhaps its missing cells.
TESSERA_RULE BinSet bins_up_to(int last, int bins, bool with_missing) {
  BinSet set;
  for (int word = 0; word < 8; ++word) {
    const int ones = last + 1 - 32 * word;
    set.words[word] = ones >= 32 ? ~0U : ones > 0 ? (1U << ones) - 1 : 0;
  }
  if (with_missing) set.add(bins);
  return set;
}

// Spells a candidate out, with the sums of its left side. What the node has no rows of, be it
// missing cells or a category, goes to the heavier side; but a category goes with the rare ones, if
// the node has those.
TESSERA_RULE void spell_out(const SplitCriteria& criteria, Column column, bool categorical,
                            int code, const Sum* totals, Split& split, Sum* left) {
  const Sums& sums = criteria.sums;
  if (categorical) {
    std::uint8_t order[max_bins + 1];
    const int count = order_categories(sums, column, code / 256, order);
    for (int i = 0; i < column.width; ++i) left[i] = 0;
    for (int place = 0; place <= code % 256 && place < count; ++place) {
      split.goes_left.add(order[place]);
      for (int i = 0; i < column.width; ++i) left[i] += column.only(order[place])(i);
    }
  } else {
    int next = code / 2 + 1;
    while (next < column.bins && sums.rows(column.only(next)) == 0) ++next;
    split.last_bin = static_cast<std::int16_t>(code / 2);
    split.next_bin = static_cast<std::int16_t>(next);
    split.goes_left = bins_up_to(code / 2, column.bins, code % 2 == 1);
    for (int i = 0; i < column.width; ++i)
      left[i] = column.up_to(code / 2)(i) + (code % 2) * column.missing()(i);
  }
  const bool is_heavier = 2 * sums.weight(Stored{left}) >= sums.weight(Stored{totals});
  const bool has_rare = categorical && sums.rows(column.only(column.bins - 1)) > 0;
  const bool takes_absent = has_rare ? split.goes_left.has(column.bins - 1) : is_heavier;
  for (int bin = 0; categorical && takes_absent && bin < column.bins; ++bin) {
    if (sums.rows(column.only(bin)) == 0) split.goes_left.add(bin);
  }
  if (is_heavier && sums.rows(column.missing()) == 0) split.goes_left.add(column.bins);
}

}  // namespace tessera::kernels::tree
