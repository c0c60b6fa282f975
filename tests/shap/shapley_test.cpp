// SHAP values of random trees, beside Shapley's own sum over all coalitions.
#include "learn/shapley.hpp"

#include <bit>
#include <numeric>
#include <random>

#include "tests/support/devices.hpp"

namespace tessera::test {
namespace {

using datasets::Batch;
using datasets::Column;

class ShapValues : public OnEachDevice {
 protected:
  static constexpr int categories = 90;

  double uniform() { return std::ldexp(static_cast<double>(random_() >> 11U), -53); }
  int below(int count) { return static_cast<int>(random_() % count); }

  // The first column holds categories. A node splits with that probability, and some leaves of
  // boosted trees have no cover.
  Tree random_tree(const TreeEnsemble& ensemble, int depth, double chance) {
    Tree tree(1);
    std::vector<int> depths{0};
    for (std::size_t at = 0; at < tree.size(); ++at) {
      if (depths[at] == depth || (at + 1 < tree.size() && uniform() > chance)) continue;
      TreeNode& node = tree[at];
      node = {.feature = below(static_cast<int>(ensemble.schema.features.size())),
              .left = static_cast<int>(tree.size()),
              .threshold = below(8) / 8.0,
              .listed_left = below(2) == 0,
              .missing_left = below(2) == 0};
      for (int category = 0, odds = 1 + below(40); node.feature == 0 && category < categories;
           ++category) {
        if (below(odds) == 0) node.listed.push_back(category);
      }
      tree.resize(tree.size() + 2);
      depths.resize(tree.size(), depths[at] + 1);
    }
    for (std::size_t at = tree.size(); at-- > 0;) {
      TreeNode& node = tree[at];
      node.value = uniform() - 0.5;
      for (int k = 0; k < ensemble.values_each(); ++k)
        node.weights.push_back(!node.is_leaf()
                                   ? tree[node.left].weights[k] + tree[node.left + 1].weights[k]
                               : at % 14 == 1 ? 0
                                              : std::pow(uniform() + 0.01, 3));
    }
    return tree;
  }

  TreeEnsemble random_ensemble(TreeEnsemble::Loss loss, int classes, int features, int depth,
                               double chance) {
    datasets::Schema schema;
    schema.features.resize(features);
    schema.features[0].kind = Column::Kind::code;
    datasets::Target target;
    target.classes.resize(classes);
    target.most = 1;
    TreeEnsemble ensemble(schema, target, loss, 0.25);
    for (int tree = 0; tree < 6; ++tree)
      ensemble.trees.push_back(random_tree(ensemble, depth, chance));
    ensemble.trees[4] = random_tree(ensemble, 0, 0);
    return ensemble;
  }

  Batch random_rows(std::size_t rows, std::size_t width) {
    Batch batch{0, rows, width};
    for (std::size_t at = 0; at < rows * width; ++at)
      batch.values.push_back(below(10) == 0    ? datasets::missing
                             : at % width == 0 ? below(categories + 2) - 1
                                               : below(9) / 8.0);
    return batch;
  }

  // The expected output if only the features in `known` are known.
  static double expected(const TreeEnsemble& ensemble, int output, const double* row,
                         std::uint64_t known) {
    double sum = 0;
    for (std::size_t number = 0; number < ensemble.trees.size(); ++number) {
      const Tree& tree = ensemble.trees[number];
      const int k = output - ensemble.first_output(number);
      const std::function<double(const TreeNode&)> mean = [&](const TreeNode& node) {
        if (node.is_leaf()) return ensemble.value_of(node, k);
        if (known == ~std::uint64_t{0} || (node.feature < 64 && (known >> node.feature & 1U) != 0))
          return mean(tree[node.child(ensemble.schema, row[node.feature])]);
        const TreeNode &left = tree[node.left], &right = tree[node.left + 1];
        return (left.weight() * mean(left) + right.weight() * mean(right)) / node.weight();
      };
      if (k >= 0 && k < ensemble.values_each()) sum += mean(tree[0]);
    }
    return ensemble.bases[output] + sum / ensemble.divisor();
  }

