// Compiles a formula to a program whose slots are reused as soon as they are free.
#include <algorithm>

#include "core/error.hpp"
#include "sivia/formula.hpp"

namespace tessera::sivia {
namespace {

using kernels::Op;
using Id = Formula::Id;

template <class T>
class Compiler {
 public:
  Compiler(const Formula& formula, const Domain& domain)
      : nodes_(formula.nodes()), domain_(domain), uses_(nodes_.size()), slot_(nodes_.size(), -1) {}

  kernels::Program<T> compile(const std::vector<Id>& roots, const std::vector<int>& inputs) {
    program_.variables = static_cast<int>(domain_.size());
    program_.outputs = static_cast<int>(roots.size());
    inputs_ = inputs;
    for (const Id root : roots) ++uses_[root];
    for (Id id = static_cast<Id>(nodes_.size()) - 1; id >= 0; --id) {
      if (uses_[id] == 0 || nodes_[id].a < 0) continue;
      ++uses_[nodes_[id].a];
      ++uses_[nodes_[id].b];
    }
    for (Id id = 0; id < static_cast<Id>(nodes_.size()); ++id) {
      if (uses_[id] > 0 && nodes_[id].a >= 0) emit_operation(id);
      for (int output = 0; output < program_.outputs; ++output) {
        if (roots[output] != id) continue;
        program_.instructions.push_back({.op = Op::output, .a = slot_of(id), .number = output});
        release(id);
      }
    }
    return std::move(program_);
  }

 private:
  // A constant, variable or input is loaded when first needed.
  int slot_of(Id id) {
    if (slot_[id] >= 0) return slot_[id];
    const Formula::Node& node = nodes_[id];
    kernels::Instruction<T> load{.op = node.op,
                                 .to = take_slot(),
                                 .number = node.number,
                                 .value = kernels::narrow<T>(node.value)};
    if (node.op == Op::variable) {
      load.value = kernels::narrow<T>(domain_[node.number].middle());
      load.radius = kernels::narrow<T>(domain_[node.number].radius());
    } else if (node.op == Op::input) {
      load.number = static_cast<int>(std::ranges::find(inputs_, node.number) - inputs_.begin());
    }
    program_.instructions.push_back(load);
    return slot_[id] = load.to;
  }

  void emit_operation(Id id) {
    const Formula::Node& node = nodes_[id];
    const int a = slot_of(node.a);
    const int b = slot_of(node.b);
    release(node.a);
    release(node.b);
    slot_[id] = take_slot();
    program_.instructions.push_back({node.op, slot_[id], a, b, node.number});
  }

  int take_slot() {
    if (free_.empty()) return program_.slots++;
    const int slot = free_.back();
    free_.pop_back();
    return slot;
  }

  void release(Id id) {
    if (--uses_[id] == 0) free_.push_back(slot_[id]);
  }

  const std::vector<Formula::Node>& nodes_;
  const Domain& domain_;
  std::vector<int> inputs_, uses_, slot_, free_;
  kernels::Program<T> program_;
};

class FormulaEnclosure final : public Enclosure {
 public:
  FormulaEnclosure(Formula formula, std::vector<Id> outputs, int variables,
                   std::shared_ptr<const Enclosure> source)
      : formula_(std::move(formula)),
        outputs_(std::move(outputs)),
        variables_(variables),
        source_(std::move(source)) {
    for (const Formula::Node& node : formula_.nodes()) {
      if (node.op == Op::input) inputs_.push_back(node.number);
    }
  }

  [[nodiscard]] int inputs() const override { return variables_; }
  [[nodiscard]] int outputs() const override { return static_cast<int>(outputs_.size()); }

  [[nodiscard]] bool suits_single(const Request& request) const override {
    return !inputs_.empty() && source_->suits_single(for_source(request));
  }

  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<float>> in_single(
      const kernels::Device& device, const Request& request) const override {
    for (const Variable& variable : request.domain) {
      if (abs(hull(variable.lower, variable.upper)).hi < kernels::Format<float>::largest) continue;
      throw InputError(variable.name +
                       " is out of the range of single precision; use --precision double");
    }
    return make<float>(device, request);
  }

  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<double>> in_double(
      const kernels::Device& device, const Request& request) const override {
    return make<double>(device, request);
  }

 private:
  [[nodiscard]] Request for_source(const Request& request) const {
    return {request.domain, inputs_, request.linear};
  }

  template <class T>
  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<T>> make(const kernels::Device& device,
                                                                  const Request& request) const {
    std::vector<Id> roots(request.outputs.size());
    std::ranges::transform(request.outputs, roots.begin(),
                           [&](int output) { return outputs_[output]; });
    return kernels::make_program_kernel<T>(
        device, Compiler<T>(formula_, request.domain).compile(roots, inputs_), request.linear,
        inputs_.empty() ? nullptr : source_->kernel<T>(device, for_source(request)));
  }

  Formula formula_;
  std::vector<Id> outputs_;
  int variables_;
  std::shared_ptr<const Enclosure> source_;
  std::vector<int> inputs_;  // the source's outputs that are used
};

}  // namespace

std::shared_ptr<const Enclosure> enclose(Formula formula, std::vector<Id> outputs, int variables,
                                         std::shared_ptr<const Enclosure> source) {
  return std::make_shared<FormulaEnclosure>(std::move(formula), std::move(outputs), variables,
                                            std::move(source));
}

}  // namespace tessera::sivia
