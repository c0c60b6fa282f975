// What multiplies one slab of a matrix product on a GPU: ordinary fused multiply-adds, or the
// tensor cores. A core is one thread's part of a block, which owns `rows` by `columns` of C.
#pragma once

#include "kernels/interval/lanes.hpp"

namespace tessera::kernels::cuda {

// The padding puts the rows that a warp reads together in different banks.
template <class T, int Rows, int Columns, int Depth>
struct alignas(16) SlabOf {
  T a[Rows][Depth + 4];
  T b[Depth][Columns + 4];
};

// The numbers that one instruction moves.
template <class T>
struct alignas(16) Run {
  static constexpr int length = 16 / sizeof(T);
  T values[length];
};

template <class T, int Rows, int Columns, int OwnRows, int OwnColumns, int Depth>
struct FmaCore {
  using Number = T;
  using Slab = SlabOf<T, Rows, Columns, Depth>;
  static constexpr int rows = Rows, columns = Columns, depth = Depth, length = Run<T>::length;
  static constexpr int down = Rows / OwnRows, across = Columns / OwnColumns;
  static constexpr int threads = down * across, runs = OwnColumns / length;

  Run<T> sums[OwnRows][runs];
  int row = static_cast<int>(threadIdx.x) / across;
  int column = static_cast<int>(threadIdx.x) % across * length;

  template <class Visit>
  __device__ void each_run(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < OwnRows; ++i) {
#pragma unroll
      for (int j = 0; j < runs; ++j)
        visit(row + i * down, column + j * across * length, sums[i][j]);
    }
  }

  __device__ void add(const Slab& slab) {
#pragma unroll
    for (int from = 0; from < Depth; from += length) {
      Run<T> a[OwnRows];
#pragma unroll
      for (int i = 0; i < OwnRows; ++i)
        a[i] = *reinterpret_cast<const Run<T>*>(&slab.a[row + i * down][from]);
#pragma unroll
      for (int at = 0; at < length * runs; ++at) {
        const int k = at / runs, j = at % runs;
        const auto b =
            *reinterpret_cast<const Run<T>*>(&slab.b[from + k][column + j * across * length]);
#pragma unroll
        for (int cell = 0; cell < OwnRows * length; ++cell) {
          T& sum = sums[cell / length][j].values[cell % length];
          sum = fmadd(a[cell / length].values[k], b.values[cell % length], sum);
        }
      }
    }
  }
};

// A warp has fragments of 8 by 8. In each, a thread has two neighbouring sums of the row `lane /
// 4`.
template <int Rows, int Columns, int WarpRows, int WarpColumns, int Depth>
struct TensorCore {
  using Number = double;
  using Slab = SlabOf<double, Rows, Columns, Depth>;
  static constexpr int rows = Rows, columns = Columns, depth = Depth, down = WarpRows / 8,
                       across = WarpColumns / 8;
  static constexpr int threads = Rows / WarpRows * (Columns / WarpColumns) * 32;

  Run<double> sums[down][across];
  int major = static_cast<int>(threadIdx.x) % 32 / 4, minor = static_cast<int>(threadIdx.x) % 4;
  int row = static_cast<int>(threadIdx.x) / 32 / (Columns / WarpColumns) * WarpRows + major;
  int column = static_cast<int>(threadIdx.x) / 32 % (Columns / WarpColumns) * WarpColumns;

  template <class Visit>
  __device__ void each_run(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < down; ++i) {
#pragma unroll
      for (int j = 0; j < across; ++j) visit(row + 8 * i, column + 8 * j + 2 * minor, sums[i][j]);
    }
  }

  __device__ void add(const Slab& slab) {
#pragma unroll
    for (int k = minor, step = 0; step < Depth / 8; ++step, k += 8) {
      Run<double> a[down];
#pragma unroll
      for (int i = 0; i < down; ++i) a[i] = {slab.a[row + 8 * i][k], slab.a[row + 8 * i][k + 4]};
#pragma unroll
      for (int j = 0; j < across; ++j) {
        const Run<double> b{slab.b[k][column + 8 * j + major],
                            slab.b[k + 4][column + 8 * j + major]};
#pragma unroll
        for (int i = 0; i < down; i += 2)
          add_fragments(a[i].values, a[i + 1].values, b.values, sums[i][j].values,
                        sums[i + 1][j].values);
      }
    }
  }

  // Takes 8 steps of k for two fragments, of which one is above the other.
  using Pair = double[2];
  __device__ static void add_fragments([[maybe_unused]] const Pair& above,
                                       [[maybe_unused]] const Pair& below,
                                       [[maybe_unused]] const Pair& b, [[maybe_unused]] Pair& upper,
                                       [[maybe_unused]] Pair& lower) {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64.rn {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+d"(upper[0]), "+d"(upper[1]), "+d"(lower[0]), "+d"(lower[1])
        : "d"(above[0]), "d"(below[0]), "d"(above[1]), "d"(below[1]), "d"(b[0]), "d"(b[1]));
#elif __CUDA_ARCH__ >= 800
#pragma unroll
    for (int at = 0; at < 4; ++at) {
      Pair& own = at % 2 == 0 ? upper : lower;
      asm volatile(
          "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64.rn {%0, %1}, {%2}, {%3}, {%0, %1};"
          : "+d"(own[0]), "+d"(own[1])
          : "d"((at % 2 == 0 ? above : below)[at / 2]), "d"(b[at / 2]));
    }
#endif
  }
};

}  // namespace tessera::kernels::cuda
