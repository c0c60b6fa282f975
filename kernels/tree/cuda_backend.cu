#include <algorithm>
#include <exception>

#include "kernels/tree/cuda_count.cuh"

namespace tessera::kernels::tree {
namespace {

constexpr std::size_t max_shared_bytes = 99 << 10;  // what every GPU from sm_80 on allows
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

struct Warp {
  static constexpr int size = 32;
  int rank;

  static __device__ void sync() { __syncwarp(); }
  __device__ Sum sum_before(Sum own) const {
    Sum total = own;
    for (int step = 1; step < size; step *= 2) {
      const Sum lower = __shfl_up_sync(whole_warp, total, step);
      total += rank >= step ? lower : 0;
    }
    return total - own;
  }
  static __device__ Candidate best(Candidate own) {
    for (int step = 1; step < size; step *= 2) {
      const Candidate other{__shfl_xor_sync(whole_warp, own.gain, step),
                            __shfl_xor_sync(whole_warp, own.code, step)};
      if (other.gain > own.gain || (other.gain == own.gain && other.code < own.code)) own = other;
    }
    return own;
  }
};

template <class Step>
__global__ void for_each_warp(std::size_t count, const __grid_constant__ Step step) {
  const std::size_t number = (std::size_t{blockIdx.x} * blockDim.x + threadIdx.x) / Warp::size;
  if (number < count) step(Warp{static_cast<int>(threadIdx.x % Warp::size)}, number);
}

class CudaBackend final : public BackendOf<CudaBackend> {
 public:
  CudaBackend(const Device& device, std::vector<Feature> places)
      : device_(device), gpu_(*device.gpu), places_(std::move(places)) {}

  void bin(View<const float> values, int width, const float* edges, std::uint8_t* bins) override {
    bin_all(values, width, edges, bins);
  }
  void bin(View<const double> values, int width, const double* edges, std::uint8_t* bins) override {
    bin_all(values, width, edges, bins);
  }

  void count(const Rows& rows, const Route* routes, int slots,
             const Histograms& histograms) override {
    const Sorted sorted = sort(rows, routes, slots, histograms.features);
    const long long items = 1LL * rows.trees * rows.count;
    if (rows.bins == nullptr || items < 256LL * slots) {
      const int lanes = std::min(histograms.place_count, 32);
      launch(gpu_, {lanes * items}, count_directly, rows, spots_.data(), histograms, lanes);
    } else if (histograms.sums.only_counts() || histograms.sums.small) {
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

  template <class Step>
  void each_in_lanes(std::size_t count, const Step& step) const {
    launch(gpu_, {static_cast<long long>(Warp::size * count), 64}, for_each_warp<Step>, count,
           step);
  }

  void wait() const { check(cudaStreamSynchronize(gpu_.stream()), "growing a tree"); }

  Sorted sort_rows(const Rows& rows, const Route* routes, int slots,
                   const Feature* features) override {
    return sort(rows, routes, slots, features, true);
  }

  Sorted sort(const Rows& rows, const Route* routes, int slots, const Feature* features,
              bool keeps_order = false) {
    const int items = rows.trees * rows.count;
    if (order_.size() < static_cast<std::size_t>(items)) {
      order_ = {device_, static_cast<std::size_t>(items)};
      spots_ = {device_, order_.size()};
      terms_ = {device_, order_.size()};
    }
    if (starts_.size() <= static_cast<std::size_t>(slots))
      starts_ = {device_, 2 * (slots + std::size_t{1024})};
    gpu_.zero(starts_.data(), (slots + 1) * sizeof(int));
    launch(gpu_, {items, 1024}, route_rows, rows, routes, features, slots, starts_.data(),
           spots_.data());
    if (keeps_order) launch(gpu_, {32LL * slots, 32}, number_in_order, items, spots_.data());
    launch(gpu_, {256, 256}, sum_counts, starts_.data(), slots + 1);
    launch(gpu_, {items}, place_rows, rows, spots_.data(), starts_.data(), order_.data(),
           terms_.data());
    return {order_.data(), terms_.data(), starts_.data()};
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
    room_in(staging_, device_, senders * piece * sizeof(T));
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
    std::vector<std::exception_ptr> failures(senders);
    share_among_threads(device_.threads, senders, [&](int, long long first, long long end) {
      try {
        for (; first < end; ++first) send(first);
      } catch (const Error&) {
        failures[first] = std::current_exception();
      }
    });
    for (const std::exception_ptr& failure : failures) {
      if (failure) std::rethrow_exception(failure);
    }
  }

  template <class Cell>
  void count_in(const Rows& rows, Sorted sorted, int slots, const Histograms& histograms) {
    if (tiles_.size() == 0) {
      std::vector<Tile> tiles;
      for (int first = 0; first < histograms.place_count; first += tiles.back().count) {
        Tile& tile = tiles.emplace_back(Tile{first, 0, 1, 0, true});
        for (; tile.count < std::min(32, histograms.place_count - first); ++tile.count) {
          const int lanes = tile.count < tile.lanes ? tile.lanes : 2 * tile.lanes;
          const int cells = std::max(
              tile.cells, (places_[first + tile.count].bins + 1) * histograms.sums.width());
          const bool fits = sizeof(Cell) * lanes * cells <= max_shared_bytes;
          if (!fits && tile.count > 0) break;
          tile = {first, tile.count, lanes, cells, fits};
        }
      }
      tiles_ = {device_, tiles};
      check(cudaFuncSetAttribute(count_dense<Cell>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                 max_shared_bytes),
            "asking for shared memory");
    }
    // A run of 2^16 small terms cannot overflow.
    const int items = rows.trees * rows.count;
    const int runs =
        std::max(std::min<int>(2 * processors_ / tiles_.size(), items / 1024), items / 65536 + 1);
    launch(gpu_, {1024LL * runs * static_cast<long long>(tiles_.size()), 1024, max_shared_bytes},
           count_dense<Cell>, rows, sorted, slots, histograms, tiles_.data(), runs);
  }

  Device device_;
  const Gpu& gpu_;
  std::vector<Feature> places_;
  int processors_ = processors_of(gpu_);
  Buffer<int> order_, starts_;
  Buffer<int2> spots_;
  Buffer<Term> terms_;
  Buffer<Tile> tiles_;
  Buffer<std::byte> staging_;
};

}  // namespace

std::unique_ptr<Backend> make_cuda_backend(const Device& device, std::vector<Feature> places) {
  return std::make_unique<CudaBackend>(device, std::move(places));
}

}  // namespace tessera::kernels::tree
