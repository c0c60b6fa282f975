// Rows are routed and sorted by slot; blocks then count runs of them in shared memory.
#include <algorithm>
#include <future>

#include "kernels/device/cuda.cuh"
#include "kernels/tree/steps.hpp"

namespace tessera::kernels::tree {
namespace {

constexpr unsigned all_lanes = 0xffffffff;
constexpr std::size_t most_shared_bytes = 99 << 10;  // what every GPU from sm_80 on allows
constexpr std::size_t upload_bytes = 2 << 20;

template <class Step>
__global__ void for_each(std::size_t count, const __grid_constant__ Step step) {
  const std::size_t number = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (number < count) step(number);
}

template <class T>
__global__ void bin_cells(const T* __restrict__ values, int count, int width,
                          const T* __restrict__ edges, std::uint8_t* bins) {
  const int cell = thread_index();
  if (cell < count) bins[cell] = bin_of(edges + std::size_t{256} * (cell % width), values[cell]);
}

// A thread routes a row, and takes a place among its slot's; a warp asks once for each slot.
__global__ void route_rows(Rows rows, const Route* routes, const Feature* features, int* counts,
                           int2* places) {
  const int row = thread_index();
  const int slot = row < rows.count ? route_row(rows, row, routes, features) : -1;
  const unsigned peers = __match_any_sync(all_lanes, slot);
  const int before = __popc(peers & ((1U << threadIdx.x % 32) - 1));
  const int first = before == 0 && slot >= 0 ? atomicAdd(counts + slot, __popc(peers)) : 0;
  const int place = __shfl_sync(all_lanes, first, __ffs(peers) - 1) + before;
  if (row < rows.count) places[row] = {slot, place};
}

// One warp turns counts into starts.
__global__ void sum_counts(int* counts, int size) {
  for (int base = 0, before = 0; base < size; base += 32) {
    const int i = base + threadIdx.x;
    const int own = i < size ? counts[i] : 0;
    int sum = own;
    for (int span = 1; span < 32; span *= 2) {
      const int other = __shfl_up_sync(all_lanes, sum, span);
      sum += threadIdx.x >= span ? other : 0;
    }
    if (i < size) counts[i] = before + sum - own;
    before += __shfl_sync(all_lanes, sum, 31);
  }
}

__global__ void place_rows(const int2* places, int count, const int* starts, int* order) {
  const int row = thread_index();
  if (row < count && places[row].x >= 0) order[starts[places[row].x] + places[row].y] = row;
}

// Features whose bins fit in shared memory together, unless one alone does not.
struct Tile {
  int first, end;
  std::uint32_t first_bin, cells;
  bool fits;
};

// A block takes one tile of features for one of `runs` of the sorted rows, slot by slot, and a
// thread one cell at a time. A slot with few rows here goes straight to global memory.
template <class Cell>
__global__ __launch_bounds__(1024, 2) void count_dense(Rows rows, Sorted sorted, int slots,
                                                       Histograms histograms, const Tile* tiles,
                                                       int runs) {
  extern __shared__ unsigned long long shared_words[];
  Cell* shared = reinterpret_cast<Cell*>(shared_words);
  const Tile tile = tiles[blockIdx.x / runs];
  const long long all = sorted.starts[slots];
  int from = all * (blockIdx.x % runs) / runs;
  const int end = all * (blockIdx.x % runs + 1) / runs;
  int slot = 0;
  for (int high = slots - 1; slot < high;) {
    const int middle = (slot + high + 1) / 2;
    if (sorted.starts[middle] <= from) {
      slot = middle;
    } else {
      high = middle - 1;
    }
  }
  const Sums sums = histograms.sums;
  const unsigned width = sums.width();
  const unsigned features = tile.end - tile.first;
  for (; from < end; ++slot) {
    const int to = min(end, sorted.starts[slot + 1]);
    Sum* global = histograms.at(slot, tile.first_bin);
    // A thread keeps to one feature while the block has threads for all of them.
    const auto count = [&](auto add) {
      const unsigned lanes = min(features, blockDim.x);
      const int step = blockDim.x / lanes;
      for (unsigned own = threadIdx.x % lanes; own < features && threadIdx.x / lanes < step;
           own += lanes) {
        const unsigned first = histograms.features[tile.first + own].first - tile.first_bin;
#pragma unroll 4
        for (int i = from + threadIdx.x / lanes; i < to; i += step) {
          const int row = __ldg(sorted.rows + i);
          const unsigned cell =
              (first +
               __ldg(rows.bins + static_cast<std::size_t>(row) * rows.width + tile.first + own)) *
              width;
          const int2 term = __ldg(reinterpret_cast<const int2*>(rows.terms) + row);
          sums.each_of({term.x, term.y}, [&](int k, Sum amount) { add(cell + k, amount); });
        }
      }
    };
    if (!tile.fits || 1LL * (to - from) * features < tile.cells) {
      count([&](unsigned cell, Sum amount) { add_atomically(global + cell, amount); });
    } else {
      for (unsigned cell = threadIdx.x; cell < tile.cells; cell += blockDim.x) shared[cell] = 0;
      __syncthreads();
      count(
          [&](unsigned cell, Sum amount) { atomicAdd(shared + cell, static_cast<Cell>(amount)); });
      __syncthreads();
      for (unsigned cell = threadIdx.x; cell < tile.cells; cell += blockDim.x) {
        if (shared[cell] != 0) add_atomically(global + cell, static_cast<Sum>(shared[cell]));
      }
    }
    from = to;
  }
}

// A warp takes a row's entries.
__global__ void count_sparse(Rows rows, const int2* places, Histograms histograms) {
  const std::size_t row = (std::size_t{blockIdx.x} * blockDim.x + threadIdx.x) / 32;
  if (row >= rows.count || places[row].x < 0) return;
  for (std::uint32_t at = rows.starts[row] + threadIdx.x % 32; at < rows.starts[row + 1];
       at += 32) {
    Sum* bin = histograms.at(places[row].x, rows.entries[at]);
    histograms.sums.each_of(rows.terms[row],
                            [&](int k, Sum amount) { add_atomically(bin + k, amount); });
  }
}

class CudaBackend final : public BackendOf<CudaBackend> {
 public:
  static constexpr std::size_t span = 1;

