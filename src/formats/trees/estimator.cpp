// A fitted estimator as the Python package describes it (`_imported.py`): XGBoost's or LightGBM's
// own model, or else scikit-learn's arrays, together with the estimator's classes.
#include "formats/trees/assemble.hpp"

namespace tessera::importer {
namespace {

struct EstimatorTree {
  void fields(Archive& a) {
    a("output", output)("left", lefts)("right", rights)("column", columns)("threshold", thresholds);
    a("missing_left", missing_left)("gain", gains)("rows", rows)("value", values);
    a("weights", weights).optional("listed", listed).optional("listed_left", listed_left);
  }

  [[nodiscard]] LinkedNode node(std::int64_t at, bool takes_floats) const {
    if (lefts.at(at) < 0)
      return {{.rows = rows.at(at), .value = values.at(at), .weights = weights.at(at)}};
    TreeNode made{.feature = columns.at(at),
                  .threshold = thresholds.at(at),
                  .missing_left = missing_left.at(at),
                  .gain = gains.at(at)};
    if (const auto near = static_cast<float>(made.threshold); takes_floats)
      made.threshold =
          near > made.threshold ? threshold_below_float(near) : threshold_of_float(near);
    if (!listed.empty()) {
      made.listed = listed.at(at);
      made.listed_left = listed_left.at(at);
    }
    return {made, lefts[at], rights.at(at)};
  }

  int output = 0;
  std::vector<int> lefts, rights, columns;
  std::vector<double> thresholds, gains, values;
  std::vector<bool> missing_left, listed_left;
  std::vector<std::uint64_t> rows;
  std::vector<std::vector<double>> weights, listed;
};

struct EstimatorFile {
  void fields(Archive& a) {
    a("classes", classes)("has_task", has_task)
        .optional("xgboost", xgboost)
        .optional("lightgbm", lightgbm);
    if (!a.has("trees")) return;
    a("names", names)("categories", categories)("bases", bases)("trees", trees);
    a.word("loss", loss, std::array{"none", "squared", "logistic", "softmax"});
    a("single", is_single)("floats", takes_floats);
  }

  std::vector<Spelling> classes;
  Document xgboost;
  std::string lightgbm;
  std::vector<std::string> names;
  std::vector<std::optional<std::vector<Spelling>>> categories;  // for each column
  std::vector<double> bases;
  std::vector<EstimatorTree> trees;
  TreeEnsemble::Loss loss = TreeEnsemble::Loss::none;
  bool has_task = false;  // A Booster has none but its objective.
  bool is_single = false, takes_floats = false;
};

ImportedTrees read_scikit_learn(const EstimatorFile& file) {
  ImportedTrees model;
  model.library = "scikit-learn";
  TreeEnsemble& ensemble = model.ensemble;
  ensemble.schema = columns_named(file.names, file.categories.size());
  for (std::size_t i = 0; i < file.categories.size(); ++i) {
    if (const auto& own = file.categories[i])
      name_categories(ensemble.schema.features[i], texts_of(*own));
  }
  set_classes(model, file.classes.size(), texts_of(file.classes));
  ensemble.loss = file.loss;
  ensemble.bases = file.bases;
  ensemble.is_single_tree = file.is_single;
  std::vector<int> outputs;
  for (const EstimatorTree& tree : file.trees) {
    outputs.push_back(tree.output);
    ensemble.trees.push_back(linked_tree(0, tree.lefts.size(), [&](std::int64_t node) {
      return tree.node(node, file.takes_floats);
    }));
  }
  complete(ensemble, outputs);
  return model;
}

}  // namespace

ImportedTrees read_estimator(const Document& document) {
  const auto file = document.as<EstimatorFile>();
  if (file.xgboost.is_null() && file.lightgbm.empty()) return read_scikit_learn(file);
  ImportedTrees model =
      file.lightgbm.empty() ? read_xgboost(file.xgboost) : read_lightgbm(file.lightgbm);
  if (file.has_task) require_task(model.ensemble.loss, !file.classes.empty());
  if (!model.ensemble.target.is_regression())
    set_classes(model, model.ensemble.outputs(), texts_of(file.classes));
  return model;
}

}  // namespace tessera::importer
