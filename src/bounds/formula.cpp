// Compiles a formula to a program whose slots are reused as soon as they are free.
#include <algorithm>

#include "bounds/formula.hpp"
#include "core/error.hpp"

namespace tessera {
namespace {

using kernels::Op;
using Id = Formula::Id;

template <class T>
class Compiler {
 public:
  // `sourced` are the input nodes, in their batch's order.
  Compiler(const Formula& formula, const Domain& inputs, const std::vector<Id>& sourced)
      : nodes_(formula.nodes()),
        inputs_(inputs),
        plans_(nodes_.size()),
        side_(inputs.size()),
        sourced_(sourced) {
    for (std::size_t i = 0; i < inputs.size(); ++i)
      side_[i] = inputs[i].is_fixed() ? -1 : program_.variables++;
  }

  // Each of `roots` has a node as its number.
  kernels::Program<T> compile(const std::vector<Enclosure::Output>& roots) {
    program_.outputs = static_cast<int>(roots.size());
    std::multimap<Id, int> outputs;
    for (int output = 0; output < program_.outputs; ++output) {
      outputs.emplace(roots[output].number, output);
      need(roots[output].number, kernels::held_bit(output), contracts(roots[output]));
    }
    for (Id id = static_cast<Id>(nodes_.size()) - 1; id >= 0; --id) {
      if (plans_[id].uses == 0 || nodes_[id].a < 0) continue;
      for (const Id operand : {nodes_[id].a, nodes_[id].b})
        need(operand, plans_[id].serves, plans_[id].required);
    }
    for (Id id = 0; id < static_cast<Id>(nodes_.size()); ++id) {
      if (plans_[id].uses > 0 && nodes_[id].a >= 0) emit_operation(id);
      for (auto at = outputs.lower_bound(id); at != outputs.upper_bound(id); ++at) {
        const Enclosure::Output& root = roots[at->second];
        program_.instructions.push_back(
            {.op = Op::output,
             .a = source_of(id),
             .number = at->second,
             .serves = kernels::held_bit(at->second),
             .required = contracts(root),
             .value = kernels::narrow<T>(root.allowed.value_or(kernels::entire<double>()))});
        release(id);
      }
    }
    return std::move(program_);
  }

 private:
  struct Plan {
    int uses = 0;
    int serves = 0;
    bool required = false;
    kernels::Source source{-1};
  };

  // Nothing is propagated back through a model.
  [[nodiscard]] bool contracts(const Enclosure::Output& root) const {
    return root.allowed && sourced_.empty();
  }

  void need(Id id, int serves, bool required) {
    ++plans_[id].uses;
    plans_[id].serves |= serves;
    plans_[id].required = plans_[id].required || required;
  }

  kernels::Source emit(Id id, kernels::Instruction<T> step, std::uint32_t variables) {
    Plan& plan = plans_[id];
    plan.source =
        step.to = {take_slot(), static_cast<int>(program_.instructions.size()), variables};
    step.serves = plan.serves;
    step.required = plan.required;
    program_.instructions.push_back(step);
    return plan.source;
  }

  // A constant, variable or input is loaded when first needed.
  kernels::Source source_of(Id id) {
    if (plans_[id].source.slot >= 0) return plans_[id].source;
    const Formula::Node& node = nodes_[id];
    if (node.op == Op::input) {
      const auto place = static_cast<int>(std::ranges::find(sourced_, id) - sourced_.begin());
      return emit(id, {.op = Op::input, .number = place}, ~0U);
    }
    if (node.op == Op::constant) return emit(id, {.value = kernels::narrow<T>(node.value)}, 0);
    const Variable& variable = inputs_[node.number];
    const int side = side_[node.number];
    if (side < 0) return emit(id, {.value = kernels::narrow<T>(variable.lower)}, 0);
    return emit(id,
                {.op = Op::variable,
                 .number = side,
                 .value = kernels::narrow<T>(variable.middle()),
                 .radius = kernels::narrow<T>(variable.radius())},
                1U << side);
  }

  void emit_operation(Id id) {
    const Formula::Node& node = nodes_[id];
    const kernels::Source a = source_of(node.a);
    const kernels::Source b = source_of(node.b);
    release(node.a);
    release(node.b);
    emit(id, {.op = node.op, .a = a, .b = b, .number = node.number}, a.uses | b.uses);
  }

  int take_slot() {
    if (free_.empty()) return program_.slots++;
    const int slot = free_.back();
    free_.pop_back();
    return slot;
  }

  void release(Id id) {
    if (--plans_[id].uses == 0) free_.push_back(plans_[id].source.slot);
  }

  const std::vector<Formula::Node>& nodes_;
  const Domain& inputs_;
  std::vector<Plan> plans_;
  std::vector<int> side_, sourced_, free_;
  kernels::Program<T> program_;
};

class FormulaEnclosure final : public EnclosureOf<FormulaEnclosure> {
 public:
  FormulaEnclosure(Formula formula, std::vector<Id> outputs, int variables,
                   std::shared_ptr<const Enclosure> source)
      : formula_(std::move(formula)),
        outputs_(std::move(outputs)),
        variables_(variables),
        source_(std::move(source)) {
    const auto& nodes = formula_.nodes();
    std::vector<bool> used(nodes.size());
    for (const Id id : outputs_) used[id] = true;
    for (Id id = static_cast<Id>(nodes.size()) - 1; id >= 0; --id) {
      if (used[id] && nodes[id].op == Op::input) inputs_.push_back(id);
      if (used[id] && nodes[id].a >= 0) used[nodes[id].a] = used[nodes[id].b] = true;
    }
    std::ranges::stable_sort(inputs_, {}, [&](Id id) { return nodes[id].number; });
  }

  [[nodiscard]] int inputs() const override { return variables_; }
  [[nodiscard]] int outputs() const override { return static_cast<int>(outputs_.size()); }

  [[nodiscard]] bool suits_single(const Request& request) const override {
    return !inputs_.empty() && source_->suits_single(for_source(request));
  }

  template <class T>
  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<T>> make(const kernels::Device& device,
                                                                  const Request& request) const {
    for (const Variable& variable : request.domain) {
      if (std::is_same_v<T, float> &&
          !(abs(hull(variable.lower, variable.upper)).hi < kernels::Format<float>::largest))
        throw InputError(variable.name +
                         " is out of the range of single precision; use --precision double");
    }
    std::vector<Output> roots = request.outputs;
    for (Output& root : roots) root.number = outputs_[root.number];
    return kernels::make_program_kernel<T>(
        device, Compiler<T>(formula_, request.domain, inputs_).compile(roots), request.method,
        request.compile,
        inputs_.empty() ? nullptr : source_->kernel<T>(device, for_source(request)));
  }

 private:
  [[nodiscard]] Request for_source(const Request& request) const {
    Request own{request.domain, {}, request.method};
    for (const Id id : inputs_)
      own.outputs.push_back({formula_.nodes()[id].number, formula_.nodes()[id].minus});
    return own;
  }

  Formula formula_;
  std::vector<Id> outputs_;
  int variables_;
  std::shared_ptr<const Enclosure> source_;
  std::vector<Id> inputs_;  // the nodes of the source's outputs that are used
};

}  // namespace

std::shared_ptr<const Enclosure> enclose(Formula formula, std::vector<Id> outputs, int variables,
                                         std::shared_ptr<const Enclosure> source) {
  return std::make_shared<FormulaEnclosure>(std::move(formula), std::move(outputs), variables,
                                            std::move(source));
}

}  // namespace tessera
