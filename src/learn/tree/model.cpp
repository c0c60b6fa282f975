#include "learn/tree/model.hpp"

#include <fmt/core.h>

#include <utility>

#include "bounds/trees.hpp"
#include "core/files.hpp"
#include "core/text.hpp"

#include "formats/trees/import.hpp"
#include "learn/class_names.hpp"
#include "learn/metrics.hpp"
#include "learn/tree/files.hpp"
#include "learn/tree/flat_trees.hpp"

namespace tessera::tree {

namespace {

// The name of the loss that the learning curve shows.
const char* curve_name(Loss loss) {
  switch (loss) {
    case Loss::squared: return "mean squared error";
    case Loss::quantile: return "pinball loss";
    case Loss::poisson: return "Poisson deviance";
    default: return "cross-entropy";
  }
}

class TreeModel : public Model {
 public:
  TreeModel(std::shared_ptr<const TrainedTrees> trees, std::string name,
            const kernels::Device& device)
      : owner_(std::move(trees)), own_(*owner_), name_(std::move(name)), device_(device) {}

  [[nodiscard]] const datasets::Schema& schema() const override { return own_.schema; }
  [[nodiscard]] const datasets::Target& target() const override { return own_.target; }
  [[nodiscard]] const TreeEnsemble* trees() const override { return &own_; }
  [[nodiscard]] ScoreKind score_kind() const override {
    return !target().is_regression() ? ScoreKind::probability
           : own_.is_single_tree     ? ScoreKind::support
                                     : ScoreKind::output;
  }
  [[nodiscard]] LossOf own_loss() const override { return own_.own_loss(); }
  [[nodiscard]] double cpu_seconds_per_row() const override {
    return own_.is_single_tree
               ? 0
               : 1e-9 * static_cast<double>(own_.trees.size()) * depth_of(own_.nodes());
  }

  [[nodiscard]] datasets::Table::Values takes() const override {
    using enum datasets::Table::Values;
    return FlatTrees::reads_gpu_rows(device_, own_) ? on_gpu : borrowed;
  }
  BatchPredictions infer(const datasets::Batch& batch, bool with_scores) override {
    if (own_.is_single_tree) return predict_by_leaves(batch, with_scores);
    if (!flat_trees_) flat_trees_ = std::make_unique<FlatTrees>(device_, own_);
    const std::size_t width = own_.bases.size();
    BatchPredictions predictions{std::vector<double>(batch.rows),
                                 std::vector<double>(with_scores ? batch.rows * width : 0)};
    flat_trees_->predict(batch, [&](std::size_t first, std::span<double> sums) {
      finish_predictions(own_, device_.isa, sums, &predictions.values[first], with_scores);
      if (with_scores) std::ranges::copy(sums, &predictions.scores[first * width]);
    });
    return predictions;
  }

  std::vector<std::string> notices(Cluster& /*cluster*/, const datasets::Table& table) override {
    const auto found = new_categories(schema(), table);
    if (found.empty()) return {};
    return {
        fmt::format("{}: categories that training never saw go with the rare ones, or else to each "
                    "split's larger side: {}",
                    table.path(), some_of(found))};
  }

  [[nodiscard]] std::shared_ptr<const Enclosure> enclosure(
      const Domain& columns, const std::vector<int>& places) const override {
    return enclose(own_, columns, places);
  }

  [[nodiscard]] Report explain(const Question& question) const override {
    return own_.is_single_tree ? explain_tree(own_, question) : explain_ensemble(own_, question);
  }

  [[nodiscard]] std::optional<Chart> learning_curve() const override {
    if (!own_.pruning.empty()) return pruning_curve();
    if (own_.history.epochs.empty()) return std::nullopt;
    return Chart{name_, "rounds",
                 own_.history.with_monitored(
                     {own_.history.loss_panel(curve_name(own_.loss)), own_.history.score_panel()})};
  }

  [[nodiscard]] std::optional<Diagram> diagram(int depth) const override {
    if (!own_.is_forest() && !own_.history.epochs.empty()) return std::nullopt;
    Diagram diagram = diagram_of(own_, depth);
    diagram.title =
        own_.is_single_tree
            ? fmt::format("{}: {}, {} deep", name_,
                          counted(leaves_of(own_.nodes()), "leaf", "leaves"),
                          depth_of(own_.nodes()))
            : fmt::format("{}: the first of {}", name_, counted(own_.trees.size(), "tree"));
    return diagram;
  }

