// A grown tree in the user's values.
#pragma once

#include "core/digest.hpp"
#include "datasets/target.hpp"
#include "store/file.hpp"

namespace tessera::tree {

inline constexpr store::Format model_format{"decision tree", 1};

struct Node {
  int feature = -1;  // none at a leaf
  int left = 0;      // the right child is the next node
  // A number goes left if it is at most the threshold. A category that is listed goes to one side,
  // and any other to the other.
  double threshold = 0;
  std::vector<double> listed = {};
  bool listed_left = false;
  bool missing_left = false;
  double gain = 0;

  std::uint64_t rows = 0;
  double value = 0;                  // the heaviest class's number, or the mean
  std::vector<double> weights = {};  // of each class; in regression, of all rows

  [[nodiscard]] bool is_leaf() const { return feature < 0; }
  [[nodiscard]] double weight() const;
  [[nodiscard]] int child(const datasets::Schema& schema, double cell) const;
};

// The size of a smaller tree, and its score on the rows kept out for pruning.
struct PruningStep {
  std::size_t leaves;
  double score;
};

struct Tree {
  datasets::Schema schema;
  datasets::Target target;
  std::vector<Node> nodes;        // level by level
  std::vector<bool> had_missing;  // for each column
  std::vector<PruningStep> pruning;

  [[nodiscard]] int child(int number, double cell) const {
    return nodes[number].child(schema, cell);
  }
  // Calls `visit(number)` for each node from the root to the row's leaf, which it returns.
  template <class Visit>
  int walk(const datasets::Batch& batch, std::size_t row, const Visit& visit) const {
    for (int number = 0;; number = child(number, batch.cell(row, nodes[number].feature))) {
      visit(number);
      if (nodes[number].is_leaf()) return number;
    }
  }

  [[nodiscard]] std::size_t leaves() const { return (nodes.size() + 1) / 2; }

  // Columns' names have no part in it.
  [[nodiscard]] std::string digest() const;
};

int depth_of(const std::vector<Node>& nodes);
void add_to_digest(const std::vector<Node>& nodes, const datasets::Schema& schema, Digest& digest);

// Without what lies below the nodes that are not `split`.
std::vector<Node> cut_back(const std::vector<Node>& nodes, const std::vector<bool>& split,
                           int root = 0);

// As files and digests have a node.
inline constexpr std::size_t node_columns = 9;
std::array<double, node_columns> row_of(const Node& node);

}  // namespace tessera::tree
