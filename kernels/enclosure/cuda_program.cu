// A program's rules on a GPU: a thread owns a box, and threads share nothing.
#include "kernels/device/cuda.cuh"
#include "kernels/enclosure/backend.hpp"
#include "kernels/enclosure/contract_rule.hpp"
#include "kernels/enclosure/program_rule.hpp"

namespace tessera::kernels::cuda {
namespace {

template <class T>
__global__ void __launch_bounds__(program_block)
    enclose_program(const ProgramView<T> program, const Batch<T> batch) {
  extern __shared__ double on_chip[];
  const int box = thread_index();
  if (box >= *batch.count) return;
  const Reals<T> scratch{batch.scratch + box, batch.capacity};
  const Reals<T> slots = slots_fit_on_chip<T>(program.slot_rows)
                             ? Reals<T>{reinterpret_cast<T*>(on_chip) + threadIdx.x, program_block}
                             : scratch.from(program.input_rows);
  const Workspace<T> space{batch.template sides_at<T>(box),
                           batch.template held_at<T>(box),
                           scratch,
                           slots,
                           {batch.bounds + box, batch.capacity}};
  Interpreter<T>(program.variables, program.method, space)
      .run(program.instructions, program.length);
}

template <class T>
__global__ void __launch_bounds__(program_block)
    contract_boxes(const __grid_constant__ ProgramView<T> program, const Batch<T> batch) {
  const int box = thread_index();
  if (box >= *batch.count) return;
  Contractor<T>(program, {batch.cells + box, batch.capacity}, {batch.scratch + box, batch.capacity})
      .run(batch.template held_at<T>(box), {batch.bounds + box, batch.capacity});
}

}  // namespace

template <class T>
void bound_program(const Gpu& gpu, const ProgramView<T>& program, const Batch<T>& batch) {
  const std::size_t rows = slots_fit_on_chip<T>(program.slot_rows) ? program.slot_rows : 0;
  launch(gpu, {batch.capacity, program_block, sizeof(T) * program_block * rows}, enclose_program<T>,
         program, batch);
}

template <class T>
void contract_program(const Gpu& gpu, const ProgramView<T>& program, const Batch<T>& batch) {
  launch(gpu, {batch.capacity, program_block}, contract_boxes<T>, program, batch);
}

template void bound_program(const Gpu&, const ProgramView<float>&, const Batch<float>&);
template void bound_program(const Gpu&, const ProgramView<double>&, const Batch<double>&);
template void contract_program(const Gpu&, const ProgramView<float>&, const Batch<float>&);
template void contract_program(const Gpu&, const ProgramView<double>&, const Batch<double>&);

}  // namespace tessera::kernels::cuda
