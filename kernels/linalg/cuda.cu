// The matrix product on a GPU, which chooses the size of its blocks by the product's shape.
#include "kernels/device/column_step.hpp"
#include "kernels/linalg/backend.hpp"
#include "kernels/linalg/blocks.cuh"
#include "kernels/linalg/thin.cuh"

namespace tessera::kernels::cuda {
namespace {

// Larger blocks are more efficient, so it takes the first that gives most multiprocessors work.
template <class First, class... Smaller>
void queue_largest(const Gpu& gpu, const Product<typename First::T>& product) {
  if constexpr (sizeof...(Smaller) > 0) {
    if (First::count(product) < 2 * processors_of(gpu) / 3 || 2 * product.m <= First::rows)
      return queue_largest<Smaller...>(gpu, product);
  }
  First::queue(gpu, product);
}

}  // namespace

template <>
void multiply(const Gpu& gpu, const Product<float>& product) {
  if (is_thin(product)) return queue_thin(gpu, product);
  queue_largest<Blocks<FmaCore<float, 64, 64, 8, 4, 32>, 2, 4>,
                Blocks<FmaCore<float, 32, 32, 4, 4, 32>, 3, 6>,
                Blocks<FmaCore<float, 16, 16, 1, 4, 32>, 4, 4>>(gpu, product);
}

template <>
void multiply(const Gpu& gpu, const Product<double>& product) {
  if (is_thin(product)) return queue_thin(gpu, product);
  queue_largest<Blocks<FmaCore<double, 64, 64, 8, 4, 16>, 2, 3>,
                Blocks<FmaCore<double, 32, 32, 2, 4, 16>, 3, 4>>(gpu, product);
}

void multiply_on_tensor_cores(const Gpu& gpu, const Product<double>& product) {
  if (is_thin(product)) return queue_thin(gpu, product);
  // The tensor cores are fast enough that a lone block on a multiprocessor would starve them.
  using Large = Blocks<TensorCore<64, 64, 32, 32, 16>, 3, 3>;
  if (product.m > 32 && Large::count(product) > processors_of(gpu))
    return Large::queue(gpu, product);
  queue_largest<Blocks<TensorCore<32, 64, 32, 16, 16>, 4, 4>,
                Blocks<TensorCore<32, 32, 16, 16, 32>, 3, 4>>(gpu, product);
}

}  // namespace tessera::kernels::cuda

TESSERA_COLUMN_STEP(SparseProduct<float>);
TESSERA_COLUMN_STEP(SparseProduct<double>);
