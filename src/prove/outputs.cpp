#include "prove/outputs.hpp"

#include <algorithm>
#include <cmath>
#include "kernels/enclosure/interruptible.hpp"

namespace tessera::prove {

using kernels::Op;
using Id = Formula::Id;

Id Outputs::node(int number) {
  const Id found = model_.link() == Activation::softmax
                       ? softmax(number)
                       : formula_.apply(model_.link(), formula_.input(first_ + number));
  numbers_[found] = number;
  return found;
}

Id Outputs::softmax(int number) {
  Id sum = formula_.constant({1, 1});
  for (int other = 0; other < count(); ++other) {
    if (other != number)
      sum = formula_.apply(
          Op::add, sum, formula_.apply(Op::exp, formula_.input(first_ + other, first_ + number)));
  }
  return formula_.apply(Op::reciprocal, sum);
}

Condition Outputs::answers(int number, bool holds) {
  if (model_.marks_classes())
    return {compare(formula_, formula_.input(first_ + count() + number), holds ? ">" : "<",
                    formula_.constant({0.5, 0.5}))};
  std::vector<Condition> contests;
  for (int other = 0; other < count(); ++other) {
    if (other == number) continue;
    // Each pair has one difference, the earlier class's less the later's.
    const Id earlier = node(std::min(number, other));
    Constraint one = compare(formula_, earlier, (number < other) == holds ? ">=" : "<",
                             node(std::max(number, other)));
    compare_before_link(one);
    contests.push_back({one});
  }
  return holds ? Condition{std::nullopt, contests} : Condition::any_of(contests);
}

void Outputs::compare_before_link(Constraint& constraint) {
  const auto is_sign = [](Enclosed x) { return x.lo == x.hi && (x.lo == 0 || std::isinf(x.lo)); };
  const Formula::Node node = formula_.nodes()[constraint.subject];
  if (node.op == Op::subtract && model_.link() != Activation::relu && numbers_.contains(node.a) &&
      numbers_.contains(node.b) && is_sign(constraint.lower.value) &&
      is_sign(constraint.upper.value))
    constraint.subject = formula_.input(first_ + numbers_[node.a], first_ + numbers_[node.b]);
}

std::optional<Enclosure::Output> Outputs::direct(Id id) const {
  const Formula::Node& node = formula_.nodes()[id];
  if (node.op == Op::input) return Enclosure::Output{node.number, node.minus};
  if (model_.link() == Activation::softmax || !numbers_.contains(id)) return std::nullopt;
  return Enclosure::Output{numbers_.at(id)};
}

std::shared_ptr<const Enclosure> readout_of(const std::shared_ptr<const Enclosure>& model) {
  Formula formula;
  Outputs outputs(*model, formula);
  std::vector<Id> nodes(outputs.count());
  for (int number = 0; number < outputs.count(); ++number) nodes[number] = outputs.node(number);
  return enclose(std::move(formula), nodes, model->inputs(), model);
}

std::vector<PointValue> values_at(const Enclosure& function, const Enclosure::Request& request) {
  constexpr int columns = 32;
  const auto kernel = function.kernel<double>({}, request);
  const kernels::EnclosureShape shape = kernel->shape();
  std::vector<double> bounds(std::size_t{columns} * shape.bound_rows());
  std::vector<double> scratch(std::size_t{columns} * shape.scratch_rows);
  const int count = 1;
  check_interrupt();
  kernels::bound_interruptibly<double>(*kernel,
                                       {nullptr, bounds.data(), scratch.data(), &count, columns});
  std::vector<PointValue> values(shape.outputs);
  for (int number = 0; number < shape.outputs; ++number) {
    const auto rows =
        kernels::Reals<double>{bounds.data(), columns}.from(number * kernels::rows_per_value(0));
    const Enclosed range{rows[kernels::Row::lo], rows[kernels::Row::hi]};
    values[number] = {range, !is_empty(range) && rows[kernels::Row::partial] == 0};
  }
  return values;
}

std::vector<Enclosed> outputs_at(const Enclosure& function, const Domain& point) {
  Enclosure::Request request{point, std::vector<Enclosure::Output>(function.outputs())};
  for (int number = 0; number < function.outputs(); ++number)
    request.outputs[number].number = number;
  std::vector<Enclosed> outputs(function.outputs());
  std::ranges::transform(values_at(function, request), outputs.begin(), &PointValue::range);
  return outputs;
}

}  // namespace tessera::prove
