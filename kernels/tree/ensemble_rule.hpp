// What an ensemble does with each training row between its trees: adds their leaf values to its
// scores, and draws its terms for the next. A team owns a block of rows.
#pragma once

#include "core/random.hpp"
#include "kernels/tree/split_rule.hpp"

// The next loop's rounds touch different memory.
#if defined(__CUDACC__) || defined(__clang__)
#define TESSERA_INDEPENDENT
#else
#define TESSERA_INDEPENDENT _Pragma("GCC ivdep")
#endif

namespace tessera::kernels::tree {

// A forest has none.
enum class Loss : std::uint8_t { none, squared, logistic, softmax, quantile, poisson };

// A forest's tree takes a row so many times at most.
inline constexpr int max_copies = 15;
// The largest Hessian and gradient of a round become these, which are small as in Sums.
inline constexpr float full_hessian = 4000, full_gradient = 16000;
inline constexpr double loss_unit = 0x1p-44;

// How often each tree takes each row.
struct Bags {
  std::uint32_t key = 0;
  int most = 1;
  std::uint32_t chances[max_copies] = {};  // of taking it no more than so many times

  [[nodiscard]] TESSERA_RULE int copies(std::uint32_t bag_key, std::uint32_t row_number) const {
    const std::uint32_t draw = tessera::spread(bag_key, row_number);
    int found = 0;
    while (found < most && draw >= chances[found]) ++found;
    return found;
  }
};

// A chunk of rows. Labels, scores and weights are in units that bring them within about 1.
struct GradientChunk {
  // Teams add their sums to one of so many copies, so that they seldom meet.
  static constexpr int stripes = 16;

  Rows rows;  // with the terms and nodes of the trees in hand
  const Feature* features;
  // They are as for a single tree, but boosting has bare targets, which with a quantile or Poisson
  // loss are the bits of floats, and negative weights to validate on.
  const Term* truths;
  const std::uint32_t* numbers;  // or null, if they count up from `first_number`
  double* scores;                // for each row: each output's sum, and in a forest its trees
  Loss loss;
  int classes, outputs;
  const double* bases;
  double label_unit, weight_unit;
  Bags bags;
  double quantile = 0;  // of that loss
  std::uint32_t first_number = 0;
  int block = 1024;  // rows

  [[nodiscard]] TESSERA_RULE std::uint32_t number_of(int row) const {
    return numbers != nullptr ? numbers[row] : first_number + row;
  }
  [[nodiscard]] TESSERA_RULE int end_of(long long task) const {
    return (task + 1) * block < rows.count ? static_cast<int>(task + 1) * block : rows.count;
  }
  // The trees of a boosting round share their rows.
  [[nodiscard]] TESSERA_RULE std::uint32_t bag_key(int tree) const {
    return tessera::spread<std::uint32_t>(bags.key, loss == Loss::none ? tree : tree / outputs);
  }
};

// Of the training rows, in a forest by the trees that left them out; or of the other rows. The loss
// is its low part plus 2^26 times its high part. So is the squared error, which is tallied only in
// a regression with another loss.
struct Tally {
  Sum loss_low, loss_high, right, weight, rows, squares_low, squares_high;
};

struct alignas(128) Tallies {
  Tally sets[2];
  Sum steepest, stiffest;  // the bits of the largest gradient and Hessian, as floats
};

// To 1e-6, for x up to 0.
TESSERA_RULE float exponential(float x) {
  x = x > -80 ? x : -80;
  const int k = static_cast<int>(x * 1.442695F - 0.5F);
  const float r = x - static_cast<float>(k) * 0.693359375F + static_cast<float>(k) * 2.1219444e-4F;
  const float square = r * r;
  return (1 + r +
          square * (0.5F + r * (1.0F / 6) +
                    square * (1.0F / 24 + r * (1.0F / 120) + square * (1.0F / 720)))) *
         bits_as<float>((k + 127) << 23);
}

// To about 1e-14, for x within 700 of 0: x is k log 2 + r, and e^r is its series.
TESSERA_RULE double precise_exponential(double x) {
  const double shifted = x * 1.4426950408889634 + 0x1.8p52, k = shifted - 0x1.8p52;
  const double r = x - k * 0x1.62e42fefp-1 - k * 0x1.473de6af278edp-34;
  double series = 1;
  TESSERA_UNROLL
  for (int n = 12; n > 0; --n) series = 1 + series * (r * (1.0 / n));
  return series * bits_as<double>((bits_as<std::uint64_t>(shifted) + 1023) << 52U);
}

// Of 1 + x, to 1e-6, for x from 0 to 1.
TESSERA_RULE float logarithm_past_one(float x) {
  const float z = x / (2 + x), square = z * z;
  return z *
         (2 +
          square * (2.0F / 3 +
                    square * (2.0F / 5 +
                              square * (2.0F / 7 + square * (2.0F / 9 + square * (2.0F / 11))))));
}

// In boosting it leaves each row's Hessians and gradients in its terms, as floats.
struct Score {
  GradientChunk own;
  const Route* routes;
  const double* values;  // for each node: one, or in a forest one for each output
  int first_tree, trees;
  bool goes_on;  // from the rows' nodes, and not from the roots
  Tallies* tallies;

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long task) const {
    const int first = static_cast<int>(task) * own.block + team.rank, end = own.end_of(task);
    // A copy lets the compiler see that no store changes it.
    const Score copy = *this;
    for (int tree = 0; tree < trees; ++tree) {
      if (goes_on && own.loss != Loss::none && own.rows.bins != nullptr) {
        copy.add_dense(tree, first, end, team.size);
        continue;
      }
      for (int row = first; row < end; row += team.size) add(tree, row);
    }
    switch (own.loss) {
      case Loss::none: return copy.measure_all<Loss::none>(team, first, end);
      case Loss::squared: return copy.measure_all<Loss::squared>(team, first, end);
      case Loss::logistic: return copy.measure_all<Loss::logistic>(team, first, end);
      case Loss::softmax: return copy.measure_all<Loss::softmax>(team, first, end);
      case Loss::quantile: return copy.measure_all<Loss::quantile>(team, first, end);
      case Loss::poisson: return copy.measure_all<Loss::poisson>(team, first, end);
    }
  }

