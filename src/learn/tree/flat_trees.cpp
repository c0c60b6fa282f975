#include "learn/tree/flat_trees.hpp"

#include <atomic>
#include <utility>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "kernels/device/tasks.hpp"
#include "learn/tree/binning.hpp"

namespace tessera::tree {

FlatTrees::FlatTrees(const kernels::Device& device, const TreeEnsemble& ensemble)
    : device_(device),
      places_(ensemble.schema.features.size(), -1),
      values_each_(ensemble.values_each()),
      outputs_(ensemble.outputs()),
      workers_(device.threads) {
  constexpr int max_even_depth = 10;
  std::vector<kernel::Root> roots;
  std::vector<kernel::NodeDetail> details;
  std::vector<double> listed, values;
  std::vector<unsigned> columns, lefts;
  const auto add = [&](double threshold, int column, std::size_t left) {
    host_thresholds_.push_back(threshold);
    columns.push_back(column);
    lefts.push_back(left);
  };
  for (const Tree& tree : ensemble.trees) {
    if (std::max(details.size(), values.size()) + tree.size() * values_each_ > INT32_MAX)
      throw InputError(
          "the trees have more than 2^31 nodes or values; lower --trees or --max-depth");
    const auto root = static_cast<int>(details.size());
    const std::size_t listed_before = listed.size();
    for (const TreeNode& node : tree) {
      if (node.is_leaf()) {  // It leads to itself.
        add(HUGE_VAL, 0, details.size());
        details.push_back({static_cast<int>(values.size()), 0, false, false});
        ensemble.append_values(node, values);
        continue;
      }
      add(node.threshold_in(ensemble.schema), node.feature, root + node.left);
      details.push_back({static_cast<int>(listed.size()),
                         static_cast<std::int16_t>(node.listed.size()), node.listed_left,
                         !node.missing_left});
      listed.insert(listed.end(), node.listed.begin(), node.listed.end());
    }
    const int depth = depth_of(tree);
    roots.push_back({root, depth, ensemble.first_output(roots.size()),
                     listed.size() > listed_before, depth > max_even_depth});
  }
  for (const unsigned column : columns) places_[column] = 0;
  const bool takes_all =
      reads_gpu_rows(device, ensemble) || 4 * std::ranges::count(places_, 0) > std::ssize(places_);
  for (int& place : places_) place = takes_all || place == 0 ? width_++ : -1;
  for (unsigned& column : columns) column = places_[column];
  columns_ = {device, columns};
  lefts_ = {device, lefts};
  roots_ = {device, roots};
  details_ = {device, details};
  listed_ = {device, listed};
  values_ = {device, values};
}

template <class T>
const T* FlatTrees::thresholds_as() {
  auto& kept = std::get<kernels::Buffer<T>>(thresholds_);
  if (kept.size() > 0) return kept.data();
  std::vector<T> all(host_thresholds_.size());
  std::ranges::transform(host_thresholds_, all.begin(), rounded_down<T>);
  return (kept = {device_, all}).data();
}

template <class T>
View<const T> FlatTrees::cells_of(const datasets::Batch& batch, std::size_t first, std::size_t rows,
                                  Worker& worker) const {
  const std::size_t count = rows * width_;
  const T* ready = batch.with_cells([&]<class Cell>(const Cell* cells) -> const T* {
    if constexpr (std::is_same_v<Cell, T>) return cells;
    return nullptr;
  });
  if (ready != nullptr && !batch.is_sparse() && std::cmp_equal(width_, batch.width))
    return {ready + first * width_, count};
  T* gathered = reinterpret_cast<T*>(room_in(worker.gathered, {}, count * sizeof(T)).data);
  std::fill_n(gathered, count, 0);
  for (std::size_t row = 0; row < rows; ++row) {
    batch.visit(first + row, [&](std::size_t column, double cell) {
      if (places_[column] >= 0) gathered[row * width_ + places_[column]] = static_cast<T>(cell);
    });
  }
  return {gathered, count};
}

template <class T>
void FlatTrees::predict_as(const datasets::Batch& batch, const Take& take) {
  constexpr std::size_t piece_bytes = 2 << 20, block = kernel::walked_rows;
  const T* thresholds = thresholds_as<T>();
  const std::size_t shares = workers_.size() * (device_.gpu ? 1 : 4);
  const std::size_t fitting = piece_bytes / (sizeof(T) * width_ + sizeof(double) * outputs_) + 1;
  const std::size_t piece = std::min(fitting, (batch.rows / shares / block + 1) * block);
  const std::size_t pieces = (batch.rows + piece - 1) / piece,
                    workers = std::min(pieces, workers_.size());
  const std::size_t words = piece * outputs_ + piece * width_ * sizeof(T) / sizeof(double) + 1;
  if (device_.gpu) room_in(room_, device_, workers * words);
  std::atomic<std::size_t> next = 0;
  parallel_for(device_.threads, workers, [&](std::size_t number) {
    const kernels::Device device = device_.aside();
    Worker& worker = workers_[number];
    for (std::size_t first = 0; (first = piece * next++) < batch.rows;) {
      const std::size_t rows = std::min(piece, batch.rows - first);
      View<const T> cells = cells_of<T>(batch, first, rows, worker);
      worker.sums.resize(rows * outputs_);
      View<double> sums = host_view(worker.sums);
      if (device.gpu) {
        sums = room_.view().slice(number * words, sums.size);
        const View<T> sent{reinterpret_cast<T*>(sums.data + sums.size), cells.size, Place::gpu};
        if (!batch.is_on_gpu) {
          device.copy(sent, cells);
          cells.data = sent.data;
        }
      }
      device.zero(sums);
      run_tasks(device, kernels::Teams::for_tasks(device, block),
                static_cast<long long>((rows + block - 1) / block),
                kernel::Walk<T>{roots_.data(), static_cast<int>(roots_.size()), thresholds,
                                columns_.data(), lefts_.data(), details_.data(), listed_.data(),
                                values_.data(), values_each_, outputs_, cells.data,
                                static_cast<int>(rows), width_, sums.data});
      if (device.gpu) device.copy(host_view(worker.sums), sums);
      take(first, worker.sums);
    }
  });
}

void FlatTrees::predict(const datasets::Batch& batch, const Take& take) {
  const bool has_doubles =
      !batch.borrowed || std::holds_alternative<const double*>(*batch.borrowed);
  has_doubles ? predict_as<double>(batch, take) : predict_as<float>(batch, take);
}

}  // namespace tessera::tree