  void expect_shapleys_sums(const TreeEnsemble& ensemble, std::size_t rows) {
    const std::size_t width = ensemble.schema.features.size();
    const Batch batch = random_rows(rows, width);
    const std::vector<double> found = Shapley(device, ensemble, 0).explain(batch);
    std::vector<double> factorial{1};
    while (factorial.size() <= width)
      factorial.push_back(factorial.back() * static_cast<double>(factorial.size()));
    const double* next = found.data();
    for (std::size_t row = 0; row < rows; ++row) {
      for (int output = ensemble.loss == TreeEnsemble::Loss::logistic ? 1 : 0;
           output < ensemble.outputs(); ++output) {
        std::vector<double> worth(std::size_t{1} << width);
        for (std::size_t known = 0; known < worth.size(); ++known)
          worth[known] = expected(ensemble, output, &batch.values[row * width], known);
        for (std::size_t feature = 0; feature < width; ++feature) {
          double value = 0;
          for (std::size_t others = 0; others < worth.size(); ++others) {
            const int size = std::popcount(others);
            if ((others >> feature & 1U) == 0)
              value += factorial[size] * factorial[width - 1 - size] / factorial[width] *
                       (worth[others | 1U << feature] - worth[others]);
          }
          ASSERT_NEAR(*next++, value, 1e-13) << "row " << row << ", feature " << feature;
        }
        ASSERT_NEAR(*next++, worth[0], 1e-13);
      }
    }
    EXPECT_EQ(next, found.data() + found.size());
  }

 private:
  std::mt19937_64 random_{7};
};

TEST_P(ShapValues, AreShapleysSumsOverAllCoalitions) {
  using enum TreeEnsemble::Loss;
  expect_shapleys_sums(random_ensemble(squared, 0, 3, 1, 1), 5);
  expect_shapleys_sums(random_ensemble(logistic, 2, 4, 6, 0.8), 70);
  expect_shapleys_sums(random_ensemble(softmax, 3, 6, 5, 0.9), 9);
  expect_shapleys_sums(random_ensemble(none, 3, 5, 7, 0.6), 9);
  expect_shapleys_sums(random_ensemble(none, 0, 11, 40, 0.1), 2);
}

TEST_P(ShapValues, AddUpToThePredictionOfVeryDeepTrees) {
  constexpr std::size_t width = 300, rows = 33;
  const TreeEnsemble ensemble = random_ensemble(TreeEnsemble::Loss::squared, 0, width, 600, 0);
  const Batch batch = random_rows(rows, width);
  const std::vector<double> found = Shapley(device, ensemble, 0).explain(batch);
  for (std::size_t row = 0; row < rows; ++row) {
    const double* own = &found[row * (width + 1)];
    EXPECT_NEAR(std::accumulate(own, own + width + 1, 0.0),
                expected(ensemble, 0, &batch.values[row * width], ~std::uint64_t{0}), 1e-11);
  }
}

TEST_P(ShapValues, HaveTheBitsOfThePlainProcessorInAnyBatch) {
  constexpr std::size_t width = 14, rows = 333, part = 45;
  const TreeEnsemble ensemble = random_ensemble(TreeEnsemble::Loss::none, 3, width, 13, 0.7);
  Batch batch = random_rows(rows, width);
  std::vector<double> plain = Shapley({1, kernels::Isa::baseline}, ensemble, 0).explain(batch);
  device.threads = 3;
  Shapley shapley(device, ensemble, 0);
  EXPECT_TRUE(shapley.explain(batch) == plain);
  batch.rows = part;
  plain.resize(plain.size() / rows * part);
  EXPECT_TRUE(shapley.explain(batch) == plain);
}

TEST_P(ShapValues, OfLeavesAloneAreZero) {
  const TreeEnsemble ensemble = random_ensemble(TreeEnsemble::Loss::squared, 0, 2, 0, 0);
  expect_shapleys_sums(ensemble, 3);
}

TESSERA_ON_EACH_DEVICE(ShapValues);

}  // namespace
}  // namespace tessera::test