 private:
  struct Verdict {
    double loss;  // negative if no tree has predicted the row
    int is_right;
    double error = 0;  // of the prediction, where the loss is not its square
  };

  struct FixedPoint {
    int low, high;
  };
  static TESSERA_RULE FixedPoint in_fixed_point(double amount, float weight) {
    const double units = (amount < 100 ? amount : 100) * weight / loss_unit;
    const int high = static_cast<int>(units * 0x1p-26);
    return {static_cast<int>(units - high * 0x1p26), high};
  }

  // Masks stand in for branches, so that the loop can be vectorised.
  template <Loss Own, class Team>
  TESSERA_RULE void measure_all(Team& team, int first, int end) const {
    constexpr bool has_float_labels = Own == Loss::quantile || Own == Loss::poisson;
    Tally all{}, validation{};
    int steepest = 0, stiffest = 0;  // Positive floats are in the order of their bits.
    TESSERA_INDEPENDENT
    for (int row = first; row < end; row += team.size) {
      const int signed_weight = own.truths[row].weight, number = own.truths[row].value;
      const int validates = signed_weight >> 31, whole = (signed_weight ^ validates) - validates;
      const auto weight = static_cast<float>(whole * own.weight_unit);
      const double label = has_float_labels                        ? bits_as<float>(number)
                           : Own == Loss::squared                  ? number * own.label_unit
                           : Own == Loss::none && own.classes == 0 ? number * own.label_unit / whole
                                                                   : 0;
      const Verdict verdict =
          measure<Own>(row, label, number, [&](int output, float gradient, float hessian) {
            Term& term = own.rows.terms[output * own.rows.count + row];
            const int stiffness = term.weight = bits_as<int>(hessian * weight) & ~validates;
            const int slope = term.value = bits_as<int>(gradient * weight) & ~validates;
            steepest = (slope & INT32_MAX) > steepest ? slope & INT32_MAX : steepest;
            stiffest = stiffness > stiffest ? stiffness : stiffest;
          });
      const FixedPoint loss = in_fixed_point(verdict.loss, weight);
      const FixedPoint square = has_float_labels
                                    ? in_fixed_point(verdict.error * verdict.error, weight)
                                    : FixedPoint{0, 0};
      const int counts =
          (Own != Loss::none && Own != Loss::softmax) || !(verdict.loss < 0) ? -1 : 0;
      const auto count = [&](Tally& tally, int mask) {
        tally.loss_low += loss.low & mask;
        tally.loss_high += loss.high & mask;
        tally.squares_low += square.low & mask;
        tally.squares_high += square.high & mask;
        tally.right += whole & mask & -verdict.is_right;
        tally.weight += whole & mask;
        tally.rows += 1 & mask;
      };
      count(all, counts);
      count(validation, counts & validates);
    }
    Tallies& to = tallies[team.slot % GradientChunk::stripes];
    const bool has_validation = team.sum(validation.rows) > 0;
    const auto report = [&](Sum Tally::*part) {
      const Sum apart = has_validation ? team.sum(validation.*part) : 0, both = team.sum(all.*part);
      if (team.rank == 0) add_atomically(&(to.sets[0].*part), both - apart);
      if (team.rank == 0 && has_validation) add_atomically(&(to.sets[1].*part), apart);
    };
    report(&Tally::loss_low);
    report(&Tally::loss_high);
    report(&Tally::right);
    report(&Tally::weight);
    report(&Tally::rows);
    if (has_float_labels) {
      report(&Tally::squares_low);
      report(&Tally::squares_high);
    }
    const Sum most_steep = -team.least(-steepest), most_stiff = -team.least(-stiffest);
    if (team.rank > 0) return;
    raise_atomically(&to.steepest, most_steep);
    raise_atomically(&to.stiffest, most_stiff);
  }

