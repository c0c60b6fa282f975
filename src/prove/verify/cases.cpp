#include "prove/verify/cases.hpp"

#include <fmt/core.h>

#include "core/error.hpp"

namespace tessera::prove::verify {
namespace {

using kernels::Op;
using kernels::point;

constexpr double max_sides = 1 << 24;  // of all cases together

LinearForm plus_multiple(LinearForm sum, const LinearForm& other, Enclosed factor) {
  for (const auto& [variable, own] : other.factors) {
    const auto [at, is_new] = sum.factors.try_emplace(variable, Enclosed{0, 0});
    at->second = at->second + own * factor;
    if (is_point(at->second, 0)) sum.factors.erase(at);
  }
  sum.constant = sum.constant + other.constant * factor;
  return sum;
}

std::vector<const Condition*> conjuncts_of(const Condition& condition) {
  if (condition.constraint || condition.spare > 0) return {&condition};
  std::vector<const Condition*> all;
  all.reserve(condition.members.size());
  for (const Condition& member : condition.members) all.push_back(&member);
  return all;
}

bool is_absent(const Limit& limit) {
  return std::isinf(limit.value.lo) && limit.value.lo == limit.value.hi;
}

class CaseFinder {
 public:
  explicit CaseFinder(const Statement& statement)
      : statement_(statement), formula_(statement.formula) {
    find_forms();
    std::vector<const Condition*> members = conjuncts_of(statement.condition);
    take_equations(members);
    Draft first;
    for (const Variable& input : statement.inputs) {
      const bool is_fixed = std::isfinite(input.lower.lo) && input.is_fixed();
      first.bounds.push_back({{input.lower}, {input.upper}, is_fixed});
    }
    expand(std::move(first), members, 1);
  }

  Cases found;

 private:
  struct Bounds {
    Limit lower, upper;
    bool is_fixed = false;  // by the domain
  };

  struct Draft {
    std::vector<Bounds> bounds;
    std::vector<const Condition*> members;
  };

  void find_forms() {
    constexpr std::size_t max_factors = 64;
    for (const Formula::Node& node : formula_.nodes()) {
      std::optional<LinearForm> form;
      const std::optional<LinearForm> a = node.a < 0 ? std::nullopt : forms_[node.a],
                                      b = node.b < 0 ? std::nullopt : forms_[node.b];
      if (node.op == Op::constant) form = {{}, node.value};
      if (node.op == Op::variable) form = {{{node.number, {1, 1}}}};
      if (a && b && a->factors.size() + b->factors.size() <= max_factors) {
        if (node.op == Op::add || node.op == Op::subtract)
          form = plus_multiple(*a, *b, point(node.op == Op::add ? 1.0 : -1.0));
        if (node.op == Op::negate) form = plus_multiple({}, *a, {-1, -1});
        if (node.op == Op::multiply && a->factors.empty())
          form = plus_multiple({}, *b, a->constant);
        if (node.op == Op::multiply && b->factors.empty())
          form = plus_multiple({}, *a, b->constant);
      }
      forms_.push_back(std::move(form));
    }
  }

  [[nodiscard]] LinearForm resolved(const LinearForm& form) const {
    LinearForm result{{}, form.constant};
    for (const auto& [variable, factor] : form.factors) {
      const auto defined = found.definitions.find(variable);
      result = plus_multiple(
          result,
          defined == found.definitions.end() ? LinearForm{{{variable, {1, 1}}}} : defined->second,
          factor);
    }
    return result;
  }

  [[nodiscard]] bool is_same(const Limit& a, const Limit& b) const {
    return formula_.is_equal(a.node, b.node) ||
           (a.value.lo == b.value.hi && a.value.hi == b.value.lo);
  }

  // Only an input without a range of its own in the domain can be defined.
  bool define(Formula::Id subject, Enclosed value) {
    LinearForm form = resolved(forms_[subject].value_or(LinearForm{}));
    form.constant = form.constant - value;
    for (auto at = form.factors.rbegin(); form.factors.size() > 1 && at != form.factors.rend();
         ++at) {
      const auto [variable, factor] = *at;
      if (has_zero(factor) || std::isfinite(statement_.inputs[variable].lower.lo)) continue;
      form.factors.erase(variable);
      found.definitions[variable] = plus_multiple({}, form, point(-1.0) / factor);
      for (auto& [other, definition] : found.definitions) {
        if (definition.factors.contains(variable)) definition = resolved(definition);
      }
      return true;
    }
    return false;
  }

  // An equation may also be two inequalities on one subject.
  void take_equations(std::vector<const Condition*>& members) {
    std::map<Formula::Id, std::array<const Condition*, 2>> ends;
    std::set<const Condition*> taken;
    for (const Condition* member : members) {
      const std::optional<Constraint>& one = member->constraint;
      if (!one || !forms_[one->subject] || forms_[one->subject]->factors.size() < 2) continue;
      auto& [lower, upper] = ends[one->subject];
      if (!is_absent(one->lower) && !one->lower.strict) lower = member;
      if (!is_absent(one->upper) && !one->upper.strict) upper = member;
      if (lower == nullptr || upper == nullptr) continue;
      const Constraint low = lower->constraint.value_or(*one),
                       high = upper->constraint.value_or(*one);
      const bool says_no_more = lower == upper || (is_absent(low.upper) && is_absent(high.lower));
      if (says_no_more && is_same(low.lower, high.upper) && define(one->subject, low.lower.value))
        taken.insert({lower, upper});
    }
    std::erase_if(members, [&](const Condition* member) { return taken.contains(member); });
  }

