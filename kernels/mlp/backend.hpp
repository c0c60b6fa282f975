// A network's operations on one device. On a GPU they are queued on its stream.
#pragma once

#include <functional>
#include <memory>

#include "kernels/device/device.hpp"
#include "kernels/mlp/rule.hpp"

namespace tessera::kernels::mlp {

// A GEMM: to = a b + keep to, where a is `rows` by `inner` and b is `inner` by `columns`.
template <class T>
struct Product {
  Matrix<T> to, a, b;
  int rows, columns, inner;
  bool a_transposed = false, b_transposed = false;
  T keep = 0;
};

// OpenBLAS or cuBLAS, loaded on first use.
class Blas {
 public:
  // Throws Error if the library is not installed.
  static std::unique_ptr<Blas> on(const Device& device);
  virtual ~Blas() = default;
  virtual void multiply(const Product<float>& product) const = 0;
  virtual void multiply(const Product<double>& product) const = 0;
};

namespace cpu {
template <class Step>
void for_each(int threads, int rows, int columns, const Step& step);
}  // namespace cpu

namespace cuda {
std::unique_ptr<Blas> make_blas(const Device& device);
template <class Step>
void for_each(const Gpu& gpu, int rows, int columns, const Step& step);
// Captures the work that `queue` launches as a CUDA graph. Calling the result launches it again.
std::function<void()> record(const Gpu& gpu, const std::function<void()>& queue);
}  // namespace cuda

template <class Step>
void for_each(const Device& device, int rows, int columns, const Step& step) {
  if (!device.gpu) return cpu::for_each(device.threads, rows, columns, step);
  if constexpr (has_cuda) cuda::for_each(*device.gpu, rows, columns, step);
}

}  // namespace tessera::kernels::mlp
