// The CPU and CUDA implementations of the matrix product.
#pragma once

#include "kernels/linalg/product.hpp"

namespace tessera::kernels {

TESSERA_FOR_EACH_ISA(template <class T> void multiply(const Product<T>& product);)

namespace cuda {

template <class T>
void multiply(const Gpu& gpu, const Product<T>& product);
// It needs a compute capability of 8.0 or more, and gives zeros in a build for an earlier one.
void multiply_on_tensor_cores(const Gpu& gpu, const Product<double>& product);

}  // namespace cuda
}  // namespace tessera::kernels
