// A probability is p = 1 / (1 + sum of exp(d_j)), where d_j is another class's logit less its own.
// So p >= c says that m = ln(sum of exp(d_j)) is at most -logit(c). For n other classes,
//   max d_j <= m <= max d_j + ln n,  and by Jensen's inequality  mean d_j + ln n <= m.
#include "prove/verify/logits.hpp"

#include "kernels/interval/elementary.hpp"
#include "prove/outputs.hpp"

namespace tessera::prove::verify {
namespace {

// Returns the d_j, or none if the node is no such probability.
std::vector<Formula::Id> exponents_of(const Formula& formula, Formula::Id probability) {
  using kernels::Op;
  const std::vector<Formula::Node>& nodes = formula.nodes();
  if (nodes[probability].op != Op::reciprocal) return {};
  std::vector<Formula::Id> exponents;
  const Formula::Node* sum = &nodes[nodes[probability].a];
  while (sum->op == Op::add) {
    const Formula::Node *rest = &nodes[sum->a], *term = &nodes[sum->b];
    if (term->op != Op::exp) std::swap(rest, term);
    if (term->op != Op::exp) return {};
    exponents.push_back(term->a);
    sum = rest;
  }
  if (sum->op != Op::constant || !is_point(sum->value, 1)) return {};
  return exponents;
}

// The limit on m, which is at the other end.
Limit log_sum_limit(const Limit& limit, bool is_upper) {
  return {-before_link(Activation::logistic, limit, is_upper).value, limit.strict};
}

bool is_finite(const Limit& limit) {
  return std::isfinite(limit.value.lo) && std::isfinite(limit.value.hi);
}

// The limit on 1 / p, from that on m.
Limit denominator_limit(const Limit& limit) {
  if (std::isinf(limit.value.lo) && limit.value.lo == limit.value.hi) return limit;
  return {kernels::exp_image(limit.value).range + kernels::point(1.0), limit.strict};
}

}  // namespace

void limit_logits(Condition& condition, Formula& formula) {
  condition.visit([&](Condition& leaf, const Constraint& given) {
    const std::vector<Formula::Id> exponents = exponents_of(formula, given.subject);
    if (exponents.empty()) return;
    const Limit upper = log_sum_limit(given.lower, false), lower = log_sum_limit(given.upper, true);
    if (exponents.size() == 1) {
      leaf = {Constraint{exponents[0], lower, upper}};
      return;
    }
    const Enclosed count = kernels::point(static_cast<double>(exponents.size())),
                   slack = kernels::log_image(count).range;
    const Constraint exact{formula.nodes()[given.subject].a, denominator_limit(lower),
                           denominator_limit(upper)};
    std::vector<Condition> all{{exact}}, any;
    Formula::Id total = -1;
    for (const Formula::Id exponent : exponents) {
      total = total < 0 ? exponent : formula.apply(kernels::Op::add, total, exponent);
      if (is_finite(upper)) all.push_back({Constraint{.subject = exponent, .upper = upper}});
      if (is_finite(lower)) any.push_back({Constraint{exponent, {lower.value - slack}}});
    }
    if (is_finite(upper))
      all.push_back({Constraint{.subject = total, .upper = {(upper.value - slack) * count}}});
    if (!any.empty()) all.push_back(Condition::any_of(std::move(any)));
    leaf = {std::nullopt, std::move(all)};
  });
}

}  // namespace tessera::prove::verify