  CudaBackend(const Device& device, std::vector<Feature> features)
      : BackendOf(std::move(features)), device_(device), gpu_(*device.gpu) {
    processors_ = processors_of(gpu_);
  }

  void bin(View<const float> values, int width, const float* edges, std::uint8_t* bins) override {
    bin_all(values, width, edges, bins);
  }
  void bin(View<const double> values, int width, const double* edges, std::uint8_t* bins) override {
    bin_all(values, width, edges, bins);
  }

  void count(const Rows& rows, const Route* routes, int slots,
             const Histograms& histograms) override {
    const Sorted sorted = sort(rows, routes, slots, histograms.features);
    if (rows.bins == nullptr) {
      launch(gpu_, {32LL * rows.count}, count_sparse, rows, places_.data(), histograms);
    } else if (histograms.sums.only_counts()) {
      count_in<unsigned>(rows, sorted, slots, histograms);
    } else {
      count_in<unsigned long long>(rows, sorted, slots, histograms);
    }
    wait();
  }

  template <class Step>
  void each(std::size_t count, const Step& step) const {
    launch(gpu_, {static_cast<long long>(count), count < 1 << 17 ? 32 : 256}, for_each<Step>, count,
           step);
  }

  void wait() const { check(cudaStreamSynchronize(gpu_.stream()), "growing a tree"); }

