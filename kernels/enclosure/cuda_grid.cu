// The rules for a model's own grid and its steps on a GPU: a thread owns a box.
#include "kernels/device/cuda.cuh"
#include "kernels/enclosure/grid.hpp"
#include "kernels/enclosure/steps.hpp"

namespace tessera::kernels::cuda {
namespace {

template <class T>
__global__ void enclose_steps(const StepsView steps, const Batch<T> batch) {
  const int box = thread_index();
  if (box >= *batch.count) return;
  kernels::bound_steps<T>(steps, {batch.cells + box, batch.capacity},
                          batch.template held_at<T>(box), {batch.bounds + box, batch.capacity});
}

template <class T>
__global__ void frame(const __grid_constant__ GridView grid, int weight_row, const Batch<T> batch) {
  const int box = thread_index();
  if (box >= *batch.count) return;
  frame_box<T>(grid, {batch.cells + box, batch.capacity}, {batch.scratch + box, batch.capacity},
               Reals<T>{batch.bounds + box, batch.capacity}.from(weight_row));
}

template <class T>
__global__ void fit(const EnclosureShape shape, const Batch<T> batch) {
  const int box = thread_index();
  if (box >= *batch.count) return;
  kernels::fit_affine_bounds<T>(shape, {batch.scratch + box, batch.capacity},
                                {batch.bounds + box, batch.capacity});
}

}  // namespace

template <class T>
void bound_steps(const Gpu& gpu, const StepsView& steps, const Batch<T>& batch) {
  launch(gpu, {batch.capacity, 128}, enclose_steps<T>, steps, batch);
}

template <class T>
void frame_boxes(const Gpu& gpu, const GridView& grid, const EnclosureShape& shape,
                 const Batch<T>& batch) {
  launch(gpu, {batch.capacity}, frame<T>, grid, shape.contraction_row(), batch);
}

template <class T>
void fit_affine_bounds(const Gpu& gpu, const EnclosureShape& shape, const Batch<T>& batch) {
  launch(gpu, {batch.capacity}, fit<T>, shape, batch);
}

template void bound_steps(const Gpu&, const StepsView&, const Batch<float>&);
template void bound_steps(const Gpu&, const StepsView&, const Batch<double>&);
template void frame_boxes(const Gpu&, const GridView&, const EnclosureShape&, const Batch<float>&);
template void frame_boxes(const Gpu&, const GridView&, const EnclosureShape&, const Batch<double>&);
template void fit_affine_bounds(const Gpu&, const EnclosureShape&, const Batch<float>&);
template void fit_affine_bounds(const Gpu&, const EnclosureShape&, const Batch<double>&);

}  // namespace tessera::kernels::cuda
