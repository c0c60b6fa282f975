// Turns a condition into target intervals and gates, moving the function's link to the other side.
#include <fmt/core.h>

#include <algorithm>

#include "kernels/sivia/gates.hpp"
#include "prove/outputs.hpp"
#include "prove/problem.hpp"

namespace tessera::prove {
namespace {

constexpr double infinity = Constraint::infinity;

// The least `T` that meets a lower limit at `level`.
template <class T>
T min_allowed(double level, bool strict) {
  const T least = kernels::narrow_up<T>(level);
  return strict && least == level && level > -infinity && level < infinity ? kernels::next_up(least)
                                                                           : least;
}

// The constraints on one value within a conjunction make one test. They come before its gates.
void add_members(Problem& problem, const Condition& gate, int depth) {
  if (depth > kernels::deepest_gate)
    throw InputError(fmt::format("'and', 'or' and 'all but' alternate more than {} deep",
                                 kernels::deepest_gate));
  std::vector<Test>& tests = problem.tests;
  std::map<int, std::size_t> joined;
  for (const Condition& member : gate.members) {
    const auto& one = member.constraint;
    if (!one) continue;
    if (gate.spare > 0 || !joined.contains(one->subject)) {
      joined[one->subject] = tests.size();
      tests.push_back({{one->subject}, {}});
    }
    tests[joined[one->subject]].limits.push_back(*one);
  }
  for (const Condition& member : gate.members) {
    if (member.constraint) continue;
    const auto first = static_cast<int>(tests.size());
    add_members(problem, member, depth + 1);
    ++tests[first].opens;
    ++tests.back().closes;
    kernels::Gate own{member.spare, 0};
    for (int test = first; test < std::min(static_cast<int>(tests.size()), kernels::shared_bit);
         ++test)
      own.members |= kernels::held_bit(test);
    problem.gates.push_back(own);
  }
}

Enclosed allowed_by(const Test& test) {
  Enclosed allowed = kernels::entire<double>();
  for (const Constraint& one : test.limits)
    allowed = intersect(allowed, Enclosed{one.lower.value.lo, one.upper.value.hi});
  return allowed;
}

}  // namespace

void Problem::arrange(const Condition& condition) {
  const bool is_conjunction = !condition.constraint && condition.spare == 0;
  add_members(*this, is_conjunction ? condition : Condition{std::nullopt, {condition}}, 0);
}

Enclosure::Request Problem::request(kernels::Method method, bool contracts) const {
  Enclosure::Request wanted{inputs, {}, method};
  for (const Test& test : tests) {
    contracts = contracts && test.opens == 0 && function->link() == Activation::identity;
    wanted.outputs.push_back(test.output);
    if (contracts) wanted.outputs.back().allowed = allowed_by(test);
  }
  return wanted;
}

template <class T>
std::vector<kernels::TargetInterval<T>> Problem::targets() const {
  constexpr T all = kernels::Format<T>::infinity;
  std::vector<kernels::TargetInterval<T>> found;
  for (const Test& test : tests) {
    const Activation link = test.output.minus < 0 ? function->link() : Activation::identity;
    kernels::TargetInterval<T> target{-all, all, -all, all, test.opens, test.closes};
    Enclosed allowed = kernels::entire<double>();
    for (const Constraint& constraint : test.limits) {
      const Limit lower = before_link(link, constraint.lower, false);
      const Limit upper = before_link(link, constraint.upper, true);
      target.inner_lo = std::max(target.inner_lo, min_allowed<T>(lower.value.hi, lower.strict));
      target.outer_lo = std::max(target.outer_lo, min_allowed<T>(lower.value.lo, lower.strict));
      target.inner_hi = std::min(target.inner_hi, -min_allowed<T>(-upper.value.lo, upper.strict));
      target.outer_hi = std::min(target.outer_hi, -min_allowed<T>(-upper.value.hi, upper.strict));
      allowed = intersect(allowed, Enclosed{lower.value.lo, upper.value.hi});
    }
    // The constraints may contradict each other.
    found.push_back(is_empty(allowed) || is_refuted
                        ? kernels::TargetInterval<T>{all, -all, all, -all, test.opens, test.closes}
                        : target);
  }
  return found;
}

template std::vector<kernels::TargetInterval<float>> Problem::targets() const;
template std::vector<kernels::TargetInterval<double>> Problem::targets() const;

Domain Problem::inputs_with(const std::vector<std::optional<double>>& values) const {
  Domain fixed = inputs;
  auto value = values.begin();
  for (Variable& variable : fixed) {
    if (variable.is_fixed()) continue;
    if (const std::optional<double> own = *value++) variable = variable.fixed_at(*own);
  }
  return fixed;
}

kernels::BoxStatus Problem::status_at(const Domain& point) const {
  Enclosure::Request wanted = request();
  wanted.domain = point;
  const std::vector<PointValue> values = values_at(*function, wanted);
  const std::vector<kernels::TargetInterval<double>> allowed = targets<double>();
  kernels::Logic<double>::Stack stack;
  kernels::Logic<double> logic(gates.data(), stack);
  for (std::size_t test = 0; test < values.size(); ++test) {
    const PointValue& value = values[test];
    const bool holds = value.is_defined && value.range.lo >= allowed[test].inner_lo &&
                       value.range.hi <= allowed[test].inner_hi;
    const bool fails = is_empty(value.range) || value.range.hi < allowed[test].outer_lo ||
                       value.range.lo > allowed[test].outer_hi;
    logic.add(allowed[test], {fails ? 1.0 : 0.0, holds && !fails ? 0.0 : 1.0});
  }
  return logic.lost.hi == 0   ? kernels::BoxStatus::inner
         : logic.lost.lo >= 1 ? kernels::BoxStatus::outer
                              : kernels::BoxStatus::boundary;
}

}  // namespace tessera::prove
