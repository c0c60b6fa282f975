#include "prove/outputs.hpp"

#include <algorithm>
#include <cmath>
#include "kernels/enclosure/interruptible.hpp"
#include "kernels/interval/elementary.hpp"

namespace tessera::prove {

using kernels::Op;
using Id = Formula::Id;

namespace {

using kernels::point;

// Where the link reaches `level`. ReLU is 0 over a whole half-line; `from_above` takes its end.
Enclosed invert_link(Activation link, double level, bool from_above) {
  if (link == Activation::identity) return point(level);
  if (link == Activation::relu)
    return point(level > 0 || (level == 0 && from_above) ? level : -HUGE_VAL);
  const double least = link == Activation::tanh ? -1 : 0;
  if (level <= least) return point(-HUGE_VAL);
  if (link == Activation::exp)
    return level == HUGE_VAL ? point(level) : kernels::log_image(point(level)).range;
  if (level >= 1) return point(HUGE_VAL);
  const Enclosed odds = (point(level) - point(least)) / (point(1.0) - point(level));
  return kernels::log_image(odds).range * point(link == Activation::tanh ? 0.5 : 1.0);
}

}  // namespace

Limit before_link(Activation link, const Limit& limit, bool is_upper) {
  const bool from_above = is_upper != limit.strict;
  return {{invert_link(link, limit.value.lo, from_above).lo,
           invert_link(link, limit.value.hi, from_above).hi},
          limit.strict};
}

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

bool Outputs::is_total(Id id) const {
  const std::set total{Op::constant, Op::variable, Op::input,  Op::add, Op::subtract, Op::multiply,
                       Op::min,      Op::max,      Op::negate, Op::abs, Op::square};
  std::vector<bool> is_so(id + 1);
  for (Id at = 0; at <= id; ++at) {
    const Formula::Node& node = formula_.nodes()[at];
    is_so[at] = numbers_.contains(at) ||
                (total.contains(node.op) && (node.a < 0 || (is_so[node.a] && is_so[node.b])));
  }
  return is_so[id];
}

// A choice would hold where one operand is undefined, which the extreme does not.
void Outputs::split_extremes(Condition& leaf) {
  const auto is_extreme = [&](Id id) {
    const Op op = formula_.nodes()[id].op;
    return (op == Op::max || op == Op::min) && !numbers_.contains(id);
  };
  if (!leaf.constraint) return;
  const Constraint whole = *leaf.constraint;
  const Formula::Node node = formula_.nodes()[whole.subject];
  const bool is_difference = node.op == Op::subtract,
             is_subtracted = is_difference && !is_extreme(node.a);
  const Id id = !is_difference ? whole.subject : is_subtracted ? node.b : node.a;
  if (!is_extreme(id) || !is_total(id)) return;
  const Formula::Node extreme = formula_.nodes()[id];
  Condition both;
  for (const bool is_upper : {false, true}) {
    if (is_point((is_upper ? whole.upper : whole.lower).value, is_upper ? HUGE_VAL : -HUGE_VAL))
      continue;
    std::vector<Condition> parts;
    for (const Id operand : {extreme.a, extreme.b}) {
      Constraint part{!is_difference  ? operand
                      : is_subtracted ? formula_.apply(Op::subtract, node.a, operand)
                                      : formula_.apply(Op::subtract, operand, node.b)};
      (is_upper ? part.upper : part.lower) = is_upper ? whole.upper : whole.lower;
      split_extremes(parts.emplace_back(Condition{part}));
    }
    const bool needs_all = ((extreme.op == Op::max) == is_upper) != is_subtracted;
    both.members.push_back(needs_all ? Condition{std::nullopt, parts} : Condition::any_of(parts));
  }
  if (!both.members.empty()) leaf = std::move(both);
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
