#include "kernels/enclosure/program.hpp"

#include <algorithm>

#include "kernels/enclosure/backend.hpp"
#include "kernels/enclosure/program_rule.hpp"

namespace tessera::kernels {
namespace {

template <class T>
class ProgramKernel final : public EnclosureKernel<T> {
 public:
  ProgramKernel(const Device& device, const Program<T>& program, bool linear,
                std::unique_ptr<EnclosureKernel<T>> inputs)
      : device_(device), instructions_(device, program.instructions), inputs_(std::move(inputs)) {
    const EnclosureShape before = inputs_ ? inputs_->shape() : EnclosureShape{};
    const int length = static_cast<int>(program.instructions.size());
    const int slot_rows = program.slots * rows_per_slot(program.variables);
    view_ = {instructions_.data(), length, program.variables, slot_rows,
             before.bound_rows(),  linear};
    const bool on_chip = device.gpu && cuda::slots_fit_on_chip<T>(slot_rows);
    shape_ = {program.variables, program.outputs, false,
              view_.input_rows + std::max(before.scratch_rows, on_chip ? 0 : slot_rows),
              before.operations + length * (150.0 + 5 * program.variables)};
  }

  [[nodiscard]] EnclosureShape shape() const override { return shape_; }

  void bound(const Batch<T>& batch) const override {
    if (inputs_) {
      T* rest = batch.scratch + static_cast<std::ptrdiff_t>(view_.input_rows) * batch.capacity;
      inputs_->bound({batch.cells, batch.scratch, rest, batch.count, batch.capacity});
    }
    if (!device_.gpu) return TESSERA_PICK_ISA(device_.isa, bound_program(view_, batch));
    if constexpr (has_cuda) cuda::bound_program(*device_.gpu, view_, batch);
  }

 private:
  Device device_;
  Buffer<Instruction<T>> instructions_;
  std::unique_ptr<EnclosureKernel<T>> inputs_;
  ProgramView<T> view_{};
  EnclosureShape shape_;
};

}  // namespace

template <class T>
std::unique_ptr<EnclosureKernel<T>> make_program_kernel(
    const Device& device, const Program<T>& program, bool linear,
    std::unique_ptr<EnclosureKernel<T>> inputs) {
  return std::make_unique<ProgramKernel<T>>(device, program, linear, std::move(inputs));
}

template std::unique_ptr<EnclosureKernel<float>> make_program_kernel(
    const Device&, const Program<float>&, bool, std::unique_ptr<EnclosureKernel<float>>);
template std::unique_ptr<EnclosureKernel<double>> make_program_kernel(
    const Device&, const Program<double>&, bool, std::unique_ptr<EnclosureKernel<double>>);

}  // namespace tessera::kernels
