#include "learn/shapley.hpp"

#include "core/error.hpp"
#include "kernels/device/tasks.hpp"
#include "learn/shapley_plan.hpp"

namespace tessera {

const TreeEnsemble& trees_to_explain(const Model& model) {
  const TreeEnsemble* trees = model.trees();
  if (trees == nullptr)
    throw InputError(
        "SHAP values are for a decision tree, a random forest or boosted trees, and this model is "
        "none of those");
  if (trees->cover == TreeEnsemble::Cover::unknown)
    throw InputError(
        "SHAP values need each node's share of the training rows, which an ONNX file does not "
        "record; give the model that it was exported from");
  return *trees;
}

std::size_t shap_outputs(const TreeEnsemble& ensemble) {
  return ensemble.outputs() - first_explained_output(ensemble);
}

double shap_seconds_per_row(const TreeEnsemble& ensemble) {
  double work = 0;
  for (const Tree& tree : ensemble.trees) {
    const auto features = std::min<std::size_t>(depth_of(tree), ensemble.schema.features.size());
    work += static_cast<double>(leaves_of(tree) * (features + 2));
  }
  return 1e-10 * work * ensemble.values_each();
}

Shapley::Shapley(const kernels::Device& device, const TreeEnsemble& ensemble, double absent_cell)
    : device_(device),
      absent_cell_(absent_cell),
      seconds_per_row_(shap_seconds_per_row(ensemble)),
      columns_(ensemble.schema.features.size(), kernels::shap::none) {
  ShapleyPlan plan(ensemble);
  unit_ = plan.unit;
  levels_ = plan.levels;
  features_ = std::move(plan.features);
  bases_ = std::move(plan.bases);
  for (int column = 0; column < std::ssize(features_); ++column)
    columns_[features_[column]] = column;
  splits_ = {device, plan.splits};
  points_ = {device, plan.points};
  passes_ = {device, plan.passes};
  categories_ = {device, plan.categories};
  values_ = {device, plan.values};
}

void Shapley::gather(const datasets::Batch& batch, std::size_t first, std::size_t rows,
                     double* cells) const {
  using kernels::shap::tile_rows;
  std::fill_n(cells, features_.size() * tile_rows, absent_cell_);
  for (std::size_t row = 0; row < rows; ++row) {
    batch.visit(first + row, [&](std::size_t feature, double cell) {
      if (const int column = columns_[feature]; column != kernels::shap::none)
        cells[static_cast<std::size_t>(column) * tile_rows + row] = cell;
    });
  }
}

// From `host_cells_` to `host_sums_`.
void Shapley::run(std::size_t tiles) {
  using namespace kernels::shap;
  if (passes_.size() == 0) return;
  const std::size_t frame_size = std::size_t{1} * levels_ * frame_values * tile_rows;
  const auto teams = kernels::Teams::for_tasks(device_, tile_rows, frame_size * sizeof(double));
  // A GPU needs many more tasks than a few rows give, so there a tile's passes are shared out.
  const std::size_t tasks_per_tile =
      device_.gpu ? std::min(std::size_t{8} * teams.count / tiles + 1, passes_.size()) : 1;
  View<double> cells = host_cells_.view().slice(0, tiles * features_.size() * tile_rows);
  const View<std::int64_t> wanted = host_sums_.view().slice(0, cells.size * bases_.size());
  const View<std::int64_t> sums = device_.gpu ? room_in(gpu_sums_, device_, wanted.size) : wanted;
  if (device_.gpu) {
    const View<double> sent = room_in(gpu_cells_, device_, cells.size);
    device_.copy(sent, cells);
    cells = sent;
  }
  device_.zero(sums);
  run_tasks(device_, teams, static_cast<long long>(tiles * tasks_per_tile),
            Explain{splits_.data(), points_.data(), categories_.data(), values_.data(),
                    passes_.data(), static_cast<int>(passes_.size()), static_cast<int>(tiles),
                    static_cast<int>(tasks_per_tile), static_cast<int>(features_.size()),
                    static_cast<int>(bases_.size()), levels_, cells.data, sums.data,
                    room_in(frames_, device_, teams.count * frame_size).data});
  if (device_.gpu) device_.copy(wanted, sums);
}

void Shapley::scatter(const std::int64_t* sums, std::size_t rows, double* values) const {
  for (std::size_t row = 0; row < rows; ++row) {
    std::size_t at = row;
    for (const double base : bases_) {
      for (const int feature : features_) {
        values[feature] = static_cast<double>(sums[at]) * unit_;
        at += kernels::shap::tile_rows;
      }
      values += columns_.size();
      *values++ = base;
    }
  }
}

std::vector<double> Shapley::explain(const datasets::Batch& batch,
                                     const std::function<void()>& poll) {
  constexpr std::size_t tile_rows = kernels::shap::tile_rows, cores_in_a_gpu = 100;
  constexpr double piece_seconds = 0.2, piece_bytes = 32 << 20;
  const std::size_t width = bases_.size() * (columns_.size() + 1);
  const std::size_t tile_cells = features_.size() * tile_rows,
                    tile_sums = tile_cells * bases_.size();
  const std::size_t cores = device_.gpu ? cores_in_a_gpu : device_.threads;
  const double tiles_that_fit =
      std::min(piece_seconds * static_cast<double>(cores) / (seconds_per_row_ * tile_rows),
               piece_bytes / static_cast<double>((tile_cells + tile_sums + 1) * sizeof(double)));
  const std::size_t piece =
      (static_cast<std::size_t>(tiles_that_fit) / device_.threads + 1) * device_.threads;

  std::vector<double> values(batch.rows * width);
  for (std::size_t first = 0; first < batch.rows; first += piece * tile_rows) {
    if (poll) poll();
    const std::size_t tiles = std::min(piece, (batch.rows - first + tile_rows - 1) / tile_rows);
    const auto for_each_tile = [&](const auto& work) {
      kernels::share_among_threads(device_.threads, static_cast<long long>(tiles),
                                   [&](int /*slot*/, std::size_t tile, std::size_t end) {
                                     for (; tile < end; ++tile) {
                                       const std::size_t row = first + tile * tile_rows;
                                       work(tile, row, std::min(tile_rows, batch.rows - row));
                                     }
                                   });
    };
    double* cells = room_in(host_cells_, {}, tiles * tile_cells).data;
    const std::int64_t* sums = room_in(host_sums_, {}, tiles * tile_sums).data;
    for_each_tile([&](std::size_t tile, std::size_t row, std::size_t rows) {
      gather(batch, row, rows, cells + tile * tile_cells);
    });
    run(tiles);
    for_each_tile([&](std::size_t tile, std::size_t row, std::size_t rows) {
      scatter(sums + tile * tile_sums, rows, &values[row * width]);
    });
  }
  return values;
}

}  // namespace tessera
