// The kernel of the matrix product. A block takes k in slabs through shared memory, and copies the
// next slabs there while its cores multiply one.
#pragma once

#include "kernels/device/cuda.cuh"
#include "kernels/linalg/cores.cuh"
#include "kernels/linalg/product.hpp"

namespace tessera::kernels::cuda {

// Starts to copy a value to shared memory, or to write zeros there.
template <class Value>
__device__ void start_copy(Value* to, const Value* from, bool exists) {
#if __CUDA_ARCH__ >= 800
  const auto place = static_cast<unsigned>(__cvta_generic_to_shared(to));
  const int bytes = exists ? sizeof(Value) : 0;
  if constexpr (sizeof(Value) == 16) {
    asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(place), "l"(from),
                 "r"(bytes));
  } else {
    asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(place), "l"(from),
                 "n"(sizeof(Value)), "r"(bytes));
  }
#else
  *to = exists ? *from : Value{};
#endif
}

__device__ inline void end_slab() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits until all but the block's newest slabs have arrived.
template <int Newest>
__device__ void await_slabs() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_group %0;" ::"n"(Newest) : "memory");
#endif
  __syncthreads();
}

// One thread's part in fetching slabs: some numbers of A with one k, and some of B with one k.
// Neighbouring threads take neighbours in memory. The tiles of a group follow one another in k, and
// whatever lies outside the matrices is zero.
template <class Core, class T = typename Core::Number>
class Fetcher {
  static constexpr int sharing = Core::threads / Core::depth;  // the threads that have the same k
  static constexpr int length = Run<T>::length;

 public:
  __device__ Fetcher(const Product<T>& p, int group, int row, int column)
      : p_(p),
        first_tile_(p.tiling.start(group)),
        depth_((p.tiling.start(group + 1) - first_tile_) * p.k),
        a_(cursor(p.a_steps.column == 1)),
        b_(cursor(p.b_transposed)) {
    a_.left = p.m - row - a_.other;
    b_.left = p.n - column - b_.other * (p.b_transposed ? 1 : length);
  }

  [[nodiscard]] __device__ int depth() const { return depth_; }

  // It must be called for each slab in turn.
  __device__ void fetch(int from, typename Core::Slab& slab) {
    const std::ptrdiff_t b_step = p_.b_transposed ? 1 : p_.b.pitch * p_.tiling.source_step;
    a_.next += Core::depth * p_.a_steps.column;
    b_.next += Core::depth * b_step;
    if (from + Core::depth > within_tile_) {
      if (from >= depth_) return;
      seek(from, b_step);
    }
    const T* a = a_.next;
#pragma unroll
    for (int i = 0; i < Core::rows; i += sharing, a += sharing * p_.a_steps.row)
      start_copy(&slab.a[a_.other + i][a_.k], a, i < a_.left);
    if (p_.b_transposed) {
      const T* b = b_.next;
#pragma unroll
      for (int j = 0; j < Core::columns; j += sharing, b += sharing * p_.b.pitch)
        start_copy(&slab.b[b_.k][b_.other + j], b, j < b_.left);
    } else {
      auto* to = reinterpret_cast<Run<T>*>(slab.b[b_.k]) + b_.other;
      static_assert(Core::columns % (sharing * length) == 0);
#pragma unroll
      for (int j = 0; j < Core::columns / length; j += sharing)
        start_copy(to + j, reinterpret_cast<const Run<T>*>(b_.next) + j, j * length < b_.left);
    }
  }

 private:
  struct Cursor {
    int k, other;  // its place in a slab
    int left = 0;  // the rows of A, or columns of B, from its first on
    const T* next = nullptr;
  };

  __device__ static Cursor cursor(bool runs_along_k) {
    const auto own = static_cast<int>(threadIdx.x);
    return runs_along_k ? Cursor{own % Core::depth, own / Core::depth}
                        : Cursor{own / sharing, own % sharing};
  }

