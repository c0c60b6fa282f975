// A network's steps on one CPU thread. The compiler vectorises each along its rows.
#include "kernels/mlp/backend.hpp"

namespace tessera::kernels::mlp::TESSERA_ISA {

// The step is copied, so that the compiler knows that no store changes it.
template <class Step>
void run(const Step& step, Span rows, Span columns) {
  const Step own = step;
  for (int row = rows.first; row < rows.end; ++row) {
#pragma omp simd
    for (int column = columns.first; column < columns.end; ++column) own(row, column);
  }
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a type
#define TESSERA_INSTANTIATE(Step) template void run(const Step&, Span, Span);
TESSERA_MLP_STEPS(TESSERA_INSTANTIATE)

}  // namespace tessera::kernels::mlp::TESSERA_ISA
