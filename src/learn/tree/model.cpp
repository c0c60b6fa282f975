#include "learn/tree/model.hpp"

#include <fmt/core.h>

#include <utility>

#include "bounds/trees.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "kernels/device/tasks.hpp"
#include "kernels/interval/elementary.hpp"
#include "kernels/tree/walk_rule.hpp"
#include "learn/metrics.hpp"
#include "learn/tree/files.hpp"

namespace tessera::tree {

namespace kernel = kernels::tree;

namespace {

constexpr std::size_t cells_at_a_time = 1 << 22;

// The trees as flat arrays on a CPU or a GPU. Of many columns, they see only those that they use.
class FlatTrees {
 public:
  FlatTrees(const kernels::Device& device, const TreeEnsemble& ensemble)
      : device_(device),
        places_(ensemble.schema.features.size(), -1),
        values_each_(ensemble.values_each()),
        outputs_(ensemble.outputs()) {
    std::vector<kernel::Root> roots;
    std::vector<kernel::FlatNode> nodes;
    std::vector<double> listed, values;
    for (const Tree& tree : ensemble.trees) {
      if (std::max(nodes.size(), values.size()) + tree.size() * values_each_ > INT32_MAX)
        throw InputError(
            "the trees have more than 2^31 nodes or values; lower --trees or --max-depth");
      const auto root = static_cast<int>(nodes.size());
      roots.push_back({root, depth_of(tree), ensemble.first_output(roots.size())});
      for (const TreeNode& node : tree) {
        if (node.is_leaf()) {  // It leads to itself.
          nodes.push_back({HUGE_VAL, 0, static_cast<int>(nodes.size()),
                           static_cast<int>(values.size()), 0, false, true});
          ensemble.append_values(node, values);
          continue;
        }
        nodes.push_back({node.threshold_in(ensemble.schema), node.feature, root + node.left,
                         static_cast<int>(listed.size()),
                         static_cast<std::int16_t>(node.listed.size()), node.listed_left,
                         node.missing_left});
        listed.insert(listed.end(), node.listed.begin(), node.listed.end());
      }
    }
    for (const kernel::FlatNode& node : nodes) places_[node.column] = 0;
    const bool takes_all = 4 * std::ranges::count(places_, 0) > std::ssize(places_);
    for (int& place : places_) place = takes_all || place == 0 ? width_++ : -1;
    for (kernel::FlatNode& node : nodes) node.column = places_[node.column];
    roots_ = {device, roots};
    flat_nodes_ = {device, nodes};
    listed_ = {device, listed};
    values_ = {device, values};
  }

  // Returns, for each row and output, the sum of the leaves that the row reaches.
  std::vector<double> sums_of(const datasets::Batch& batch) {
    const View<double> sums = room_in(sums_, device_, batch.rows * outputs_);
    device_.zero(sums);
    for (std::size_t first = 0; first < batch.rows;) {
      const auto rows =
          static_cast<int>(std::min(cells_at_a_time / width_ + 1, batch.rows - first));
      run_tasks(
          device_, kernels::Teams::for_tasks(device_, kernel::Walk::block),
          (rows - 1) / kernel::Walk::block + 1,
          kernel::Walk{roots_.data(), static_cast<int>(roots_.size()), flat_nodes_.data(),
                       listed_.data(), values_.data(), values_each_, outputs_,
                       cells_of(batch, first, rows), rows, width_, sums.data + first * outputs_});
      first += rows;
    }
    return device_.download(sums);
  }

 private:
  const double* cells_of(const datasets::Batch& batch, std::size_t first, std::size_t rows) {
    const bool is_ready = !batch.is_sparse() && std::cmp_equal(width_, batch.width);
    if (!is_ready) gathered_.assign(rows * width_, 0);
    for (std::size_t row = 0; !is_ready && row < rows; ++row) {
      batch.visit(first + row, [&](std::size_t column, double cell) {
        if (places_[column] >= 0) gathered_[row * width_ + places_[column]] = cell;
      });
    }
    const View<const double> cells{is_ready ? &batch.values[first * width_] : gathered_.data(),
                                   rows * width_};
    if (!device_.gpu) return cells.data;
    device_.copy(room_in(cells_, device_, cells.size), cells);
    return cells_.data();
  }

  kernels::Device device_;
  std::vector<int> places_;
  kernels::Buffer<kernel::Root> roots_;
  kernels::Buffer<kernel::FlatNode> flat_nodes_;
  kernels::Buffer<double> listed_, values_, cells_, sums_;
  int values_each_, outputs_, width_ = 0;
  std::vector<double> gathered_;
};

void apply_softmax(std::span<double> outputs) {
  const double most = std::ranges::max(outputs);
  double total = 0;
  for (double& output : outputs)
    total += output = output == most ? 1 : std::max(kernels::exp_at(output - most).lo, 0.0);
  for (double& output : outputs) output /= total;
}

class TreeModel final : public Model {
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
  [[nodiscard]] double cpu_seconds_per_row() const override {
    return own_.is_single_tree
               ? 0
               : 1e-9 * static_cast<double>(own_.trees.size()) * depth_of(own_.nodes());
  }

  BatchPredictions predict(const datasets::Batch& batch, bool with_scores) override {
    if (own_.is_single_tree) return predict_by_leaves(batch, with_scores);
    if (!flat_trees_) flat_trees_ = std::make_unique<FlatTrees>(device_, own_);
    BatchPredictions predictions{{}, flat_trees_->sums_of(batch)};
    const std::size_t width = own_.bases.size();
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const std::span outputs(&predictions.scores[row * width], width);
      for (std::size_t k = 0; k < width; ++k)
        outputs[k] = own_.bases[k] + outputs[k] / own_.divisor();
      predictions.values.push_back(
          own_.target.is_regression()
              ? outputs[0]
              : static_cast<double>(std::ranges::max_element(outputs) - outputs.begin()));
      if (with_scores && own_.has_softmax()) apply_softmax(outputs);
    }
    if (!with_scores) predictions.scores.clear();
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

  [[nodiscard]] std::shared_ptr<const Enclosure> enclosure(const Domain& columns) const override {
    return enclose(own_, columns);
  }

  [[nodiscard]] Report explain(const Question& question) const override {
    return own_.is_single_tree ? explain_tree(own_, question) : explain_ensemble(own_, question);
  }

  [[nodiscard]] std::optional<Chart> learning_curve() const override {
    if (!own_.pruning.empty()) return pruning_curve();
    if (own_.history.epochs.empty()) return std::nullopt;
    return Chart{
        name_,
        "rounds",
        {own_.history.loss_panel(target().is_regression() ? "mean squared error" : "cross-entropy"),
         own_.history.score_panel()}};
  }

  [[nodiscard]] std::optional<Diagram> diagram(int depth) const override {
    if (!own_.is_forest()) return std::nullopt;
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

}  // namespace

std::unique_ptr<Model> make_model(std::shared_ptr<const TrainedTrees> trees, std::string name,
                                  const kernels::Device& device) {
  return std::make_unique<TreeModel>(std::move(trees), std::move(name), device);
}

std::unique_ptr<Model> load_model(const std::filesystem::path& path,
                                  const kernels::Device& device) {
  return make_model(std::make_shared<TrainedTrees>(read_model(path)), file_name_of(path), device);
}

}  // namespace tessera::tree
