// What both ways of growing trees on a GPU share: warps, and the counting of sorted dense rows.
#pragma once

#include "kernels/device/cuda.cuh"
#include "kernels/tree/steps.hpp"

namespace tessera::kernels::tree {

// A block asks once for room in each of so many first slots, which hold the most rows.
inline constexpr int shared_slots = 2048;

struct Warp {
  static constexpr int size = 32;
  int rank;

  static __device__ Warp here() { return {static_cast<int>(threadIdx.x % size)}; }
  static __device__ std::size_t number() {
    return (std::size_t{blockIdx.x} * blockDim.x + threadIdx.x) / size;
  }
  static __device__ int count() { return static_cast<int>(gridDim.x * (blockDim.x / size)); }

  static __device__ void sync() { __syncwarp(); }
  template <class T>
  __device__ T sum_before(T own) const {
    T total = own;
    for (int step = 1; step < size; step *= 2) {
      const T lower = __shfl_up_sync(whole_warp, total, step);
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

// Up to 32 places whose bins fit in shared memory together, unless one alone does not. Their cells
// lie side by side there, so that the lanes of a warp meet different banks.
struct Tile {
  int first, count;
  int lanes;  // a power of two that is no less than the count
  int cells;  // of its largest place
  bool fits;
};

class DenseCounter {
 public:
  DenseCounter(const Device& device, std::vector<Feature> places)
      : device_(device), places_(std::move(places)) {}

  // This only queues the work. If `listed` is given, no more slots count than it says on the
  // device.
  void count(const Rows& rows, Sorted sorted, int slots, const Histograms& histograms,
             const int* listed = nullptr);

 private:
  template <class Cell>
  void count_in(const Rows& rows, Sorted sorted, int slots, const Histograms& histograms,
                const int* listed);

  Device device_;
  std::vector<Feature> places_;
  int processors_ = processors_of(*device_.gpu);
  Buffer<Tile> tiles_;
};

}  // namespace tessera::kernels::tree
