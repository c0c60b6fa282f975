// Two functions of the same inputs as one.
#include <algorithm>

#include "bounds/enclosure.hpp"

namespace tessera {
namespace {

using kernels::EnclosureKernel;

// Their outputs' rows follow one another, and they take turns with the scratch.
template <class T>
class SeriesKernel final : public EnclosureKernel<T> {
 public:
  void add(std::unique_ptr<EnclosureKernel<T>> part) {
    const kernels::EnclosureShape own = part->shape();
    shape_ = {own.variables, shape_.outputs + own.outputs, false,
              std::max(shape_.scratch_rows, own.scratch_rows), shape_.operations + own.operations};
    parts_.push_back(std::move(part));
  }

  [[nodiscard]] kernels::EnclosureShape shape() const override { return shape_; }

  void bound(const kernels::Batch<T>& batch) const override {
    kernels::Batch<T> own = batch;
    own.held = nullptr;
    for (const auto& part : parts_) {
      part->bound(own);
      own.bounds += std::ptrdiff_t{part->shape().bound_rows()} * batch.capacity;
    }
  }

 private:
  kernels::EnclosureShape shape_;
  std::vector<std::unique_ptr<EnclosureKernel<T>>> parts_;
};

class PairEnclosure final : public EnclosureOf<PairEnclosure> {
 public:
  PairEnclosure(std::shared_ptr<const Enclosure> first, std::shared_ptr<const Enclosure> second)
      : first_(std::move(first)), second_(std::move(second)) {}

  [[nodiscard]] int inputs() const override { return first_->inputs(); }
  [[nodiscard]] int outputs() const override { return first_->outputs() + second_->outputs(); }
  [[nodiscard]] bool is_stepwise() const override {
    return first_->is_stepwise() && second_->is_stepwise();
  }

  [[nodiscard]] std::vector<std::vector<double>> thresholds() const override {
    auto all = first_->thresholds();
    const auto more = second_->thresholds();
    all.resize(std::max(all.size(), more.size()));
    for (std::size_t i = 0; i < more.size(); ++i)
      all[i].insert(all[i].end(), more[i].begin(), more[i].end());
    return all;
  }

  [[nodiscard]] bool suits_single(const Request& request) const override {
    return !is_stepwise() && std::ranges::all_of(parts_of(request), [](const Part& part) {
      return part.function->is_stepwise() || part.function->suits_single(part.request);
    });
  }

  template <class T>
  [[nodiscard]] std::unique_ptr<EnclosureKernel<T>> make(const kernels::Device& device,
                                                         const Request& request) const {
    auto series = std::make_unique<SeriesKernel<T>>();
    for (const Part& part : parts_of(request))
      series->add(part.function->kernel<T>(device, part.request));
    return series;
  }

 private:
  struct Part {
    const Enclosure* function;
    Request request;
  };

  // There is a part for each run of outputs that belong to the same function.
  [[nodiscard]] std::vector<Part> parts_of(const Request& request) const {
    std::vector<Part> parts;
    for (const Output& output : request.outputs) {
      const int offset = output.number < first_->outputs() ? 0 : first_->outputs();
      const Enclosure* function = offset == 0 ? first_.get() : second_.get();
      if (parts.empty() || parts.back().function != function)
        parts.push_back({function, {request.domain, {}, request.method}});
      parts.back().request.outputs.push_back(
          {output.number - offset, output.minus < 0 ? -1 : output.minus - offset});
    }
    return parts;
  }

  std::shared_ptr<const Enclosure> first_, second_;
};

}  // namespace

std::shared_ptr<const Enclosure> enclose_both(std::shared_ptr<const Enclosure> first,
                                              std::shared_ptr<const Enclosure> second) {
  return std::make_shared<PairEnclosure>(std::move(first), std::move(second));
}

}  // namespace tessera
