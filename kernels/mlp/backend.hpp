// A network's operations on one device. On a GPU they are queued on its stream, and on a CPU the
// device's threads share each of them.
#pragma once

#include <functional>

#include "kernels/linalg/product.hpp"
#include "kernels/mlp/rule.hpp"

namespace tessera::kernels::mlp {

struct Span {
  int first, end;
};

TESSERA_FOR_EACH_ISA(template <class Step> void run(const Step& step, Span rows, Span columns);)

namespace cuda {
template <class Step>
void for_each(const Gpu& gpu, int rows, int columns, const Step& step);
// Captures the work that `queue` launches as a CUDA graph. Calling the result launches it.
std::function<void()> record(const Gpu& gpu, const std::function<void()>& queue);
}  // namespace cuda

// Cuts a matrix into a rectangle for each thread that its `operations` are worth. A rectangle has
// whole runs of columns, and if `prefers_rows`, as many of them as can be.
void share_out(int threads, int rows, int columns, double operations, bool prefers_rows,
               const std::function<void(Span rows, Span columns)>& work);

template <class Step>
void for_each(const Device& device, int rows, int columns, const Step& step) {
  constexpr double operations_each = 30;
  if (!device.gpu)
    return share_out(device.threads, rows, columns, operations_each * rows * columns, true,
                     [&](Span down, Span across) {
                       TESSERA_PICK_ISA(device.isa, run<Step>)(step, down, across);
                     });
  if constexpr (has_cuda) cuda::for_each(*device.gpu, rows, columns, step);
}

template <class T>
void multiply_together(const Device& device, const Product<T>& product);

}  // namespace tessera::kernels::mlp