 private:
  // A single tree predicts on the CPU, which is quicker than reading the rows.
  [[nodiscard]] BatchPredictions predict_by_leaves(const datasets::Batch& batch,
                                                   bool with_scores) const {
    BatchPredictions predictions;
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const TreeNode& leaf =
          own_.nodes()[own_.walk(own_.nodes(), batch, row, [](int /*number*/) {})];
      predictions.values.push_back(leaf.value);
      if (!with_scores) continue;
      const double all = leaf.weight();
      for (const double weight : leaf.weights)
        predictions.scores.push_back(target().is_regression() ? static_cast<double>(leaf.rows)
                                                              : weight / all);
    }
    return predictions;
  }

  [[nodiscard]] Chart pruning_curve() const {
    Chart::Series all{"rows kept out", {}}, kept{"the tree that was kept", {}};
    for (const PruningStep& step : own_.pruning) {
      all.points.push_back(
          {static_cast<double>(step.leaves), axis_value(metric_of(target()), step.score)});
      if (step.leaves == leaves_of(own_.nodes())) kept.points.push_back(all.points.back());
    }
    return {name_ + ": pruning", "leaves", {{axis_label(metric_of(target())), {all, kept}}}};
  }

  std::shared_ptr<const TrainedTrees> owner_;
  const TrainedTrees& own_;
  std::string name_;
  const kernels::Device& device_;
  std::unique_ptr<FlatTrees> flat_trees_;
};

// Another library's trees.
class ImportedModel final : public TreeModel {
 public:
  ImportedModel(const std::shared_ptr<TrainedTrees>& trees, ImportedTrees file,
                const std::string& name, const kernels::Device& device)
      : TreeModel(trees, name, device),
        trees_(*trees),
        file_name_(name),
        names_classes_(file.names_classes),
        absent_cell_(file.absent_cell),
        remarks_(std::move(file.notices)) {
    static_cast<TreeEnsemble&>(trees_) = std::move(file.ensemble);
  }

  [[nodiscard]] std::vector<std::string> remarks() const override { return remarks_; }
  [[nodiscard]] double absent_cell() const override { return absent_cell_; }

  BatchPredictions infer(const datasets::Batch& batch, bool with_scores) override {
    if (!batch.is_sparse() || absent_cell_ == 0) return TreeModel::infer(batch, with_scores);
    BatchPredictions all;
    const std::size_t most = (1 << 20) / batch.width + 1;
    for (std::size_t first = 0; first < batch.rows; first += most) {
      const BatchPredictions own =
          TreeModel::infer(filled(batch, first, std::min(most, batch.rows - first)), with_scores);
      all.values.insert(all.values.end(), own.values.begin(), own.values.end());
      all.scores.insert(all.scores.end(), own.scores.begin(), own.scores.end());
    }
    return all;
  }

  [[nodiscard]] Report explain(const Question& question) const override {
    if (question.batch == nullptr) return TreeModel::explain(question);
    const datasets::Batch row = filled(*question.batch, question.row, 1);
    return TreeModel::explain({question.class_number, question.most, &row, 0});
  }
  std::vector<std::string> name_classes(const datasets::Readers& readers,
                                        const datasets::Table& table) override {
    return names_classes_ ? std::vector<std::string>()
                          : name_classes_from(readers, table, file_name_, trees_.target);
  }
  std::vector<std::string> notices(Cluster& /*cluster*/, const datasets::Table& table) override {
    const auto found = new_categories(schema(), table);
    if (found.empty()) return {};
    return {fmt::format("{}: categories that training never saw count as none of those it did: {}",
                        table.path(), some_of(found))};
  }

 private:
  [[nodiscard]] datasets::Batch filled(const datasets::Batch& batch, std::size_t first,
                                       std::size_t rows) const {
    datasets::Batch dense{0, rows, batch.width, std::vector(rows * batch.width, absent_cell_)};
    for (std::size_t row = 0; row < rows; ++row)
      batch.visit(first + row, [&](std::size_t column, double cell) {
        dense.values[row * batch.width + column] = cell;
      });
    return dense;
  }

  TrainedTrees& trees_;
  std::string file_name_;
  bool names_classes_;
  double absent_cell_;
  std::vector<std::string> remarks_;
};

}  // namespace

std::unique_ptr<Model> make_model(std::shared_ptr<const TrainedTrees> trees, std::string name,
                                  const kernels::Device& device) {
  return std::make_unique<TreeModel>(std::move(trees), std::move(name), device);
}

std::unique_ptr<Model> import_model(const std::filesystem::path& path,
                                    const kernels::Device& device) {
  return std::make_unique<ImportedModel>(std::make_shared<TrainedTrees>(), import_trees(path),
                                         file_name_of(path), device);
}

std::unique_ptr<Model> load_model(const std::filesystem::path& path,
                                  const kernels::Device& device) {
  return make_model(std::make_shared<TrainedTrees>(read_model(path)), file_name_of(path), device);
}

}  // namespace tessera::tree
