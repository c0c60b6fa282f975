#include "kernels/enclosure/steps.hpp"

namespace tessera::kernels {
namespace {

// Boxes take different paths through a tree, so the CPU takes them one at a time.
template <class T>
class StepsKernel final : public EnclosureKernel<T> {
 public:
  StepsKernel(const Device& device, const std::vector<StepEntry>& entries,
              const std::vector<int>& members, const std::vector<StepSum>& sums, int variables)
      : device_(device),
        entries_(device, entries),
        members_(device, members),
        sums_(device, sums),
        view_{entries_.data(), members_.data(), sums_.data(), variables,
              static_cast<int>(sums.size())} {}

  [[nodiscard]] EnclosureShape shape() const override {
    return {view_.variables, view_.outputs, false, 0,
            100 + 50 * static_cast<double>(entries_.size())};
  }

  void bound(const Batch<T>& batch) const override {
    if constexpr (has_cuda) {
      if (device_.gpu) return cuda::bound_steps(*device_.gpu, view_, batch);
    }
    for (int box = 0; box < *batch.count; ++box)
      bound_steps<T>(view_, batch.template sides_at<T>(box), batch.template held_at<T>(box),
                     {batch.bounds + box, batch.capacity});
  }

 private:
  Device device_;
  Buffer<StepEntry> entries_;
  Buffer<int> members_;
  Buffer<StepSum> sums_;
  StepsView view_;
};

}  // namespace

template <class T>
std::unique_ptr<EnclosureKernel<T>> make_steps_kernel(const Device& device,
                                                      const std::vector<StepEntry>& entries,
                                                      const std::vector<int>& members,
                                                      const std::vector<StepSum>& sums,
                                                      int variables) {
  return std::make_unique<StepsKernel<T>>(device, entries, members, sums, variables);
}

template std::unique_ptr<EnclosureKernel<float>> make_steps_kernel(const Device&,
                                                                   const std::vector<StepEntry>&,
                                                                   const std::vector<int>&,
                                                                   const std::vector<StepSum>&,
                                                                   int);
template std::unique_ptr<EnclosureKernel<double>> make_steps_kernel(const Device&,
                                                                    const std::vector<StepEntry>&,
                                                                    const std::vector<int>&,
                                                                    const std::vector<StepSum>&,
                                                                    int);

}  // namespace tessera::kernels
