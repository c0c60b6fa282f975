// What an ensemble does with each training row between its trees: adds their leaf values to its
// scores, and draws its terms for the next. A team owns a block of rows.
#pragma once

#include "core/random.hpp"
#include "kernels/tree/split_rule.hpp"

namespace tessera::kernels::tree {

// A forest has none.
enum class Loss : std::uint8_t { none, squared, logistic, softmax };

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
  static constexpr int block = 1024;

  Rows rows;  // with the terms and nodes of the trees in hand
  const Feature* features;
  const Term* truths;  // as for a single tree, but boosting has bare targets, and negative weights
                       // to validate on
  const std::uint32_t* numbers;
  double* scores;  // for each row: each output's sum, and in a forest its trees
  Loss loss;
  int classes, outputs;
  const double* bases;
  double label_unit, weight_unit;
  Bags bags;

  [[nodiscard]] TESSERA_RULE int end_of(long long task) const {
    return (task + 1) * block < rows.count ? static_cast<int>(task + 1) * block : rows.count;
  }
  // The trees of a boosting round share their rows.
  [[nodiscard]] TESSERA_RULE std::uint32_t bag_key(int tree) const {
    return tessera::spread<std::uint32_t>(bags.key, loss == Loss::none ? tree : tree / outputs);
  }
};

// Of a block's training rows, in a forest by the trees that left them out; or of its other rows.
struct Tally {
  Sum loss = 0, right = 0, weight = 0, rows = 0;
};

struct Tallies {
  Tally sets[2];
  float steepest, stiffest;  // the largest gradient and Hessian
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
    const int first = static_cast<int>(task) * GradientChunk::block + team.rank,
              end = own.end_of(task);
    for (int tree = 0; tree < trees; ++tree) {
      for (int row = first; row < end; row += team.size) add(tree, row);
    }
    Tally training, validation;
    float steepest = 0, stiffest = 0;
    for (int row = first; row < end; row += team.size) {
      const Term truth = own.truths[row];
      const int whole = truth.weight < 0 ? -truth.weight : truth.weight;
      const auto weight = static_cast<float>(whole * own.weight_unit);
      const Verdict verdict = measure(
          row,
          own.classes > 0 ? 0 : truth.value * own.label_unit / (own.loss == Loss::none ? whole : 1),
          truth.value, [&](int output, float gradient, float hessian) {
            if (truth.weight < 0) return;
            gradient *= weight;
            hessian *= weight;
            own.rows.terms[output * own.rows.count + row] = {bits_as<int>(hessian),
                                                             bits_as<int>(gradient)};
            gradient = bits_as<float>(bits_as<int>(gradient) & INT32_MAX);
            steepest = gradient > steepest ? gradient : steepest;
            stiffest = hessian > stiffest ? hessian : stiffest;
          });
      if (verdict.loss < 0) continue;
      const auto count = [&](Tally& tally) {
        tally.loss +=
            static_cast<Sum>((verdict.loss < 100 ? verdict.loss : 100) * weight / loss_unit);
        tally.right += whole & -static_cast<int>(verdict.is_right);
        tally.weight += whole;
        ++tally.rows;
      };
      truth.weight < 0 ? count(validation) : count(training);
    }
    const auto most = [&](float x) {
      return bits_as<float>(static_cast<int>(-team.least(-bits_as<int>(x))));
    };
    const auto summed = [&](const Tally& tally) {
      return Tally{team.sum(tally.loss), team.sum(tally.right), team.sum(tally.weight),
                   team.sum(tally.rows)};
    };
    const Tallies all{{summed(training), summed(validation)}, most(steepest), most(stiffest)};
    if (team.rank == 0) tallies[task] = all;
  }

 private:
  struct Verdict {
    double loss;  // negative if no tree has predicted the row
    bool is_right;
  };

  [[nodiscard]] TESSERA_RULE double* scores_of(std::size_t row) const {
    return own.scores + row * (own.loss == Loss::none ? own.outputs + 1 : own.outputs);
  }

  TESSERA_RULE void add(int tree, int row) const {
    const bool is_forest = own.loss == Loss::none;
    if (is_forest && own.bags.copies(own.bag_key(first_tree + tree), own.numbers[row]) > 0) return;
    const int node = goes_on ? own.rows.nodes[tree * own.rows.count + row] : -1;
    const std::size_t leaf =
        leaf_below(node < 0 ? tree : node, own.rows, row, routes, own.features);
    double* scores = scores_of(row);
    for (int k = 0; is_forest && k < own.outputs; ++k) scores[k] += values[leaf * own.outputs + k];
    scores[is_forest ? own.outputs : tree] += is_forest ? 1 : values[leaf];
  }

  // `pull(output, gradient, hessian)` gets the gradient that lowers the loss.
  template <class Pull>
  TESSERA_RULE Verdict measure(int row, double label, int number, const Pull& pull) const {
    const double* scores = scores_of(row);
    const auto score = [&](int k) { return own.bases[k] + scores[k]; };
    if (own.loss == Loss::logistic) {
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
              static_cast<int>(score(0) > 0) == number};
    }
    if (own.loss == Loss::squared) {
      const double error = label - score(0);
      pull(0, static_cast<float>(error), 1);
      return {error * error, false};
    }
    int best = 0;
    for (int k = 1; k < own.outputs; ++k) best = score(k) > score(best) ? k : best;
    if (own.loss == Loss::none) {
      if (scores[own.outputs] == 0) return {-1, false};
      const double error =
          own.classes > 0 ? 0 : label - own.bases[0] - scores[0] / scores[own.outputs];
      return {error * error, best == number};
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
    return {logarithm(total) + score(best) - score(number), best == number};
  }
};

