// What the readers of other libraries' trees share. All of these throw InputError.
#pragma once

#include <functional>

#include "formats/trees/import.hpp"

namespace tessera::importer {

// A node whose children go by the file's numbers.
struct LinkedNode {
  TreeNode node;
  std::int64_t left = -1, right = -1;
};

// Lays out the tree below `root`, of which the file has `count` nodes.
Tree linked_tree(std::int64_t root, std::size_t count,
                 const std::function<LinkedNode(std::int64_t)>& node_of);

// The threshold on doubles for a library that rounds each cell to a float, and then asks whether
// that is at most `limit`.
double threshold_of_float(float limit);
double threshold_below_float(float limit);

// Without names, the columns are x1, x2, ...
datasets::Schema columns_named(const std::vector<std::string>& names, std::size_t count);
void name_categories(datasets::Column& column, std::vector<std::string> categories);
// No classes make it a regression.
void set_classes(ImportedTrees& model, std::size_t count, std::vector<std::string> names = {});

// Deals the trees out round by round, where `outputs` has each one's class, and checks them. It
// then chooses the grain and gives the inner nodes their values.
void complete(TreeEnsemble& ensemble, const std::vector<int>& outputs = {});

InputError unrepresentable(const std::string& what);
// An estimator predicts classes or numbers, whatever its objective.
void require_task(TreeEnsemble::Loss loss, bool is_classifier);

ImportedTrees read_xgboost(const Document& file);
ImportedTrees read_lightgbm(const std::string& text);
ImportedTrees read_estimator(const Document& file);
// JSON as XGBoost and Python write it, with NaN and Infinity among its numbers.
Document parse_loose_json(const std::string& text);

// A category or a class, which a file may give as a text, a number or a truth value.
struct Spelling {
  void fields(Archive& a);
  std::string text;
};
std::vector<std::string> texts_of(const std::vector<Spelling>& spellings);

}  // namespace tessera::importer