  Sorted sort(const Rows& rows, const Route* routes, int slots, const Feature* features) {
    if (order_.size() < static_cast<std::size_t>(rows.count)) {
      order_ = {device_, static_cast<std::size_t>(rows.count)};
      places_ = {device_, order_.size()};
    }
    if (starts_.size() <= static_cast<std::size_t>(slots))
      starts_ = {device_, 2 * (slots + std::size_t{1024})};
    gpu_.zero(starts_.data(), (slots + 1) * sizeof(int));
    launch(gpu_, {rows.count}, route_rows, rows, routes, features, starts_.data(), places_.data());
    launch(gpu_, {32, 32}, sum_counts, starts_.data(), slots + 1);
    launch(gpu_, {rows.count}, place_rows, places_.data(), rows.count, starts_.data(),
           order_.data());
    return {order_.data(), starts_.data()};
  }

 private:
  // One thread cannot copy pageable memory as fast as the bus takes it, so several each send
  // their own pieces, and bin them on their own streams.
  template <class T>
  void bin_all(View<const T> values, int width, const T* edges, std::uint8_t* bins) {
    const std::size_t piece = std::max<std::size_t>(upload_bytes / sizeof(T) / width, 1) * width;
    const std::size_t pieces = (values.size + piece - 1) / piece;
    const std::size_t senders =
        std::min<std::size_t>({pieces, 8, static_cast<std::size_t>(device_.threads)});
    if (staging_.size() < senders * piece * sizeof(T))
      staging_ = {device_, senders * piece * sizeof(T)};
    const auto send = [&](std::size_t sender) {
      T* own = reinterpret_cast<T*>(staging_.data()) + sender * piece;
      for (std::size_t first = sender * piece; first < values.size; first += senders * piece) {
        const int count = static_cast<int>(std::min(piece, values.size - first));
        gpu_.upload_aside(own, values.data + first, count * sizeof(T));
        bin_cells<<<(count + 255) / 256, 256, 0, cudaStreamPerThread>>>(own, count, width, edges,
                                                                        bins + first);
        check(cudaGetLastError(), "launching a kernel");
      }
      check(cudaStreamSynchronize(cudaStreamPerThread), "binning");
    };
    std::vector<std::future<void>> others;
    for (std::size_t sender = 1; sender < senders; ++sender)
      others.push_back(std::async(std::launch::async, send, sender));
    send(0);
    for (std::future<void>& other : others) other.get();
  }

  template <class Cell>
  void count_in(const Rows& rows, Sorted sorted, int slots, const Histograms& histograms) {
    if (tiles_.size() == 0) {
      std::vector<Tile> tiles;
      for (int number = 0; number < histograms.feature_count; ++number) {
        const std::uint32_t cells = (features_[number].bins + 1) * histograms.sums.width();
        if (tiles.empty() || (tiles.back().cells + cells) * sizeof(Cell) > most_shared_bytes)
          tiles.push_back({number, number, features_[number].first, 0,
                           cells * sizeof(Cell) <= most_shared_bytes});
        ++tiles.back().end;
        tiles.back().cells += cells;
      }
      tiles_ = {device_, tiles};
      check(cudaFuncSetAttribute(count_dense<Cell>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 most_shared_bytes),
            "asking for shared memory");
    }
    const int runs = std::max(std::min(2 * processors_, rows.count / 1024), 1);
    launch(gpu_, {1024LL * runs * static_cast<long long>(tiles_.size()), 1024, most_shared_bytes},
           count_dense<Cell>, rows, sorted, slots, histograms, tiles_.data(), runs);
  }

  Device device_;
  const Gpu& gpu_;
  int processors_ = 0;
  Buffer<int> order_, starts_;
  Buffer<int2> places_;
  Buffer<Tile> tiles_;
  Buffer<std::byte> staging_;
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend(const Device& device, std::vector<Feature> features) {
  return std::make_unique<CudaBackend>(device, std::move(features));
}

}  // namespace tessera::kernels::tree
