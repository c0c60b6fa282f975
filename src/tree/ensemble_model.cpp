#include <fmt/core.h>

#include <utility>

#include "core/text.hpp"
#include "kernels/device/tasks.hpp"
#include "kernels/interval/elementary.hpp"
#include "tree/files.hpp"
#include "tree/model.hpp"

namespace tessera::tree {
namespace {

constexpr std::size_t cells_at_a_time = 1 << 22;

// The trees on a device. Of many columns, they see only those that they use.
class Walker {
 public:
  Walker(const kernels::Device& device, PortableTrees trees)
      : device_(device),
        places_(trees.schema.features.size(), -1),
        roots_(device, trees.roots),
        listed_(device, trees.listed),
        values_(device, trees.values),
        values_each_(trees.values_each),
        outputs_(static_cast<int>(trees.bases.size())) {
    for (const kernel::Fork& fork : trees.forks) places_[fork.column] = 0;
    const bool takes_all = 4 * std::ranges::count(places_, 0) > std::ssize(places_);
    for (int& place : places_) place = takes_all || place == 0 ? width_++ : -1;
    for (kernel::Fork& fork : trees.forks) fork.column = places_[fork.column];
    forks_ = {device, trees.forks};
  }

  // For each row and output.
  std::vector<double> sums_of(const datasets::Batch& batch) {
    const View<double> sums = room_in(sums_, device_, batch.rows * outputs_);
    device_.zero(sums);
    for (std::size_t first = 0; first < batch.rows;) {
      const auto rows =
          static_cast<int>(std::min(cells_at_a_time / width_ + 1, batch.rows - first));
      run_tasks(
          device_, kernels::Teams::for_tasks(device_, kernel::Walk::block),
          (rows - 1) / kernel::Walk::block + 1,
          kernel::Walk{roots_.data(), static_cast<int>(roots_.size()), forks_.data(),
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
  kernels::Buffer<kernel::Fork> forks_;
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

class EnsembleModel final : public Model {
 public:
  EnsembleModel(std::shared_ptr<const Ensemble> ensemble, std::string name,
                const kernels::Device& device)
      : owner_(std::move(ensemble)), own_(*owner_), name_(std::move(name)), device_(device) {}

  [[nodiscard]] const datasets::Schema& schema() const override { return own_.schema; }
  [[nodiscard]] const datasets::Target& target() const override { return own_.target; }
  [[nodiscard]] std::string score_name() const override {
    return own_.target.is_regression() ? "output" : "probability";
  }
  [[nodiscard]] double cpu_seconds_per_row() const override {
    return 1e-9 * static_cast<double>(own_.trees.size()) * depth_of(own_.trees[0]);
  }

  Answers predict(const datasets::Batch& batch, bool with_scores) override {
    if (!walker_) walker_ = std::make_unique<Walker>(device_, tree::portable(own_));
    Answers answers{{}, walker_->sums_of(batch)};
    const std::size_t width = own_.bases.size();
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const std::span outputs(&answers.scores[row * width], width);
      for (std::size_t k = 0; k < width; ++k)
        outputs[k] = own_.bases[k] + outputs[k] / own_.divisor();
      answers.values.push_back(
          own_.target.is_regression()
              ? outputs[0]
              : static_cast<double>(std::ranges::max_element(outputs) - outputs.begin()));
      if (with_scores && own_.has_softmax()) apply_softmax(outputs);
    }
    if (!with_scores) answers.scores.clear();
    return answers;
  }

  std::vector<std::string> notices(Cluster& /*cluster*/, const datasets::Table& table) override {
    return category_notices(schema(), table);
  }

  [[nodiscard]] std::shared_ptr<const Enclosure> enclosure(const Domain& columns) const override {
    return enclose(own_, columns);
  }
  [[nodiscard]] std::optional<PortableTrees> portable_trees() const override {
    return tree::portable(own_);
  }
  [[nodiscard]] Report explain(const Question& question) const override {
    return tree::explain(own_, question);
  }

  [[nodiscard]] std::optional<Chart> learning_curve() const override {
    if (own_.history.empty()) return std::nullopt;
    const bool is_share = !own_.target.is_regression();
    Chart chart{name_,
                "rounds",
                {{is_share ? "cross-entropy" : "mean squared error", {}},
                 {is_share ? "accuracy, %" : "root mean square error", {}}}};
    for (std::size_t i = 0; i < own_.history[0].size(); ++i) {
      Chart::Series& series = chart.panels[i % 2].series.emplace_back();
      series.name = i < 2 ? "training" : "validation";
      for (const std::vector<double>& round : own_.history)
        series.points.push_back({static_cast<double>(series.points.size() + 1),
                                 round.at(i) * (is_share && i % 2 == 1 ? 100 : 1)});
    }
    return chart;
  }

  [[nodiscard]] std::optional<Diagram> diagram(int depth) const override {
    if (!own_.is_forest()) return std::nullopt;
    Diagram diagram =
        diagram_of({own_.schema, own_.target, own_.trees[0], own_.had_missing, {}}, depth);
    diagram.title = fmt::format("{}: the first of {}", name_, counted(own_.trees.size(), "tree"));
    return diagram;
  }

 private:
  std::shared_ptr<const Ensemble> owner_;
  const Ensemble& own_;
  std::string name_;
  const kernels::Device& device_;
  std::unique_ptr<Walker> walker_;
};

}  // namespace

std::unique_ptr<Model> make_model(std::shared_ptr<const Ensemble> ensemble, std::string name,
                                  const kernels::Device& device) {
  return std::make_unique<EnsembleModel>(std::move(ensemble), std::move(name), device);
}

std::unique_ptr<Model> load_ensemble(const std::filesystem::path& path,
                                     const kernels::Device& device) {
  return make_model(std::make_shared<Ensemble>(read_ensemble(path)), path.filename(), device);
}

}  // namespace tessera::tree
