// The rules for a model's own grid and its steps on a GPU: a thread owns a box.
#include "kernels/device/cuda.cuh"
#include "kernels/enclosure/probability.hpp"
#include "kernels/enclosure/steps.hpp"

namespace tessera::kernels::cuda {
namespace {

template <class T>
__global__ void enclose_steps(const StepsView steps, const Batch<T> batch) {
  const int box = thread_index();
  if (box >= *batch.count) return;
  kernels::bound_steps<T>(steps, batch.template sides_at<T>(box), batch.template held_at<T>(box),
                          {batch.bounds + box, batch.capacity});
}

template <class T>
__global__ void enter(const __grid_constant__ GridView grid,
                      const __grid_constant__ ProbabilityView view, int weight_row,
                      const Batch<T> batch) {
  if (thread_index() < *batch.count) enter_box(grid, view, weight_row, batch, thread_index());
}

template <class T>
__global__ void leave(const __grid_constant__ GridView grid,
                      const __grid_constant__ ProbabilityView view, const EnclosureShape shape,
                      const Batch<T> batch) {
  if (thread_index() < *batch.count) leave_box(grid, view, shape, batch, thread_index());
}

}  // namespace

template <class T>
void bound_steps(const Gpu& gpu, const StepsView& steps, const Batch<T>& batch) {
  launch(gpu, {batch.capacity, 128}, enclose_steps<T>, steps, batch);
}

template <class T>
void enter_boxes(const Gpu& gpu, const GridView& grid, const ProbabilityView& view, int weight_row,
                 const Batch<T>& batch) {
  launch(gpu, {batch.capacity, 128}, enter<T>, grid, view, weight_row, batch);
}

template <class T>
void leave_boxes(const Gpu& gpu, const GridView& grid, const ProbabilityView& view,
                 const EnclosureShape& shape, const Batch<T>& batch) {
  launch(gpu, {batch.capacity, 128}, leave<T>, grid, view, shape, batch);
}

template void bound_steps(const Gpu&, const StepsView&, const Batch<float>&);
template void bound_steps(const Gpu&, const StepsView&, const Batch<double>&);
template void enter_boxes(const Gpu&, const GridView&, const ProbabilityView&, int,
                          const Batch<float>&);
template void enter_boxes(const Gpu&, const GridView&, const ProbabilityView&, int,
                          const Batch<double>&);
template void leave_boxes(const Gpu&, const GridView&, const ProbabilityView&,
                          const EnclosureShape&, const Batch<float>&);
template void leave_boxes(const Gpu&, const GridView&, const ProbabilityView&,
                          const EnclosureShape&, const Batch<double>&);

}  // namespace tessera::kernels::cuda
