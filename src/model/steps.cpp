#include "model/steps.hpp"

#include <algorithm>
#include <cmath>
#include <set>

#include "kernels/enclosure/steps.hpp"

namespace tessera {
namespace {

using kernels::StepEntry;

// Lays out the part of a tree that the domain reaches. A subtree of one value becomes a leaf.
class Layout {
 public:
  explicit Layout(const Domain& inputs) : inputs_(inputs), sides_(inputs.size()) {
    for (std::size_t i = 0; i < inputs.size(); ++i)
      sides_[i] = inputs[i].is_fixed() ? -1 : variables++;
  }

  int variables = 0;
  std::vector<StepEntry> entries;

  // NOLINTNEXTLINE(misc-no-recursion): as deep as the tree
  void add(const StepTree& tree, int number, double sign, StepEntry entry) {
    const StepNode& node = tree[number];
    if (node.column >= 0 && inputs_[node.column].upper.hi <= node.threshold)
      return add(tree, node.below, sign, entry);
    if (node.column >= 0 && inputs_[node.column].lower.lo > node.threshold)
      return add(tree, node.above, sign, entry);
    const std::size_t own = entries.size();
    entry.leaf = node.column < 0;
    entry.value = sign * node.value;
    entries.push_back(entry);
    if (!entry.leaf) {
      const Variable& variable = inputs_[node.column];
      const std::uint64_t face =
          std::lower_bound(variable.faces.begin() + 1, variable.faces.end(), node.threshold) -
          variable.faces.begin();
      StepEntry child{.side = sides_[node.column],
                      .face = face << (kernels::cell_bits - variable.grid_bits())};
      add(tree, node.below, sign, child);
      child.above = true;
      add(tree, node.above, sign, child);
      if (entries.size() == own + 3 && entries[own + 1].value == entries[own + 2].value) {
        entries[own].leaf = true;
        entries[own].value = entries.back().value;
        entries.resize(own + 1);
      }
    }
    entries[own].skip = static_cast<int>(entries.size());
  }

 private:
  const Domain& inputs_;
  std::vector<int> sides_;
};

class StepEnclosure final : public Enclosure {
 public:
  StepEnclosure(int columns, int outputs, int unlike, bool marks_classes,
                std::function<StepFunction(int)> output, Activation link)
      : columns_(columns),
        outputs_(outputs),
        unlike_(unlike),
        marks_classes_(marks_classes),
        link_(link),
        output_(std::move(output)) {}

  [[nodiscard]] int inputs() const override { return columns_; }
  [[nodiscard]] int outputs() const override { return outputs_; }
  [[nodiscard]] Activation link() const override { return link_; }
  [[nodiscard]] bool marks_classes() const override { return marks_classes_; }
  [[nodiscard]] bool is_stepwise() const override { return true; }
  [[nodiscard]] bool suits_single(const Request& /*request*/) const override { return false; }

  [[nodiscard]] std::vector<std::vector<double>> thresholds() const override {
    std::vector<std::set<double>> found(columns_);
    for (int number = 0; number < unlike_; ++number) {
      for (const StepTree& tree : output_(number).trees) {
        for (const StepNode& node : tree) {
          if (node.column >= 0) found[node.column].insert(node.threshold);
        }
      }
    }
    std::vector<std::vector<double>> all(columns_);
    for (int i = 0; i < columns_; ++i) all[i].assign(found[i].begin(), found[i].end());
    return all;
  }

  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<float>> in_single(
      const kernels::Device& device, const Request& request) const override {
    return make<float>(device, request);
  }

  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<double>> in_double(
      const kernels::Device& device, const Request& request) const override {
    return make<double>(device, request);
  }

 private:
  template <class T>
  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<T>> make(const kernels::Device& device,
                                                                  const Request& request) const {
    Layout layout(request.domain);
    std::vector<kernels::StepSum> sums;
    for (const Output& output : request.outputs) {
      const auto first = static_cast<int>(layout.entries.size());
      const StepFunction own = output_(output.number);
      for (const StepTree& tree : own.trees) layout.add(tree, 0, 1, {});
      // Only classes' scores are subtracted, and those are plain sums.
      const StepFunction other = output.minus < 0 ? StepFunction{} : output_(output.minus);
      for (const StepTree& tree : other.trees) layout.add(tree, 0, -1, {});
      const auto end = static_cast<int>(layout.entries.size());
      sums.push_back(output.minus < 0
                         ? kernels::StepSum{first, end, own.scale, own.offset, own.most}
                         : kernels::StepSum{first, end, own.scale});
      sums.back().divisor = own.divisor;
    }
    return kernels::make_steps_kernel<T>(device, layout.entries, sums, layout.variables);
  }

  int columns_, outputs_, unlike_;
  bool marks_classes_;
  Activation link_;
  std::function<StepFunction(int)> output_;
};

}  // namespace

std::shared_ptr<const Enclosure> enclose_steps(int columns, int outputs, int unlike,
                                               bool marks_classes,
                                               std::function<StepFunction(int)> output,
                                               Activation link) {
  return std::make_shared<StepEnclosure>(columns, outputs, unlike, marks_classes, std::move(output),
                                         link);
}

}  // namespace tessera
