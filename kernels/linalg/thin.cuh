// The product for a convolution with few channels, whose tiles would leave most of a block idle. A
// thread sums a few columns of all the rows of one group, straight from global memory.
#pragma once

#include "kernels/device/cuda.cuh"
#include "kernels/linalg/cores.cuh"
#include "kernels/linalg/product.hpp"

namespace tessera::kernels::cuda {

inline constexpr int max_thin_rows = 16, thin_threads = 128;

template <class T>
bool is_thin(const Product<T>& p) {
  return p.tiling.tiles != nullptr && p.m <= max_thin_rows && !p.b_transposed;
}

template <class T, int Rows>
__global__ void __launch_bounds__(thin_threads)
    multiply_thin(const __grid_constant__ Product<T> p) {
  constexpr int length = Run<T>::length;
  const long long place = 1LL * blockIdx.x * thin_threads + threadIdx.x;
  const int runs = p.n / length;
  if (place / runs >= p.tiling.groups) return;
  const int group = static_cast<int>(place / runs),
            column = static_cast<int>(place % runs) * length;
  const auto stored = [&](int row) {
    return reinterpret_cast<Run<T>*>(p.c.row(p.tiling.targets[group] + row * p.tiling.target_step) +
                                     column);
  };
  Run<T> sums[Rows];
  int offsets[Rows];  // Rows beyond the last repeat it.
#pragma unroll
  for (int i = 0; i < Rows; ++i) {
    sums[i] = p.accumulates && i < p.m ? *stored(i) : Run<T>{};
    offsets[i] = min(i, p.m - 1) * static_cast<int>(p.a_steps.row);
  }
  const std::ptrdiff_t step = p.b.pitch * p.tiling.source_step;
  for (int number = p.tiling.starts[group]; number < p.tiling.starts[group + 1]; ++number) {
    const Tile tile = p.tiling.tiles[number];
    const T* a = p.a + tile.matrix * p.a_steps.matrix;
    const T* b = p.b.row(tile.source) + column;
#pragma unroll 4
    for (int k = 0; k < p.k; ++k, a += p.a_steps.column, b += step) {
      const Run<T> values = *reinterpret_cast<const Run<T>*>(b);
#pragma unroll
      for (int i = 0; i < Rows; ++i) {
        const T weight = __ldg(a + offsets[i]);
#pragma unroll
        for (int j = 0; j < length; ++j)
          sums[i].values[j] = fmadd(weight, values.values[j], sums[i].values[j]);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < Rows; ++i) {
    for (T& sum : sums[i].values) sum += T{};
    if (i < p.m) *stored(i) = sums[i];
  }
}

template <class T>
void queue_thin(const Gpu& gpu, const Product<T>& p) {
  launch(gpu, {1LL * p.tiling.groups * (p.n / Run<T>::length), thin_threads},
         p.m <= 4   ? multiply_thin<T, 4>
         : p.m <= 8 ? multiply_thin<T, 8>
                    : multiply_thin<T, max_thin_rows>,
         p);
}

}  // namespace tessera::kernels::cuda