// A task is a block in one tree. Gradients are rounded up or down at random, so without bias.
struct Draw {
  GradientChunk own;
  Sums sums;
  int first_tree;
  float gradient_scale, hessian_scale;  // to 65,536ths of a term's units
  Sum* totals;                          // for each task

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long task) const {
    const int tree = static_cast<int>(task % own.rows.trees);
    const int first = static_cast<int>(task / own.rows.trees) * GradientChunk::block + team.rank;
    const int end = own.end_of(task / own.rows.trees);
    const std::uint32_t bag_key = own.bag_key(first_tree + tree);
    const auto rounding_key = tessera::spread<std::uint32_t>(~own.bags.key, first_tree + tree);
    Term* terms = own.rows.terms + tree * own.rows.count;
    int* nodes = own.rows.nodes + tree * own.rows.count;
    Sum weight = 0, value = 0, rows = 0;
    for (int row = first; row < end; row += team.size) {
      const Term truth = own.truths[row];
      const int copies = truth.weight < 0 ? 0 : own.bags.copies(bag_key, own.numbers[row]);
      nodes[row] = copies > 0 ? tree : -1;
      if (copies == 0) continue;
      const std::uint32_t draw = tessera::spread(rounding_key, own.numbers[row]);
      const auto rounded = [](int bits, float scale, std::uint32_t share) {
        return (static_cast<int>(bits_as<float>(bits) * scale) + static_cast<int>(share)) >> 16;
      };
      const Term term =
          own.loss == Loss::none
              ? Term{truth.weight * copies, own.classes > 0 ? truth.value : truth.value * copies}
              : Term{rounded(terms[row].weight, hessian_scale, draw >> 16U),
                     rounded(terms[row].value, gradient_scale, draw & 0xffffU)};
      terms[row] = term;
      weight += term.weight;
      value += term.value;
      ++rows;
    }
    for (int k = 0; k < sums.width(); ++k) {
      Sum part = k == sums.width() - 1 ? rows : sums.classes > 0 ? 0 : k == 0 ? weight : value;
      for (int row = first; k < sums.classes && row < end; row += team.size)
        part += nodes[row] >= 0 && terms[row].value == k ? terms[row].weight : 0;
      part = team.sum(part);
      if (team.rank == 0) totals[task * sums.width() + k] = part;
    }
  }
};

}  // namespace tessera::kernels::tree