  [[nodiscard]] TESSERA_RULE double* scores_of(std::size_t row) const {
    return own.scores + row * (own.loss == Loss::none ? own.outputs + 1 : own.outputs);
  }

  // Boosting's usual case, in which each row is a step above its leaf, or in it.
  TESSERA_RULE void add_dense(int tree, int first, int end, int step) const {
    const int* __restrict__ nodes = own.rows.nodes + tree * own.rows.count;
    double* __restrict__ scores = own.scores + tree;
    const std::size_t width = own.rows.width, outputs = own.outputs;
    for (std::ptrdiff_t row = first; row < end; row += step) {
      const std::uint8_t* bins = own.rows.bins + row * width;
#if !defined(__CUDA_ARCH__)
      __builtin_prefetch(bins + 2048);
#endif
      scores[row * outputs] +=
          values[dense_leaf_below(nodes[row] ^ nodes[row] >> 31, bins, routes)];
    }
  }

  TESSERA_RULE void add(int tree, int row) const {
    const bool is_forest = own.loss == Loss::none;
    if (is_forest && own.bags.copies(own.bag_key(first_tree + tree), own.number_of(row)) > 0)
      return;
    const int node = goes_on ? own.rows.nodes[tree * own.rows.count + row] : tree;
    const std::size_t leaf = leaf_below(node ^ node >> 31, own.rows, row, routes, own.features);
    double* scores = scores_of(row);
    for (int k = 0; is_forest && k < own.outputs; ++k) scores[k] += values[leaf * own.outputs + k];
    scores[is_forest ? own.outputs : tree] += is_forest ? 1 : values[leaf];
  }

  // `pull(output, gradient, hessian)` gets the gradient that lowers the loss.
  template <Loss Own, class Pull>
  TESSERA_RULE Verdict measure(int row, double label, int number, const Pull& pull) const {
    const double* scores =
        Own != Loss::none && Own != Loss::softmax ? own.scores + row : scores_of(row);
    const auto score = [&](int k) { return own.bases[k] + scores[k]; };
    if (Own == Loss::logistic) {
      // Labels cannot be foreseen, so nothing here branches on one.
      const auto sign = static_cast<float>(2 * number - 1);
      const float margin = sign * static_cast<float>(score(0));
      const float size = bits_as<float>(bits_as<int>(margin) & INT32_MAX);
      const float odds = exponential(-size), more = 1 / (1 + odds);
      const int is_right = -static_cast<int>(margin >= 0);
      const auto wrong =
          bits_as<float>((bits_as<int>(odds * more) & is_right) | (bits_as<int>(more) & ~is_right));
      pull(0, sign * wrong, odds * more * more);
      return {logarithm_past_one(odds) + (size - margin) / 2,
              static_cast<int>(score(0) > 0 ? 1.0 : 0.0) ^ number ^ 1};
    }
    if (Own == Loss::squared) {
      const double error = label - score(0);
      pull(0, static_cast<float>(error), 1);
      return {error * error, 0};
    }
    if (Own == Loss::quantile) {
      // The pinball loss has no curvature. Its slope chooses the splits, and the leaves then get
      // their values from quantile_rule.hpp.
      const double error = label - score(0);
      const double slope = (error > 0 ? own.quantile : 0) + (error < 0 ? own.quantile - 1 : 0);
      pull(0, static_cast<float>(slope), 1);
      return {slope * error, 0, error};
    }
    if (Own == Loss::poisson) {
      // The deviance is 2 (y log(y / mean) - y + mean). The limits keep the mean within a float.
      const double raised = score(0) > -60 ? score(0) : -60, log_mean = raised < 20 ? raised : 20;
      const double mean = precise_exponential(log_mean), error = label - mean;
      const double half = label * (logarithm(label > 0 ? label : 1) - log_mean) - error;
      pull(0, static_cast<float>(error), static_cast<float>(mean));
      return {half > 0 ? 2 * half : 0, 0, error};
    }
    int best = 0;
    for (int k = 1; k < own.outputs; ++k) best = score(k) > score(best) ? k : best;
    if (Own == Loss::none) {
      if (scores[own.outputs] == 0) return {-1, 0};
      const double error =
          own.classes > 0 ? 0 : label - own.bases[0] - scores[0] / scores[own.outputs];
      return {error * error, best == number ? 1 : 0};
    }
    const auto odds = [&](int k) {
      return exponential(static_cast<float>(score(k) - score(best)));
    };
    double total = 0;
    for (int k = 0; k < own.outputs; ++k) total += odds(k);
    // Each class steps as if alone, so its step is shortened, as Friedman's is.
    const double damping = own.outputs / (own.outputs - 1.0);
    for (int k = 0; k < own.outputs; ++k) {
      const double chance = odds(k) / total;
      pull(k, static_cast<float>((k == number ? 1 : 0) - chance),
           static_cast<float>(damping * chance * (1 - chance)));
    }
    return {logarithm(total) + score(best) - score(number), best == number ? 1 : 0};
  }
};

