// A network's steps on one CPU thread. The compiler vectorises each along its rows.
#include "kernels/mlp/backend.hpp"

namespace tessera::kernels::mlp::TESSERA_ISA {

namespace {

// The step is copied, so that the compiler knows that no store changes it.
template <class Step>
TESSERA_RULE void run_copy(const Step own, Span rows, Span columns) {
  for (int row = rows.first; row < rows.end; ++row) {
#pragma GCC ivdep
    for (int column = columns.first; column < columns.end; ++column) own(row, column);
  }
}

template <class Step>
void run_one(const Step& step, Span rows, Span columns) {
  run_copy(step, rows, columns);
}

// Each shape gets a loop of its own.
template <class T>
void run_one(const Activate<T>& step, Span rows, Span columns) {
  if (step.shape == Shape::relu)
    return run_copy(Activate<T>{step.values, Shape::relu}, rows, columns);
  if (step.shape == Shape::tanh)
    return run_copy(Activate<T>{step.values, Shape::tanh}, rows, columns);
  if (step.shape == Shape::logistic)
    run_copy(Activate<T>{step.values, Shape::logistic}, rows, columns);
}

template <class T>
void run_one(const Gather<T>& step, Span rows, Span columns) {
  for (int row = rows.first; row < rows.end; ++row)
    __builtin_memcpy(&step.to(row, columns.first), &step.rows(step.source(row), columns.first),
                     (columns.end - columns.first) * sizeof(T));
}

template <class Sum>
void run_one(Update<Sum> step, Span rows, Span columns) {
  const Clock clock = *step.clock;
  step.clock = &clock;
  run_copy(step, rows, columns);
}

}  // namespace

template <class Step>
void run(const Step& step, Span rows, Span columns) {
  run_one(step, rows, columns);
}

// NOLINTNEXTLINE(bugprone-macro-parentheses): it is a type
#define TESSERA_INSTANTIATE(Step) template void run(const Step&, Span, Span);
TESSERA_MLP_STEPS(TESSERA_INSTANTIATE)

}  // namespace tessera::kernels::mlp::TESSERA_ISA
