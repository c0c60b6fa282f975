// Defines TESSERA_COLUMN_STEP for the file that includes it: a CPU kernel file or a CUDA file.
#pragma once

#include "kernels/device/columns.hpp"
#include "kernels/interval/lanes.hpp"

namespace tessera::kernels {

template <class Step>
struct NumberOf {
  using Type = double;
};

template <class Step>
  requires requires { typename Step::Number; }
struct NumberOf<Step> {
  using Type = typename Step::Number;
};

}  // namespace tessera::kernels

#if defined(__CUDACC__)
#include "kernels/device/cuda.cuh"

namespace tessera::kernels {

inline constexpr int column_threads = 128;

template <class Step>
__global__ void __launch_bounds__(column_threads)
    do_columns(const __grid_constant__ Step step, int items, int columns) {
  const long long place = 1LL * blockIdx.x * column_threads + threadIdx.x;
  const long long item = place / columns;
  if (item < items)
    step.template run<typename NumberOf<Step>::Type>(static_cast<int>(item),
                                                     static_cast<int>(place - item * columns));
}

template <class Step>
void queue_columns(const Gpu& gpu, const Step& step, int items, int columns) {
  launch(gpu, {1LL * items * columns, column_threads}, do_columns<Step>, step, items, columns);
}

}  // namespace tessera::kernels

#define TESSERA_COLUMN_STEP(Step) \
  template void tessera::kernels::queue_columns(const Gpu&, const Step&, int, int)

#else

namespace tessera::kernels::TESSERA_ISA {

// The step is copied, so that the compiler knows that no store changes it.
template <class Step>
void run_columns(const Step& step, int items, int columns) {
  using V = Vector<typename NumberOf<Step>::Type>;
  const Step own = step;
  for (int item = 0; item < items; ++item) {
    for (int column = 0; column < columns; column += Lanes<V>::count)
      own.template run<V>(item, column);
  }
}

}  // namespace tessera::kernels::TESSERA_ISA

#define TESSERA_COLUMN_STEP(Step) \
  template void tessera::kernels::TESSERA_ISA::run_columns(const Step&, int, int)

#endif
