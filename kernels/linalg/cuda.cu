// The matrix product on a GPU. A block owns 64 rows and 128 columns of C, and takes k in slabs of
// 16 through shared memory, while it fetches the next slab into registers. What multiplies a slab
// is a `Core`: ordinary fused multiply-adds, or the tensor cores.
#include "kernels/device/column_step.hpp"
#include "kernels/linalg/backend.hpp"

namespace tessera::kernels::cuda {
namespace {

constexpr int block_rows = 64, block_columns = 128, slab_depth = 16;

// The padding puts the rows that a warp reads together in different banks.
template <class T>
struct alignas(16) Slab {
  T a[slab_depth][block_rows + 4];
  T b[slab_depth][block_columns + 4];
};

template <class T>
struct alignas(16) Four {
  T values[4];
};

// A thread has 8 rows, and two runs of 4 columns.
template <class T>
struct FmaCore {
  static constexpr int threads = 128;

  T sums[8][8];
  int row = static_cast<int>(threadIdx.x) / 16 * 8, column = static_cast<int>(threadIdx.x) % 16 * 4;

  template <class Visit>
  __device__ void each_sum(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < 8; ++i) {
#pragma unroll
      for (int j = 0; j < 8; ++j) visit(row + i, column + j / 4 * 64 + j % 4, sums[i][j]);
    }
  }

  __device__ void add(const Slab<T>& slab) {
#pragma unroll
    for (int k = 0; k < slab_depth; ++k) {
      const Four<T> a[2]{*reinterpret_cast<const Four<T>*>(&slab.a[k][row]),
                         *reinterpret_cast<const Four<T>*>(&slab.a[k][row + 4])};
      const Four<T> b[2]{*reinterpret_cast<const Four<T>*>(&slab.b[k][column]),
                         *reinterpret_cast<const Four<T>*>(&slab.b[k][column + 64])};
#pragma unroll
      for (int i = 0; i < 8; ++i) {
#pragma unroll
        for (int j = 0; j < 8; ++j)
          sums[i][j] = fmadd(a[i / 4].values[i % 4], b[j / 4].values[j % 4], sums[i][j]);
      }
    }
  }
};

// A warp has 32 rows and 32 columns, as four by four fragments of 8 by 8. In each fragment, a
// thread has two neighbouring sums of the row `lane / 4`.
struct TensorCore {
  static constexpr int threads = 256;

  double sums[4][4][2];
  int row = static_cast<int>(threadIdx.x) / 128 * 32;
  int column = static_cast<int>(threadIdx.x) / 32 % 4 * 32;
  int major = static_cast<int>(threadIdx.x) % 32 / 4, minor = static_cast<int>(threadIdx.x) % 4;

  template <class Visit>
  __device__ void each_sum(const Visit& visit) {
#pragma unroll
    for (int i = 0; i < 4; ++i) {
#pragma unroll
      for (int j = 0; j < 8; ++j)
        visit(row + 8 * i + major, column + j / 2 * 8 + 2 * minor + j % 2, sums[i][j / 2][j % 2]);
    }
  }

  __device__ void add([[maybe_unused]] const Slab<double>& slab) {
#if __CUDA_ARCH__ >= 800
#pragma unroll
    for (int k = 0; k < slab_depth; k += 8) {
      double a[2][4], b[2][4];
#pragma unroll
      for (int at = 0; at < 8; ++at) {
        a[at / 4][at % 4] = slab.a[k + at / 4 * 4 + minor][row + at % 4 * 8 + major];
        b[at / 4][at % 4] = slab.b[k + at / 4 * 4 + minor][column + at % 4 * 8 + major];
      }
#pragma unroll
      for (int at = 0; at < 8; ++at) add_fragments(a, b, at / 4 * 2, at % 4);
    }
#endif
  }

  // Takes 8 steps of k for the fragments (i, j) and (i + 1, j).
  __device__ void add_fragments([[maybe_unused]] const double (&a)[2][4],
                                [[maybe_unused]] const double (&b)[2][4], [[maybe_unused]] int i,
                                [[maybe_unused]] int j) {
#if __CUDA_ARCH__ >= 900
    asm volatile(
        "mma.sync.aligned.m16n8k8.row.col.f64.f64.f64.f64.rn {%0, %1, %2, %3}, {%4, %5, %6, %7}, "
        "{%8, %9}, {%0, %1, %2, %3};"
        : "+d"(sums[i][j][0]), "+d"(sums[i][j][1]), "+d"(sums[i + 1][j][0]), "+d"(sums[i + 1][j][1])
        : "d"(a[0][i]), "d"(a[0][i + 1]), "d"(a[1][i]), "d"(a[1][i + 1]), "d"(b[0][j]),
          "d"(b[1][j]));
#elif __CUDA_ARCH__ >= 800
#pragma unroll
    for (int at = 0; at < 4; ++at) {
      double(&own)[2] = sums[i + at % 2][j];
      asm volatile(
          "mma.sync.aligned.m8n8k4.row.col.f64.f64.f64.f64.rn {%0, %1}, {%2}, {%3}, {%0, %1};"
          : "+d"(own[0]), "+d"(own[1])
          : "d"(a[at / 2][i + at % 2]), "d"(b[at / 2][j]));
    }
#endif
  }
};

// One thread's part of a slab. The tiles of a group follow one another in k, and whatever lies
// outside the matrices is zero.
template <class T, int Threads>
struct Fetched {
  static constexpr int a_step = Threads / slab_depth, b_step = Threads / block_columns;

