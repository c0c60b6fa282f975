#include "prove/trees/condition.hpp"

#include "ir/distribution.hpp"

namespace tessera::prove::trees {
namespace {

using Clauses = std::vector<Clause>;

class ClauseMaker {
 public:
  ClauseMaker(const Formula& formula, const Outputs& outputs, const TreeFunction& function)
      : formula_(formula), outputs_(outputs), function_(function), scores_(function) {}

  // Clauses that do not overlap, for where the condition holds or else where it fails.
  Clauses of(const Condition& condition, bool holds) {
    if (!condition.constraint) return of_members(condition.members, condition.spare, holds);
    Clause both;
    for (const bool is_upper : {false, true}) {
      const Limit& limit = is_upper ? condition.constraint->upper : condition.constraint->lower;
      if (is_point(limit.value, is_upper ? HUGE_VAL : -HUGE_VAL)) continue;
      const auto literal = reaches(condition.constraint->subject, limit, is_upper);
      is_possible = is_possible && literal;
      if (literal) both.push_back(is_upper ? literal->opposite() : *literal);
    }
    return holds ? Clauses{both} : negation_of(both);
  }

  bool is_possible = true;
  double slack = 0;

 private:
  Clauses of_members(std::span<const Condition> members, int spare, bool holds) {
    constexpr std::size_t max_clauses = 4096;
    if (spare < 0 || std::ssize(members) <= spare)
      return (spare >= 0) == holds ? Clauses{{}} : Clauses{};
    Clauses all;
    for (const bool is_met : {true, false}) {
      const Clauses rest =
          is_possible ? of_members(members.subspan(1), spare - (is_met ? 0 : 1), holds) : Clauses{};
      for (const Clause& first : rest.empty() ? Clauses{} : of(members[0], is_met)) {
        for (const Clause& others : rest) {
          is_possible = is_possible && all.size() < max_clauses;
          if (!is_possible) return {};
          Clause& joined = all.emplace_back(first);
          joined.insert(joined.end(), others.begin(), others.end());
        }
      }
    }
    return all;
  }

  // Where the subject is within a lower limit, or beyond an upper one.
  std::optional<Literal> reaches(Formula::Id subject, Limit limit, bool is_upper) {
    const bool is_strict = is_upper != limit.strict;
    const Formula::Node& node = formula_.nodes()[subject];
    if (node.op == kernels::Op::variable) return column_reaches(node.number, limit, is_strict);
    if (node.op == kernels::Op::input)
      return scores_.output(node.number, node.minus).reaches(limit.value, is_strict);
    const std::optional<int> output = outputs_.number_of(subject);
    if (output && function_.link == Activation::exp)
      return scores_.output(*output).reaches(before_link(Activation::exp, limit, is_upper).value,
                                             is_strict);
    if (output && scores_.count() == 2)
      return scores_.output(*output, 1 - *output)
          .reaches(before_link(Activation::logistic, limit, is_upper).value, is_strict);
    if (node.op != kernels::Op::subtract) return std::nullopt;
    const Formula::Node &a = formula_.nodes()[node.a], &b = formula_.nodes()[node.b];
    if (a.op != kernels::Op::input || b.op != kernels::Op::input || a.minus >= 0 || b.minus >= 0)
      return std::nullopt;
    return scores_.output(a.number, b.number).reaches(limit.value, is_strict);
  }

  // A decimal stands for the nearest double, as it does in a table. Among real numbers, the limit
  // and that threshold are a rounding apart.
  std::optional<Literal> column_reaches(int number, const Limit& limit, bool is_strict) {
    const Variable& variable = function_.columns[number];
    if (limit.node < 0) return std::nullopt;
    const double level =
        std::clamp(formula_.nodes()[limit.node].nearest, limit.value.lo, limit.value.hi);
    double threshold = is_strict ? level : kernels::next_down(level);
    if (!variable.is_integer && !variable.is_fixed())
      slack +=
          variable.distribution
              ? 2 * share_between(variable, kernels::point(std::min(limit.value.lo, threshold)),
                                  kernels::point(limit.value.hi))
                        .hi
              : 2 * (limit.value.hi - std::min(limit.value.lo, threshold)) / variable.width().lo;
    // A tree tests a category's code, and the codes rise with their places.
    if (variable.is_categorical())
      threshold = threshold < 0 ? -HUGE_VAL : variable.cell_at(std::floor(threshold));
    // A missing cell would meet neither this nor its opposite.
    is_possible = is_possible && !variable.may_be_missing;
    return at_most(number, threshold).opposite();
  }

  const Formula& formula_;
  const Outputs& outputs_;
  const TreeFunction& function_;
  Scores scores_;
};

}  // namespace

std::optional<Question> question_of(const Condition& condition, const Formula& formula,
                                    const Outputs& outputs, const TreeFunction& function) {
  ClauseMaker maker(formula, outputs, function);
  Clauses clauses = maker.of(condition, true);
  if (!maker.is_possible) return std::nullopt;
  return Question{function.columns, std::move(clauses), maker.slack};
}

std::optional<std::vector<Clause>> disagreement_of(const TreeFunction& first,
                                                   const TreeFunction& second,
                                                   const std::vector<int>& counterparts,
                                                   double tolerance) {
  Scores one(first, true), other(second, true);
  if (counterparts.empty()) {
    if (one.output(0).is_capped() || other.output(0).is_capped()) return std::nullopt;
    // Two exponentials differ just where their arguments do, but not by as much.
    if (first.link != second.link || (first.link == Activation::exp && tolerance != 0))
      return std::nullopt;
    const Score apart = difference(one.output(0), other.output(0));
    return Clauses{{apart.reaches(kernels::point(tolerance), true)},
                   {apart.reaches(kernels::point(-tolerance), false).opposite()}};
  }
  Clauses all;
  for (int number = 0; number < std::ssize(counterparts); ++number) {
    const Clause own = one.answers(number);
    for (Clause way : counterparts[number] < 0 ? Clauses{{}}
                                               : negation_of(other.answers(counterparts[number]))) {
      way.insert(way.end(), own.begin(), own.end());
      all.push_back(std::move(way));
    }
  }
  return all;
}

}  // namespace tessera::prove::trees
