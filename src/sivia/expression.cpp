#include "sivia/expression.hpp"

#include <fmt/core.h>

#include <cmath>
#include <map>

namespace tessera::sivia {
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

}  // namespace

bool at_comparison(const Tokens& tokens) {
  return tokens.at("<") || tokens.at("<=") || tokens.at(">") || tokens.at(">=") || tokens.at("=") ||
         tokens.at("==");
}

Constraint compare(Formula& formula, Id left, const std::string& sign, Id right) {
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
  Id left = sum();
  if (tokens_.accept("in")) {
    const auto [lower, upper] = interval();
    return {{left, {lower}, {upper}}};
  }
  if (!at_comparison(tokens_))
    throw tokens_.expected("an operator, a comparison such as '<=', or 'in'");
  std::vector<Constraint> chain;
  const bool is_range = formula_.value_of(left).has_value();
  while (at_comparison(tokens_)) {
    if (!chain.empty() && !is_range && sign_opening_line_)
      tokens_.doubt(*sign_opening_line_,
                    "this line goes on with the one before, as one chain; if it is a constraint of "
                    "its own, end that one with ';'");
    sign_opening_line_.reset();
    const std::string sign = tokens_.take().text;
    const Id right = sum();
    chain.push_back(compare(formula_, left, sign, right));
    left = right;
  }
  return chain;
}

Enclosed ExpressionParser::number() {
  const Tokens::Token start = tokens_.peek();
  const auto value = formula_.value_of(sum());
  if (!value)
    throw tokens_.error(start, "this must be a number: it has a variable, or may be undefined");
  return *value;
}

int ExpressionParser::whole(const std::string& what, int least, int most) {
  const Tokens::Token start = tokens_.peek();
  const Enclosed value = number();
  if (value.lo != value.hi || value.lo != std::floor(value.lo) || value.lo < least ||
      value.lo > most)
    throw tokens_.error(start, fmt::format("{} must be a whole number from {} to {}, not {:g}",
                                           what, least, most, value.lo + 0.0));
  return static_cast<int>(value.lo);
}

Enclosed ExpressionParser::end() {
  Tokens ahead = tokens_;
  const bool negative = ahead.accept("-");
  if (!negative) ahead.accept("+");
  if (!at_infinity(ahead)) return number();
  ahead.take();
  tokens_ = ahead;
  return kernels::point(negative ? -Constraint::infinity : Constraint::infinity);
}

std::pair<Enclosed, Enclosed> ExpressionParser::interval() {
  const Tokens::Token start = tokens_.peek();
  tokens_.expect("[");
  const Enclosed lower = end();
  tokens_.expect(",");
  const Enclosed upper = end();
  tokens_.expect("]");
  if (lower.lo > upper.hi)
    throw tokens_.error(start, "this interval is reversed; put its lower end first");
  return {lower, upper};
}

// NOLINTBEGIN(misc-no-recursion): bounded by max_nesting
Id ExpressionParser::sum() {
  Id value = product();
  while (tokens_.at("+") || tokens_.at("-")) {
    if (tokens_.peek().opens_line) sign_opening_line_ = tokens_.peek();
    const Op op = tokens_.take().text == "+" ? Op::add : Op::subtract;
    value = formula_.apply(op, value, product());
  }
  return value;
}

Id ExpressionParser::product() {
  Id value = signed_factor(false);
  while (tokens_.at("*") || tokens_.at("/")) {
    const bool times = tokens_.take().text == "*";
    if (times && tokens_.at("*")) throw tokens_.error(tokens_.peek(), "write a power with '^'");
    const Id other = signed_factor(false);
    value = !times ? formula_.divide(value, other) : formula_.apply(Op::multiply, value, other);
  }
  return value;
}

Id ExpressionParser::signed_factor(bool is_exponent) {
  if (++nesting_ > max_nesting) {
    throw tokens_.error(tokens_.peek(), fmt::format("nested more than {} deep", max_nesting));
  }
  bool negative = false;
  while (tokens_.at("-") || tokens_.at("+")) negative = negative != (tokens_.take().text == "-");
  Id value = primary();
  if (tokens_.at("^")) {
    const Tokens::Token sign = tokens_.take();
    if (is_exponent) throw tokens_.error(sign, "a^b^c is read both ways; add parentheses");
    value = raise(value, signed_factor(true), sign);
  }
  --nesting_;
  return negative ? formula_.apply(Op::negate, value) : value;
}

Id ExpressionParser::raise(Id base, Id exponent, const Tokens::Token& where) {
  // Whether a negative base is allowed hangs on whether the exponent is whole.
  const auto known = formula_.value_of(exponent);
  if (known && std::ceil(known->lo) <= known->hi &&
      (known->lo != known->hi || std::abs(known->lo) > Formula::largest_whole_power)) {
    throw tokens_.error(where,
                        "this exponent is too large, or too near a whole number to tell; write it "
                        "as a whole number up to 2^24");
  }
  return formula_.power(base, exponent);
}

Id ExpressionParser::primary() {
  if (tokens_.peek().kind == Tokens::Kind::number) {
    const std::string literal = tokens_.take().text;
    return formula_.constant(enclose_decimal(literal), literal);
  }
  if (tokens_.accept("(")) {
    const Id value = sum();
    tokens_.expect(")");
    return value;
  }
  if (tokens_.at("[")) {
    const Tokens::Token start = tokens_.peek();
    const auto ends = interval();
    if (!std::isfinite(ends.second.hi - ends.first.lo))
      throw tokens_.error(start, "an interval that stands for a number must be finite");
    return formula_.constant({ends.first.lo, ends.second.hi});
  }
  if (tokens_.peek().kind != Tokens::Kind::name) throw tokens_.expected("a number, a name or '('");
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
  Id value = sum();
  if (op == Op::power) {
    tokens_.expect(",");
    value = raise(value, sum(), name);
  } else if (op == Op::atan2) {
    tokens_.expect(",");
    value = formula_.apply(op, value, sum());
  } else if (op == Op::min || op == Op::max) {
    tokens_.expect(",");
    do {
      value = formula_.apply(op, value, sum());
    } while (tokens_.accept(","));
  } else {
    value = formula_.apply(op, value);
  }
  tokens_.expect(")");
  return value;
}
// NOLINTEND(misc-no-recursion)

}  // namespace tessera::sivia