  T a[block_rows / a_step], b[slab_depth / b_step];

  __device__ void fetch(const Product<T>& p, int first_tile, int depth, int from, int row,
                        int column) {
    const int own = static_cast<int>(threadIdx.x);
    const auto place_of = [&](int k, int& within) {
      const int number = p.tiling.tiles == nullptr ? 0 : k / p.k;
      within = k - number * p.k;
      return p.tiling.tile(first_tile + number);
    };
    int within = 0;
    const bool has_k = from + own % slab_depth < depth;
    const Tile tile = has_k ? place_of(from + own % slab_depth, within) : Tile{0, 0};
#pragma unroll
    for (int i = 0; i < block_rows / a_step; ++i) {
      const int at = row + own / slab_depth + i * a_step;
      a[i] = has_k && at < p.m ? p.a[(std::ptrdiff_t{tile.matrix} * p.m + at) * p.k + within] : T{};
    }
    column += own % block_columns;
#pragma unroll
    for (int i = 0; i < slab_depth / b_step; ++i) {
      const int k = from + own / block_columns + i * b_step;
      b[i] = T{};
      if (k >= depth || column >= p.n) continue;
      const int source = place_of(k, within).source;
      b[i] = p.b.row(source + within * p.tiling.source_step)[column];
    }
  }

  __device__ void share(Slab<T>& slab) const {
    const int own = static_cast<int>(threadIdx.x);
#pragma unroll
    for (int i = 0; i < block_rows / a_step; ++i)
      slab.a[own % slab_depth][own / slab_depth + i * a_step] = a[i];
#pragma unroll
    for (int i = 0; i < slab_depth / b_step; ++i)
      slab.b[own / block_columns + i * b_step][own % block_columns] = b[i];
  }
};

// Blocks that share columns of B are neighbours, so that all but the first find them in the cache.
template <class T, class Core>
__global__ void __launch_bounds__(Core::threads, 2)
    multiply_blocks(const __grid_constant__ Product<T> p, int row_blocks) {
  __shared__ Slab<T> slab;
  const int block = static_cast<int>(blockIdx.x);
  const int row = block % row_blocks * block_rows, group = block / row_blocks % p.tiling.groups;
  const int column = block / row_blocks / p.tiling.groups * block_columns;
  const int first_tile = p.tiling.start(group);
  const int depth = (p.tiling.start(group + 1) - first_tile) * p.k;
  const Strided<T> c{p.c.row(p.tiling.target(group) + row * p.tiling.target_step) + column,
                     p.c.pitch * p.tiling.target_step};
  const auto is_inside = [&](int i, int j) { return row + i < p.m && column + j < p.n; };

  Core core;
  core.each_sum(
      [&](int i, int j, T& sum) { sum = p.accumulates && is_inside(i, j) ? c.row(i)[j] : T{}; });
  Fetched<T, Core::threads> next;
  next.fetch(p, first_tile, depth, 0, row, column);
  for (int from = 0; from < depth; from += slab_depth) {
    next.share(slab);
    __syncthreads();
    next.fetch(p, first_tile, depth, from + slab_depth, row, column);
    core.add(slab);
    __syncthreads();
  }
  core.each_sum([&](int i, int j, T& sum) {
    if (is_inside(i, j)) c.row(i)[j] = sum + T{};
  });
}

template <class T, class Core>
void queue_product(const Gpu& gpu, const Product<T>& product) {
  const int row_blocks = (product.m + block_rows - 1) / block_rows;
  const long long column_blocks = (product.n + block_columns - 1) / block_columns;
  launch(gpu, {column_blocks * row_blocks * product.tiling.groups * Core::threads, Core::threads},
         multiply_blocks<T, Core>, product, row_blocks);
}

}  // namespace

template <class T>
void multiply(const Gpu& gpu, const Product<T>& product) {
  queue_product<T, FmaCore<T>>(gpu, product);
}

void multiply_on_tensor_cores(const Gpu& gpu, const Product<double>& product) {
  queue_product<double, TensorCore>(gpu, product);
}

template void multiply(const Gpu&, const Product<float>&);
template void multiply(const Gpu&, const Product<double>&);

}  // namespace tessera::kernels::cuda

TESSERA_COLUMN_STEP(SparseProduct);
