#include "tree/model.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "tree/files.hpp"

namespace tessera::tree {
namespace {

class TreeModel final : public Model {
 public:
  TreeModel(Tree tree, std::string name) : tree_(std::move(tree)), name_(std::move(name)) {}

  [[nodiscard]] const datasets::Schema& schema() const override { return tree_.schema; }
  [[nodiscard]] const datasets::Target& target() const override { return tree_.target; }
  [[nodiscard]] std::string score_name() const override {
    return tree_.target.is_regression() ? "support" : "probability";
  }
  [[nodiscard]] double cpu_seconds_per_row() const override { return 0; }

  Answers predict(const datasets::Batch& batch, bool with_scores) override {
    Answers answers;
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const Node& leaf = tree_.nodes[tree_.walk(batch, row, [](int /*number*/) {})];
      answers.values.push_back(leaf.value);
      if (!with_scores) continue;
      const double all = leaf.weight();
      for (const double weight : leaf.weights)
        answers.scores.push_back(tree_.target.is_regression() ? static_cast<double>(leaf.rows)
                                                              : weight / all);
    }
    return answers;
  }

  std::vector<std::string> notices(Cluster& /*cluster*/, const datasets::Table& table) override {
    return category_notices(schema(), table);
  }

  [[nodiscard]] std::shared_ptr<const Enclosure> enclosure(const Domain& columns) const override {
    return enclose(tree_, columns);
  }

  [[nodiscard]] std::optional<PortableTrees> portable_trees() const override {
    return tree::portable(as_forest(tree_));
  }

  [[nodiscard]] Report explain(const Question& question) const override {
    return tree::explain(tree_, question);
  }

  [[nodiscard]] std::optional<Chart> learning_curve() const override {
    if (tree_.pruning.empty()) return std::nullopt;
    const bool is_share = !tree_.target.is_regression();
    Chart::Series all{"rows kept out", {}};
    Chart::Series kept{"the tree that was kept", {}};
    for (const PruningStep& step : tree_.pruning) {
      all.points.push_back({static_cast<double>(step.leaves), step.score * (is_share ? 100 : 1)});
      if (step.leaves == tree_.leaves()) kept.points.push_back(all.points.back());
    }
    return Chart{name_ + ": pruning",
                 "leaves",
                 {{is_share ? "accuracy, %" : "root mean square error", {all, kept}}}};
  }

  [[nodiscard]] std::optional<Diagram> diagram(int depth) const override {
    Diagram diagram = diagram_of(tree_, depth);
    diagram.title = fmt::format("{}: {}, {} deep", name_, counted(tree_.leaves(), "leaf", "leaves"),
                                depth_of(tree_.nodes));
    return diagram;
  }

 private:
  Tree tree_;
  std::string name_;
};

}  // namespace

std::vector<std::string> category_notices(const datasets::Schema& schema,
                                          const datasets::Table& table) {
  const auto found = new_categories(schema, table);
  if (found.empty()) return {};
  return {
      fmt::format("{}: categories that training never saw go with the rare ones, or else to each "
                  "split's larger side: {}",
                  table.path(), some_of(found))};
}

std::unique_ptr<Model> make_model(Tree tree, std::string name) {
  return std::make_unique<TreeModel>(std::move(tree), std::move(name));
}

std::unique_ptr<Model> load_model(const std::filesystem::path& path,
                                  const kernels::Device& /*device*/) {
  return make_model(read_tree(path), path.filename());
}

}  // namespace tessera::tree