  // The free variable that a condition bounds directly, or -1.
  [[nodiscard]] int bounded_by(const Condition& condition) const {
    if (!condition.constraint) return -1;
    const Formula::Node& node = formula_.nodes()[condition.constraint->subject];
    if (node.op != Op::variable) return -1;
    const auto defined = found.definitions.find(node.number);
    if (defined == found.definitions.end()) return node.number;
    const LinearForm& form = defined->second;
    const bool is_alias = form.factors.size() == 1 && is_point(form.factors.begin()->second, 1) &&
                          is_point(form.constant, 0);
    return is_alias ? form.factors.begin()->first : -1;
  }

  [[nodiscard]] bool is_above(const Limit& a, const Limit& b) const {
    return a.value.lo > b.value.hi || formula_.is_greater(a.node, b.node);
  }

  // Keeps the tighter limit. Returns false if it is not known which that is.
  bool tighten(Limit& own, const Limit& given, bool is_upper) const {
    if (is_absent(given) && (given.value.lo > 0) == is_upper) return true;
    if (is_same(own, given)) {
      own.strict = own.strict || given.strict;
    } else if (is_upper ? is_above(own, given) : is_above(given, own)) {
      own = given;
    } else {
      return is_upper ? is_above(given, own) : is_above(own, given);
    }
    return true;
  }

  [[nodiscard]] bool offers_boxes(const Condition& gate) const {
    return !gate.constraint && gate.spare + 1 == std::ssize(gate.members) &&
           std::ranges::all_of(gate.members, [&](const Condition& member) {
             return std::ranges::any_of(
                 conjuncts_of(member), [&](const Condition* one) { return bounded_by(*one) >= 0; });
           });
  }

  // `count` is the number of drafts that are like this one.
  void expand(Draft draft, const std::vector<const Condition*>& members, double count) {
    check_interrupt();
    const Condition* choice = nullptr;
    std::vector<const Condition*> later;
    for (const Condition* member : members) {
      if (const int variable = bounded_by(*member); variable >= 0 && member->constraint) {
        Bounds& own = draft.bounds[variable];
        const bool takes_lower =
            !own.is_fixed && tighten(own.lower, member->constraint->lower, false);
        // An open end stays a constraint too, as the boxes are closed.
        const bool is_open = member->constraint->lower.strict || member->constraint->upper.strict;
        if (!takes_lower || !tighten(own.upper, member->constraint->upper, true) || is_open)
          draft.members.push_back(member);
      } else if (!offers_boxes(*member) ||
                 count * static_cast<double>(member->members.size() *
                                             std::max<std::size_t>(draft.bounds.size(), 256)) >
                     max_sides) {
        draft.members.push_back(member);
      } else if (choice == nullptr) {
        choice = member;
      } else {
        later.push_back(member);
      }
    }
    if (choice == nullptr) return finish(draft);
    for (const Condition& member : choice->members) {
      std::vector<const Condition*> own = conjuncts_of(member);
      own.insert(own.end(), later.begin(), later.end());
      expand(draft, own, count * static_cast<double>(choice->members.size()));
    }
  }

  // Gives an input that lacks a bound the one that a linear constraint implies.
  void propagate(const Constraint& constraint, std::vector<Side>& sides) const {
    const LinearForm form = resolved(forms_[constraint.subject].value_or(LinearForm{}));
    for (const auto& [variable, factor] : form.factors) {
      Side& side = sides[variable];
      if (has_zero(factor) || std::isfinite(side.outer.hi - side.outer.lo)) continue;
      Enclosed rest =
          Enclosed{constraint.lower.value.lo, constraint.upper.value.hi} - form.constant;
      for (const auto& [other, own] : form.factors)
        rest = other == variable ? rest : rest - own * sides[other].outer;
      side.outer = intersect(side.outer, rest / factor);
      side.inner = intersect(side.inner, side.outer);
    }
  }

  void finish(const Draft& draft) {
    Cases::One made{{}, draft.members};
    for (const Bounds& own : draft.bounds) {
      const bool is_one = is_same(own.lower, own.upper),
                 is_open = own.lower.strict || own.upper.strict;
      if (is_above(own.lower, own.upper) || (is_one && is_open)) return;
      Side side{{own.lower.value.lo, own.upper.value.hi}, {own.lower.value.hi, own.upper.value.lo}};
      if (own.lower.strict && std::isfinite(side.inner.lo))
        side.inner.lo = kernels::next_up(side.inner.lo);
      if (own.upper.strict && std::isfinite(side.inner.hi))
        side.inner.hi = kernels::next_down(side.inner.hi);
      side.is_pinned =
          is_empty(side.inner) && (is_one || own.is_fixed || is_above(own.upper, own.lower));
      side.is_integer = statement_.inputs[made.sides.size()].is_integer;
      if (side.is_integer) {
        side = {integers_in(side.outer), integers_in(side.inner), false, true};
      }
      made.sides.push_back(side);
    }
    for (int pass = 0; pass < 4; ++pass) {
      for (const Condition* member : draft.members) {
        if (member->constraint) propagate(*member->constraint, made.sides);
      }
    }
    if (std::ranges::any_of(made.sides, [](const Side& side) { return is_empty(side.outer); }))
      return;
    for (int i = 0; i < std::ssize(made.sides); ++i) {
      const Enclosed range = made.sides[i].outer;
      if (!found.definitions.contains(i) && !std::isfinite(range.hi - range.lo))
        throw InputError(fmt::format("{} has no finite {} bound; every input needs both",
                                     statement_.inputs[i].name,
                                     std::isfinite(range.lo) ? "upper" : "lower"));
    }
    found.all.push_back(std::move(made));
  }

  const Statement& statement_;
  const Formula& formula_;
  std::vector<std::optional<LinearForm>> forms_;  // for the nodes that are linear in the variables
};

}  // namespace

Cases cases_of(const Statement& statement) { return CaseFinder(statement).found; }

}  // namespace tessera::prove::verify