  __device__ void seek(int from, std::ptrdiff_t b_step) {
    const auto place_of = [&](Cursor& cursor, int& k) {
      k = from + cursor.k;
      if (k >= depth_) cursor.left = 0;
      if (p_.tiling.tiles == nullptr || k >= depth_) return Tile{0, 0};
      const int number = k / p_.k;
      k -= number * p_.k;
      return p_.tiling.tiles[first_tile_ + number];
    };
    int k = 0;
    const int matrix = place_of(a_, k).matrix;
    a_.next = p_.a + matrix * p_.a_steps.matrix + (p_.m - a_.left) * p_.a_steps.row +
              k * p_.a_steps.column;
    const int source = place_of(b_, k).source;
    b_.next = k * b_step + (p_.b_transposed ? p_.b.row(p_.n - b_.left) + source
                                            : p_.b.row(source) + (p_.n - b_.left));
    within_tile_ = p_.tiling.tiles == nullptr ? p_.k : (from / p_.k + 1) * p_.k;
  }

  const Product<T>& p_;
  int first_tile_, depth_;
  int within_tile_ = 0;  // Up to this k, a slab's cursors are those of the last one, moved on.
  Cursor a_, b_;
};

// Blocks that share columns of B are neighbours, so that all but the first find them in the cache.
template <class Core, int Slabs, int Resident, class T = typename Core::Number>
__global__ void __launch_bounds__(Core::threads, Resident)
    multiply_blocks(const __grid_constant__ Product<T> p, int row_blocks) {
  extern __shared__ Run<char> slab_memory[];
  auto* slabs = reinterpret_cast<typename Core::Slab*>(slab_memory);
  const int block = static_cast<int>(blockIdx.x);
  const int row = block % row_blocks * Core::rows, group = block / row_blocks % p.tiling.groups;
  const int column = block / row_blocks / p.tiling.groups * Core::columns;
  Fetcher<Core> fetcher(p, group, row, column);
#pragma unroll 1
  for (int slab = 0; slab < Slabs - 1; ++slab) {
    fetcher.fetch(slab * Core::depth, slabs[slab]);
    end_slab();
  }

  const auto is_inside = [&](int i, int j) { return row + i < p.m && column + j < p.n; };
  const auto stored = [&](int i, int j) {
    return reinterpret_cast<Run<T>*>(
        p.c.row(p.tiling.target(group) + (row + i) * p.tiling.target_step) + column + j);
  };
  Core core;
  core.each_run([&](int i, int j, Run<T>& sums) {
    sums = p.accumulates && is_inside(i, j) ? *stored(i, j) : Run<T>{};
  });
  for (int from = 0, slab = 0, spare = Slabs - 1; from < fetcher.depth(); from += Core::depth) {
    await_slabs<Slabs - 2>();
    fetcher.fetch(from + (Slabs - 1) * Core::depth, slabs[spare]);
    end_slab();
    core.add(slabs[slab]);
    spare = slab;
    slab = slab + 1 == Slabs ? 0 : slab + 1;
  }
  core.each_run([&](int i, int j, Run<T>& sums) {
    for (T& sum : sums.values) sum += T{};
    if (is_inside(i, j)) *stored(i, j) = sums;
  });
}

// A multiprocessor should have room for `Resident` blocks.
template <class Core, int Slabs, int Resident>
struct Blocks {
  using T = typename Core::Number;
  static constexpr int rows = Core::rows;

  static int down(const Product<T>& p) { return (p.m + Core::rows - 1) / Core::rows; }
  static long long count(const Product<T>& p) {
    return 1LL * down(p) * ((p.n + Core::columns - 1) / Core::columns) * p.tiling.groups;
  }

  static void queue(const Gpu& gpu, const Product<T>& p) {
    constexpr std::size_t bytes = Slabs * sizeof(typename Core::Slab);
    const auto kernel = multiply_blocks<Core, Slabs, Resident>;
    if constexpr (bytes > 48 << 10)
      check(cudaFuncSetAttribute(kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, bytes),
            "reserving shared memory");
    launch(gpu, {count(p) * Core::threads, Core::threads, bytes}, kernel, p, down(p));
  }
};

}  // namespace tessera::kernels::cuda