// A task is a block in one tree. Gradients are rounded up or down at random, so without bias.
struct Draw {
  GradientChunk own;
  Sums sums;
  int first_tree;
  float gradient_scale, hessian_scale;  // to 65,536ths of a term's units
  Sum* totals;                          // for each stripe and tree
  std::size_t stripe_size;

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long task) const {
    const int tree = static_cast<int>(task % own.rows.trees);
    const int first = static_cast<int>(task / own.rows.trees) * own.block + team.rank;
    const int end = own.end_of(task / own.rows.trees);
    Sum* to = totals + team.slot % GradientChunk::stripes * stripe_size + tree * sums.width();
    const Draw copy = *this;
    if (own.loss == Loss::none) return copy.draw<true, true>(team, tree, first, end, to);
    if (own.numbers != nullptr) return copy.draw<false, true>(team, tree, first, end, to);
    copy.draw<false, false>(team, tree, first, end, to);
  }

 private:
  template <bool IsForest, bool MayBeListed, class Team>
  TESSERA_RULE void draw(Team& team, int tree, int first, int end, Sum* to) const {
    constexpr int few_classes = 8;
    const std::uint32_t bag_key = own.bag_key(first_tree + tree);
    const auto rounding_key = tessera::spread<std::uint32_t>(~own.bags.key, first_tree + tree);
    const std::uint32_t chance_left_out = own.bags.chances[0];
    Term* terms = own.rows.terms + tree * own.rows.count;
    int* nodes = own.rows.nodes + tree * own.rows.count;
    Sum weight = 0, value = 0, rows = 0;
    TESSERA_INDEPENDENT
    for (int row = first; row < end; row += team.size) {
      const std::uint32_t number = IsForest      ? own.number_of(row)
                                   : MayBeListed ? own.numbers[row]
                                                 : own.first_number + row;
      const int truth_weight = own.truths[row].weight;
      const int copies =
          (IsForest ? own.bags.copies(bag_key, number)
                    : static_cast<int>(tessera::spread(bag_key, number) >= chance_left_out)) &
          ~(truth_weight >> 31);
      const int is_drawn = -copies >> 31;
      nodes[row] = ~tree ^ is_drawn;
      const std::uint32_t chance = tessera::spread(rounding_key, number);
      const auto rounded = [](int bits, float scale, std::uint32_t share) {
        return (static_cast<int>(bits_as<float>(bits) * scale) + static_cast<int>(share)) >> 16;
      };
      const int own_weight = IsForest ? truth_weight * copies
                                      : rounded(terms[row].weight, hessian_scale, chance >> 16U);
      const int own_value = IsForest ? own.truths[row].value * (own.classes > 0 ? 1 : copies)
                                     : rounded(terms[row].value, gradient_scale, chance & 0xffffU);
      terms[row].weight = own_weight;
      terms[row].value = own_value;
      weight += own_weight & is_drawn;
      value += own_value & is_drawn;
      rows -= is_drawn;
      if (IsForest && sums.classes > few_classes && copies > 0)
        add_atomically(to + own_value, own_weight);
    }
    for (int k = sums.classes > few_classes ? sums.classes : 0; k < sums.width(); ++k) {
      Sum part = k == sums.width() - 1 ? rows : sums.classes > 0 ? 0 : k == 0 ? weight : value;
      for (int row = first; k < sums.classes && row < end; row += team.size)
        part += terms[row].weight & -static_cast<int>(terms[row].value == k);
      part = team.sum(part);
      if (team.rank == 0) add_atomically(to + k, part);
    }
  }
};

}  // namespace tessera::kernels::tree
