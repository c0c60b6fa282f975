#include "kernels/enclosure/program.hpp"

#include <algorithm>

#include "kernels/enclosure/backend.hpp"
#include "kernels/enclosure/compiled.hpp"
#include "kernels/enclosure/program_rule.hpp"

namespace tessera::kernels {
namespace {

// Compiling takes ever longer for each instruction, so longer programs are not compiled unasked.
constexpr int max_compiled_length = 400;

template <class T>
class ProgramKernel final : public EnclosureKernel<T> {
 public:
  ProgramKernel(const Device& device, const Program<T>& program, Method method, Compile compile,
                std::unique_ptr<EnclosureKernel<T>> inputs)
      : device_(device), instructions_(device, program.instructions), inputs_(std::move(inputs)) {
    const EnclosureShape before = inputs_ ? inputs_->shape() : EnclosureShape{};
    const int length = static_cast<int>(program.instructions.size());
    const int slot_rows = program.slots * rows_per_slot(program.variables);
    view_ = {instructions_.data(), length, program.variables, program.outputs, slot_rows,
             before.bound_rows(),  method};
    const bool on_chip = device.gpu && cuda::slots_fit_on_chip<T>(slot_rows);
    const bool contracts = std::ranges::any_of(program.instructions, &Instruction<T>::required);
    shape_ = {program.variables, program.outputs, contracts,
              view_.input_rows + std::max({before.scratch_rows, on_chip ? 0 : slot_rows,
                                           contracts ? 2 * length : 0}),
              before.operations + length * (150.0 + 10 * program.variables)};
    if constexpr (has_cuda) {
      if (device.gpu && (compile == Compile::at_once ||
                         (compile == Compile::if_long && length <= max_compiled_length)))
        compiled_ =
            std::make_shared<CompiledProgram>(device.gpu, source_of(program, method), compile);
    }
  }

  [[nodiscard]] EnclosureShape shape() const override { return shape_; }

  void bound(const Batch<T>& batch) const override {
    if (inputs_) {
      T* rest = batch.scratch + static_cast<std::ptrdiff_t>(view_.input_rows) * batch.capacity;
      inputs_->bound({batch.cells, batch.scratch, rest, batch.count, batch.capacity, nullptr,
                      batch.frames, batch.halt});
    }
    if (!device_.gpu) {
      TESSERA_PICK_ISA(device_.isa, bound_program(view_, batch));
      if (shape_.contracts) TESSERA_PICK_ISA(device_.isa, contract_program(view_, batch));
    } else if constexpr (has_cuda) {
      if (!compiled_ || !compiled_->launch(&batch, batch.capacity))
        cuda::bound_program(*device_.gpu, view_, batch);
      if (shape_.contracts) cuda::contract_program(*device_.gpu, view_, batch);
    }
  }

 private:
  Device device_;
  Buffer<Instruction<T>> instructions_;
  std::unique_ptr<EnclosureKernel<T>> inputs_;
  ProgramView<T> view_{};
  EnclosureShape shape_;
  std::shared_ptr<CompiledProgram> compiled_;
};

}  // namespace

template <class T>
std::unique_ptr<EnclosureKernel<T>> make_program_kernel(
    const Device& device, const Program<T>& program, Method method, Compile compile,
    std::unique_ptr<EnclosureKernel<T>> inputs) {
  return std::make_unique<ProgramKernel<T>>(device, program, method, compile, std::move(inputs));
}

template std::unique_ptr<EnclosureKernel<float>> make_program_kernel(
    const Device&, const Program<float>&, Method, Compile, std::unique_ptr<EnclosureKernel<float>>);
template std::unique_ptr<EnclosureKernel<double>> make_program_kernel(
    const Device&, const Program<double>&, Method, Compile,
    std::unique_ptr<EnclosureKernel<double>>);

}  // namespace tessera::kernels
