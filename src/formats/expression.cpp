#include "formats/expression.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>

namespace tessera {
namespace {

using kernels::Op;
using Id = Formula::Id;

constexpr int max_nesting = 1000;
constexpr Enclosed pi{0x1.921fb54442d18p1, 0x1.921fb54442d19p1};

const std::map<std::string, Op> functions{
    {"abs", Op::abs},     {"acos", Op::acos},         {"asin", Op::asin}, {"atan", Op::atan},
    {"atan2", Op::atan2}, {"cosh", Op::cosh},         {"sign", Op::sign}, {"sinh", Op::sinh},
    {"tan", Op::tan},     {"cos", Op::cos},           {"exp", Op::exp},   {"ln", Op::log},
    {"log", Op::log},     {"logistic", Op::logistic}, {"max", Op::max},   {"min", Op::min},
    {"pow", Op::power},   {"sigmoid", Op::logistic},  {"sin", Op::sin},   {"sqr", Op::square},
    {"sqrt", Op::sqrt},   {"tanh", Op::tanh}};

bool at_infinity(const Tokens& tokens) {
  return tokens.at("oo") || tokens.at("inf") || tokens.at("infinity");
}

// With interval constants added to either side, the two are equal wherever some values of those
// make them so. That is how Ibex solves such an equation.
std::optional<Constraint> thick_equality(Formula& formula, Id left, Id right) {
  if (!formula.band_of(left) && !formula.band_of(right)) return std::nullopt;
  formula.is_revised = true;
  Formula::Band own = formula.band_of(left).value_or(Formula::Band{left});
  Formula::Band other = formula.band_of(right).value_or(Formula::Band{right});
  if (!formula.take_as_tolerance(own) || !formula.take_as_tolerance(other))
    throw InputError(
        "an interval constant stands twice in equalities, where it may be one unknown number or, "
        "as in Ibex, any value each time; make it a variable, or write the interval out at each "
        "place");
  if (own.rest < 0) std::swap(own, other);
  const Id subject = own.rest < 0     ? formula.constant({0, 0})
                     : other.rest < 0 ? own.rest
                                      : formula.apply(Op::subtract, own.rest, other.rest);
  return Constraint{subject, {other.lower - own.upper}, {other.upper - own.lower}};
}

}  // namespace

Variable variable_between(std::string name, const Limit& lower, const Limit& upper,
                          const Formula& formula) {
  const auto nearest = [&](const Limit& end) {
    return end.node < 0 ? end.value.lo : formula.nodes()[end.node].nearest;
  };
  Variable made{
      std::move(name), lower.value, upper.value, {}, {}, {nearest(lower), nearest(upper)}};
  // Two decimals between the same doubles would pass for one.
  if (made.is_fixed() && formula.is_greater(upper.node, lower.node))
    throw InputError(fmt::format("the domain{} is too narrow for double precision; widen it",
                                 made.name.empty() ? "" : " of " + made.name));
  return made;
}

bool at_comparison(const Tokens& tokens) {
  return tokens.at("<") || tokens.at("<=") || tokens.at(">") || tokens.at(">=") || tokens.at("=") ||
         tokens.at("==");
}

Constraint compare(Formula& formula, Id left, const std::string& sign, Id right) {
  if (const auto thick = sign[0] == '=' ? thick_equality(formula, left, right) : std::nullopt)
    return *thick;
  const auto left_value = formula.value_of(left);
  const auto right_value = formula.value_of(right);
  const bool swapped = left_value && !right_value;
  const Limit limit{right_value.value_or(left_value.value_or(Enclosed{0, 0})),
                    sign == "<" || sign == ">",
                    right_value ? right
                    : swapped   ? left
                                : -1};
  Constraint constraint{right_value ? left
                        : swapped   ? right
                                    : formula.apply(Op::subtract, left, right)};
  if (sign.front() != (swapped ? '>' : '<')) constraint.lower = limit;
  if (sign.front() != (swapped ? '<' : '>')) constraint.upper = limit;
  return constraint;
}

std::vector<Constraint> ExpressionParser::constraint() {
  Id left = expression();
  if (tokens_.accept("in")) {
    const auto [lower, upper] = interval();
    return {{left, {lower.value}, {upper.value}}};
  }
  if (!at_comparison(tokens_))
    throw tokens_.expected("an operator, a comparison such as '<=', or 'in'");
  std::vector<Constraint> chain;
  const bool is_range = formula_.value_of(left).has_value();
  while (at_comparison(tokens_)) {
    // Only in a range, such as 1 <= f + g <= 2, is a + at the start of a line surely no new start.
    if (!chain.empty() && sign_opening_line_ && (!is_range || sign_opening_line_->text == "-"))
      throw tokens_.error(*sign_opening_line_,
                          "this line may go on with the one before or be a constraint of its own; "
                          "end that one with ';', or with this sign");
    sign_opening_line_.reset();
    const std::string sign = tokens_.take().text;
    const Id right = expression();
    chain.push_back(compare(formula_, left, sign, right));
    left = right;
  }
  return chain;
}

Id ExpressionParser::constant() {
  const Tokens::Token start = tokens_.peek();
  const Id id = expression();
  if (!formula_.value_of(id))
    throw tokens_.error(start, "this must be a number: it has a variable, or may be undefined");
  return id;
}

Enclosed ExpressionParser::number() {
  const Id id = constant();
  return formula_.nodes()[id].value;
}

int ExpressionParser::whole(const std::string& what, int least, int most) {
  const Tokens::Token start = tokens_.peek();
  const Enclosed value = number();
  if (value.lo != value.hi || value.lo != std::floor(value.lo) || value.lo < least ||
      value.lo > most)
    throw tokens_.error(start, fmt::format("{} must be an integer from {} to {}, not {:g}", what,
                                           least, most, value.lo + 0.0));
  return static_cast<int>(value.lo);
}

// A declared name hides the words for infinity.
Limit ExpressionParser::end() {
  Tokens ahead = tokens_;
  const bool negative = ahead.accept("-");
  if (!negative) ahead.accept("+");
  if (at_infinity(ahead) && !scope_.find(ahead.peek().text)) {
    ahead.take();
    tokens_ = ahead;
    return {kernels::point(negative ? -Constraint::infinity : Constraint::infinity)};
  }
  formula_.is_revised = formula_.is_revised || at_infinity(ahead);
  const Id id = constant();
  return {formula_.nodes()[id].value, false, id};
}

std::pair<Limit, Limit> ExpressionParser::interval() {
  const Tokens::Token start = tokens_.peek();
  tokens_.expect("[");
  const Limit lower = end();
  tokens_.expect(",");
  const Limit upper = end();
  tokens_.expect("]");
  if (lower.value.lo > upper.value.hi || formula_.is_greater(lower.node, upper.node))
    throw tokens_.error(start, "this interval is reversed; put its lower end first");
  return {lower, upper};
}

Id ExpressionParser::expression() {
  Id value = product();
  while (tokens_.at("+") || tokens_.at("-")) {
    if (tokens_.peek().opens_line && nesting_ == 0) sign_opening_line_ = tokens_.peek();
    const Op op = tokens_.take().text == "+" ? Op::add : Op::subtract;
    value = formula_.apply(op, value, product());
  }
  return value;
}

Id ExpressionParser::product() {
  Id value = signed_factor(' ');
  while (tokens_.at("*") || tokens_.at("/")) {
    const bool times = tokens_.take().text == "*";
    if (times && tokens_.at("*")) throw tokens_.error(tokens_.peek(), "write a power with '^'");
    const Id other = signed_factor(times ? '*' : '/');
    value = times ? formula_.apply(Op::multiply, value, other) : formula_.divide(value, other);
  }
  return value;
}

Id ExpressionParser::signed_factor(char after) {
  const Tokens::Token start = tokens_.peek();
  if (++nesting_ > max_nesting)
    throw tokens_.error(start, fmt::format("nested more than {} deep", max_nesting));
  const bool is_signed = tokens_.at("-") || tokens_.at("+");
  bool negative = false;
  while (tokens_.at("-") || tokens_.at("+")) negative = negative != (tokens_.take().text == "-");
  Id value = primary();
  if (tokens_.at("^")) {
    const Tokens::Token sign = tokens_.take();
    if (after == '^') throw tokens_.error(sign, "a^b^c is read both ways; add parentheses");
    value = raise(value, signed_factor('^'), sign);
  }
  // In Ibex a sign takes in all the factors that follow it.
  if (is_signed && (after == '/' || after == '^') && (tokens_.at("*") || tokens_.at("/")))
    throw tokens_.error(
        start,
        fmt::format("a{0}{1}b{2}c is read both ways, by Ibex as a{0}({1}b{2}c) and by others "
                    "as (a{0}{1}b){2}c; add parentheses",
                    after, start.text, tokens_.peek().text));
  --nesting_;
  return negative ? formula_.apply(Op::negate, value) : value;
}

// Whether a negative base is allowed hangs on whether the exponent is whole. A variable that is
// fixed counts as its value for that.
Id ExpressionParser::raise(Id base, Id exponent, const Tokens::Token& where) {
  const auto known = formula_.nodes()[exponent].fixed;
  const bool is_constant = formula_.value_of(exponent).has_value();
  if (!known || !(std::ceil(known->lo) <= known->hi)) {
    if (is_constant && formula_.value_of(base).value_or(Enclosed{}).hi < 0)
      throw tokens_.error(where,
                          "a negative number has no such power, though Ibex gives it one; take the "
                          "sign out of the base");
    return formula_.power(base, exponent);
  }
  if (known->lo != known->hi || std::abs(known->lo) > Formula::largest_whole_power) {
    throw tokens_.error(where,
                        "this exponent is too large, or too near an integer to tell; write it "
                        "as an integer up to 2^24");
  }
  formula_.is_revised = formula_.is_revised || !is_constant;
  return formula_.power(base, formula_.constant(*known));
}

Id ExpressionParser::primary() {
  if (tokens_.at(Tokens::Kind::number)) return formula_.decimal(tokens_.take().text);
  if (tokens_.accept("(")) {
    const Id value = expression();
    tokens_.expect(")");
    return value;
  }
  if (tokens_.at("[")) {
    const Tokens::Token start = tokens_.peek();
    const auto [lower, upper] = interval();
    if (!std::isfinite(upper.value.hi - lower.value.lo))
      throw tokens_.error(start, "an interval that stands for a number must be finite");
    return formula_.interval(lower.value, upper.value);
  }
  if (!tokens_.at(Tokens::Kind::name)) throw tokens_.expected("a number, a name or '('");
  const Tokens::Token name = tokens_.take();
  if (const auto found = scope_.read ? scope_.read(name, *this) : std::nullopt) return *found;
  if (tokens_.at("(")) return call(name);
  if (const auto found = scope_.find(name.text)) return *found;
  if (lower_case(name.text) == "pi") return formula_.constant(pi, "pi");
  throw tokens_.error(name, fmt::format("unknown name '{}'; {}", name.text, scope_.hint));
}

Id ExpressionParser::call(const Tokens::Token& name) {
  const auto function = functions.find(lower_case(name.text));
  if (function == functions.end()) {
    std::vector<std::string> names;
    names.reserve(functions.size());
    for (const auto& known : functions) names.push_back(known.first);
    throw tokens_.error(name, fmt::format("unsupported function '{}'; the functions are {}",
                                          name.text, join(names, ", ")));
  }
  const Op op = function->second;
  tokens_.expect("(");
  Id value = expression();
  if (op == Op::power) {
    tokens_.expect(",");
    value = raise(value, expression(), name);
  } else if (op == Op::atan2) {
    tokens_.expect(",");
    value = formula_.apply(op, value, expression());
  } else if (op == Op::min || op == Op::max) {
    tokens_.expect(",");
    do {
      value = formula_.apply(op, value, expression());
    } while (tokens_.accept(","));
  } else {
    if (formula_.value_of(value).value_or(Enclosed{}).lo == 1 && scope_.find(name.text))
      throw tokens_.error(name,
                          fmt::format("{0}(1) is read both ways, by Ibex as the only component "
                                      "of your '{0}'; give that another name",
                                      name.text));
    value = formula_.apply(op, value);
  }
  tokens_.expect(")");
  return value;
}

}  // namespace tessera
