#include "kernels/sivia/projection.hpp"

#include <bit>
#include <utility>

#include "kernels/device/columns.hpp"
#include "kernels/sivia/backend.hpp"
#include "kernels/sivia/projection_rule.hpp"

namespace tessera::kernels {
namespace {

// A CPU runs so many nested searches side by side, and a GPU one for each box.
constexpr int nested_columns = 32;
constexpr double usual_nested_boxes = 200;

class ProjectionKernel final : public EnclosureKernel<double> {
 public:
  ProjectionKernel(const Device& device, FrontierPlan<double> plan, Quantifier quantifier)
      : device_(device),
        plan_(std::move(plan)),
        targets_(device, plan_.targets),
        gates_(device, plan_.gates),
        classifier_(make_classifier(plan_, targets_.data(), gates_.data())),
        quantifier_(quantifier) {}

  [[nodiscard]] EnclosureShape shape() const override {
    const EnclosureShape& inner = classifier_.shape;
    const int free = inner.variables - std::popcount(quantifier_.sides);
    return {free, 1, false,
            1 + NestedRow::scores + free + (NestedStep::max_pending + 1) * (inner.variables + 1) +
                inner.bound_rows() + inner.scratch_rows,
            usual_nested_boxes * (inner.operations + 1000)};
  }

  void bound(const Batch<double>& batch) const override {
    const int boxes = read(batch.count), width = classifier_.shape.variables + 1;
    if (boxes == 0) return;
    const int stride = device_.gpu ? batch.capacity : nested_columns,
              columns = std::min(boxes, stride);
    double* next = batch.scratch;
    const auto take = [&](int rows) {
      return std::exchange(next, next + std::ptrdiff_t{rows} * stride);
    };
    int* counts = reinterpret_cast<int*>(take(1));
    double* state = take(NestedRow::scores + shape().variables);
    auto* cells = reinterpret_cast<std::int64_t*>(take(width));
    auto* stack = reinterpret_cast<std::int64_t*>(take(NestedStep::max_pending * width));
    double* bounds = take(classifier_.shape.bound_rows());
    const Batch<double> inner{cells,   bounds,    next,
                              counts,  stride,    cells + std::ptrdiff_t{width - 1} * stride,
                              nullptr, batch.halt};
    NestedStep step{classifier_,
                    quantifier_.sides,
                    quantifier_.discrete,
                    shape().variables,
                    quantifier_.is_universal,
                    batch,
                    inner,
                    boxes,
                    columns,
                    cells,
                    stack,
                    state,
                    counts + 1};
    for_each_column(device_, 1, stride, step);
    step.begins = false;
    do {
      const std::array fresh{columns, 0};
      device_.copy(View<int>{counts, 2, device_.place()}, host_view(fresh));
      for (int turn = 0; turn < (device_.gpu ? 8 : 1); ++turn) {
        plan_.enclosure->bound(inner);
        for_each_column(device_, 1, padded_columns(columns), step);
      }
    } while (read(counts + 1) != 0 && (device_.gpu || batch.halt == nullptr || *batch.halt == 0));
  }

 private:
  [[nodiscard]] int read(const int* from) const {
    int value = 0;
    device_.copy(View<int>{&value, 1}, View<const int>{from, 1, device_.place()});
    return value;
  }

  Device device_;
  FrontierPlan<double> plan_;
  Buffer<TargetInterval<double>> targets_;
  Buffer<Gate> gates_;
  ClassifierPlan<double> classifier_;
  Quantifier quantifier_;
};

}  // namespace

std::unique_ptr<EnclosureKernel<double>> make_projection_kernel(const Device& device,
                                                                FrontierPlan<double> plan,
                                                                Quantifier quantifier) {
  return std::make_unique<ProjectionKernel>(device, std::move(plan), quantifier);
}

}  // namespace tessera::kernels
