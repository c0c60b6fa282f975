#include "learn/tree/flat_trees.hpp"

#include <atomic>
#include <utility>

#include "core/error.hpp"
#include "core/parallel.hpp"
#include "kernels/device/tasks.hpp"

namespace tessera::tree {

namespace kernel = kernels::tree;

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
  for (const Tree& tree : ensemble.trees) {
    if (std::max(details.size(), values.size()) + tree.size() * values_each_ > INT32_MAX)
      throw InputError(
          "the trees have more than 2^31 nodes or values; lower --trees or --max-depth");
    const auto root = static_cast<int>(details.size());
    const std::size_t listed_before = listed.size();
    for (const TreeNode& node : tree) {
      if (node.is_leaf()) {  // It leads to itself.
        host_nodes_.push_back({HUGE_VAL, 0, static_cast<int>(details.size())});
        details.push_back({static_cast<int>(values.size()), 0, false, false});
        ensemble.append_values(node, values);
        continue;
      }
      host_nodes_.push_back({node.threshold_in(ensemble.schema), node.feature, root + node.left});
      details.push_back({static_cast<int>(listed.size()),
                         static_cast<std::int16_t>(node.listed.size()), node.listed_left,
                         !node.missing_left});
      listed.insert(listed.end(), node.listed.begin(), node.listed.end());
    }
    const int depth = depth_of(tree);
    roots.push_back({root, depth, ensemble.first_output(roots.size()),
                     listed.size() > listed_before, depth > max_even_depth});
  }
  for (const auto& node : host_nodes_) places_[node.column] = 0;
  const bool takes_all =
      reads_gpu_rows(device, ensemble) || 4 * std::ranges::count(places_, 0) > std::ssize(places_);
  for (int& place : places_) place = takes_all || place == 0 ? width_++ : -1;
  for (auto& node : host_nodes_) node.column = places_[node.column];
  roots_ = {device, roots};
  details_ = {device, details};
  listed_ = {device, listed};
  values_ = {device, values};
}

template <class T>
const kernel::FlatNode<T>* FlatTrees::nodes_as() {
  auto& kept = std::get<kernels::Buffer<kernel::FlatNode<T>>>(nodes_);
  if (kept.size() > 0) return kept.data();
  std::vector<kernel::FlatNode<T>> nodes;
  nodes.reserve(host_nodes_.size());
  for (const auto& [threshold, column, left] : host_nodes_) {
    // Rounded down, a threshold parts the values of `T` as it did.
    const auto near = static_cast<T>(threshold);
    nodes.push_back(
        {near > threshold ? std::nextafter(near, -std::numeric_limits<T>::infinity()) : near,
         column, left});
  }
  return (kept = {device_, nodes}).data();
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
  const kernel::FlatNode<T>* nodes = nodes_as<T>();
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
                kernel::Walk<T>{roots_.data(), static_cast<int>(roots_.size()), nodes,
                                details_.data(), listed_.data(), values_.data(), values_each_,
                                outputs_, cells.data, static_cast<int>(rows), width_, sums.data});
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
