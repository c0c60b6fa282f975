// Where bins outnumber a column's values, each device grows the tree of the plain reference.
#include <fmt/core.h>

#include <random>

#include "learn/tree/files.hpp"
#include "tests/reference/tree.hpp"
#include "tests/support/devices.hpp"
#include "tests/support/learning.hpp"

namespace tessera::test {
namespace {

using reference::TreeOptions;
using reference::TreeRow;

struct Recipe {
  int rows = 600, width = 5;
  int values = 40;  // of each column
  int classes = 2;  // none in regression
  double missing = 0, zeros = 0;
  bool weighted = false;
};

std::vector<TreeRow> rows_of(const Recipe& recipe) {
  std::mt19937 random(7);
  const auto chance = [&](double share) {
    return static_cast<double>(random() % 1000) < share * 1000;
  };
  std::vector<TreeRow> rows(recipe.rows);
  for (TreeRow& row : rows) {
    unsigned signal = random() % recipe.values;
    for (int column = 0; column < recipe.width; ++column) {
      const unsigned value = chance(recipe.zeros) ? 0 : random() % recipe.values;
      signal += column % 5 < 3 ? value * (column % 5 + 1) : 0;
      row.cells.push_back(chance(recipe.missing) ? datasets::missing : value);
    }
    row.label = recipe.classes > 0 ? signal / recipe.values % recipe.classes : signal / 4.0 - 9;
    if (recipe.weighted) row.weight = static_cast<double>(1 + random() % 64) / 16;
  }
  return rows;
}

class ExactTree : public OnEachDevice {
 protected:
  std::string write_csv(const std::vector<TreeRow>& rows) {
    std::string text;
    for (std::size_t i = 0; i < rows[0].cells.size(); ++i) text += fmt::format("x{},", i + 1);
    text += "w,y\n";
    for (const TreeRow& row : rows) {
      for (const double cell : row.cells) text += fmt::format("{},", cell);
      text += fmt::format("{},{}\n", row.weight, row.label);
    }
    return scratch.write("rows.csv", text);
  }

  std::string write_libsvm(const std::vector<TreeRow>& rows) {
    std::string text;
    for (const TreeRow& row : rows) {
      text += fmt::format("{}", row.label);
      for (std::size_t i = 0; i < row.cells.size(); ++i)
        text += row.cells[i] == 0 ? "" : fmt::format(" {}:{}", i + 1, row.cells[i]);
      text += "\n";
    }
    return scratch.write("rows.svm", text);
  }

  tree::TrainedTrees train(const std::string& path, const TreeOptions& options,
                           const std::string& flags) {
    const Words job =
        split(fmt::format(
                  "train tree {} -o tree.h5 --threads 2 --device {} --criterion {} --max-depth {} "
                  "--min-leaf {} --min-gain {} {}",
                  path, device.gpu ? "cuda" : "cpu", options.criterion, options.max_depth,
                  options.min_leaf, options.min_gain, flags),
              ' ');
    const Outcome outcome = run(
        scratch, Words{"env", "TESSERA_ISA=" + std::string(name_of(device.isa))} + tessera(0, job));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return tree::read_model(scratch / "tree.h5");
  }

  // Each node is known by the rows that reach it.
  static void expect_same(const tree::TrainedTrees& grown, const std::vector<TreeRow>& rows,
                          const TreeOptions& options) {
    std::vector<std::vector<int>> reached(grown.nodes().size());
    for (int row = 0; row < static_cast<int>(rows.size()); ++row)
      grown.walk(grown.nodes(), {0, 1, rows[row].cells.size(), rows[row].cells, {}, {}, {}, {}}, 0,
                 [&](int number) { reached[number].push_back(row); });
    const std::vector<reference::TreeNode> expected = grow_tree(rows, options);
    EXPECT_GT(expected.size(), 6);
    ASSERT_EQ(grown.nodes().size(), expected.size());
    for (const reference::TreeNode& node : expected) {
      const std::size_t number = std::ranges::find(reached, node.rows) - reached.begin();
      ASSERT_LT(number, reached.size()) << "a node of " << node.rows.size() << " rows is absent";
      const tessera::TreeNode& found = grown.nodes()[number];
      EXPECT_EQ(found.feature, node.feature);
      EXPECT_EQ(found.rows, node.rows.size());
      EXPECT_NEAR(found.gain, node.gain, 1e-5 * node.gain + 1e-12);
      std::map<double, double> weights;
      double weight = 0;
      double total = 0;
      for (const int row : node.rows) {
        weights[rows[row].label] += rows[row].weight;
        weight += rows[row].weight;
        total += rows[row].weight * rows[row].label;
      }
      if (grown.target.is_regression()) {
        EXPECT_NEAR(found.value, total / weight, 1e-5);
      }
      for (std::size_t k = 0; k < grown.target.classes.size(); ++k)
        EXPECT_EQ(found.weights[k], weights[std::stod(grown.target.classes[k])]);
    }
  }

  void expect_exact(const Recipe& recipe, const TreeOptions& options, std::string flags = "") {
    SCOPED_TRACE(options.criterion + flags);
    const std::vector<TreeRow> rows = rows_of(recipe);
    flags.insert(0, recipe.weighted ? "--weights w" : "--ignore w");
    expect_same(train(write_csv(rows), options, flags), rows, options);
  }

  Scratch scratch;
};

TEST_P(ExactTree, ByEachCriterion) {
  for (const char* criterion : {"gini", "entropy", "chi-square"}) {
    for (const int classes : {2, 7}) expect_exact({.classes = classes}, {criterion});
  }
  expect_exact({.classes = 0}, {"variance"});
}

TEST_P(ExactTree, WithAllBinsInUseAndNoLimitOnDepth) {
  expect_exact({.rows = 1500, .width = 3, .values = 255}, {.max_depth = 1000});
}

// Neither one feature's bins nor all features' fit in a GPU's shared memory.
TEST_P(ExactTree, WithManyClassesOrColumns) {
  expect_exact({.rows = 900, .width = 2, .values = 200, .classes = 300}, {.max_depth = 3},
               " --task classification");
  expect_exact({.rows = 300, .width = 1100, .values = 12, .classes = 3}, {.max_depth = 3});
}

TEST_P(ExactTree, LearnsWhereMissingCellsGo) {
  expect_exact({.classes = 3, .missing = 0.2}, {"entropy"});
  expect_exact({.classes = 0, .missing = 0.2}, {"variance"});
}

TEST_P(ExactTree, WithRowWeights) {
  for (const char* criterion : {"gini", "entropy", "chi-square"})
    expect_exact({.classes = 3, .missing = 0.1, .weighted = true}, {criterion});
  expect_exact({.classes = 0, .weighted = true}, {.criterion = "variance", .max_depth = 5});
}

TEST_P(ExactTree, WithClassWeights) {
  std::vector<TreeRow> rows = rows_of({.classes = 3});
  const std::string path = write_csv(rows);
  for (TreeRow& row : rows) row.weight = row.label == 0 ? 5 : row.label == 2 ? 0.5 : 1;
  expect_same(train(path, {}, "--ignore w --class-weights 0=5,2=0.5"), rows, {});
}

TEST_P(ExactTree, FindsTheBestSubsetOfCategories) {
  for (const int classes : {2, 0})
    expect_exact({.rows = 1500, .values = 7, .classes = classes, .missing = 0.1, .weighted = true},
                 {classes > 0 ? "gini" : "variance", {true, false, true}, 3},
                 " --categorical x1 --categorical x3 --category-penalty 0");
}

TEST_P(ExactTree, WithinEachLimit) {
  expect_exact({.classes = 3}, {.min_leaf = 17});
  expect_exact({.classes = 3}, {.min_gain = 0.0021});
  expect_exact({.classes = 3}, {.criterion = "chi-square", .min_gain = 7.1});
  expect_exact({.classes = 0}, {.criterion = "variance", .min_gain = 0.7});
  expect_exact({.classes = 3}, {.max_leaves = 23}, " --max-leaves 23");
  expect_exact({.classes = 0}, {"variance", {}, 50, 40}, " --max-leaves 40");
}

TEST_P(ExactTree, FromSparseRows) {
  for (const int classes : {3, 0}) {
    const std::vector<TreeRow> rows =
        rows_of({.width = 120, .values = 9, .classes = classes, .missing = 0.005, .zeros = 0.96});
    const TreeOptions options{.criterion = classes > 0 ? "gini" : "variance", .max_depth = 6};
    expect_same(train(write_libsvm(rows), options, "--first-index 1"), rows, options);
  }
}

TEST_P(ExactTree, WithRowsOnDiskAndLevelsInGroups) {
  expect_exact({.rows = 3000, .classes = 3}, {}, " --memory 96K");
  expect_exact({.rows = 3000, .classes = 3}, {.max_leaves = 60}, " --memory 96K --max-leaves 60");
}

TEST_P(ExactTree, FromStreamingHistogramsThatHoldEveryValue) {
  expect_exact({.classes = 3, .missing = 0.1}, {}, " --bins streaming");
  expect_exact({.classes = 0}, {.criterion = "variance", .max_depth = 6}, " --bins streaming");
  expect_exact({.rows = 1500, .values = 7, .weighted = true}, {"gini", {true}, 3},
               " --bins streaming --categorical x1");
}

TESSERA_ON_EACH_DEVICE(ExactTree);

}  // namespace
}  // namespace tessera::test
