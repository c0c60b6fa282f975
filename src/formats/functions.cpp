// The functions of the expression language.
#include <fmt/core.h>

#include <utility>

#include "formats/expression.hpp"

namespace tessera {
namespace {

using kernels::Op;

const std::map<std::string, Op> operations{
    {"abs", Op::abs},     {"acos", Op::acos},         {"asin", Op::asin},   {"atan", Op::atan},
    {"atan2", Op::atan2}, {"cosh", Op::cosh},         {"sign", Op::sign},   {"sinh", Op::sinh},
    {"tan", Op::tan},     {"cos", Op::cos},           {"exp", Op::exp},     {"ln", Op::log},
    {"log", Op::log},     {"logistic", Op::logistic}, {"max", Op::max},     {"min", Op::min},
    {"pow", Op::power},   {"sigmoid", Op::logistic},  {"sin", Op::sin},     {"sqr", Op::square},
    {"sqrt", Op::sqrt},   {"tanh", Op::tanh},         {"floor", Op::floor}, {"ceil", Op::floor},
    {"asinh", Op::asinh}, {"acosh", Op::acosh},       {"atanh", Op::atanh}, {"erf", Op::erf}};

}  // namespace

Tensor ExpressionParser::call(const Tokens::Token& name) {
  const std::string word = lower_case(name.text);
  if (!operations.contains(word) && word != "sum" && word != "size" && word != "chi") {
    std::string names;
    for (const auto& known : operations) names += known.first + ", ";
    throw tokens_.error(
        name, fmt::format("unsupported function '{}'; the functions are {}chi, size and sum",
                          name.text, names));
  }
  tokens_.expect("(");
  Tensor value = word == "sum"    ? sum()
                 : word == "size" ? Tensor::of(formula_.constant(
                                        kernels::point(static_cast<double>(tensor().nodes.size()))))
                 : word == "chi"  ? choice()
                                  : apply(operations.at(word), name);
  tokens_.expect(")");
  return value;
}

Tensor ExpressionParser::apply(Op op, const Tokens::Token& name) {
  Tensor value = tensor();
  if (op == Op::power || op == Op::atan2 || op == Op::min || op == Op::max) {
    tokens_.expect(",");
    do {
      value = combine(name, value, tensor(), [&](Formula::Id a, Formula::Id b) {
        return op == Op::power ? raise(a, b, name) : formula_.apply(op, a, b);
      });
    } while ((op == Op::min || op == Op::max) && tokens_.accept(","));
    return value;
  }
  if (formula_.value_of(value.nodes[0]).value_or(Enclosed{}).lo == 1 && knows(name.text))
    throw tokens_.error(name, fmt::format("{0}(1) is read both ways, by Ibex as the only component "
                                          "of your '{0}'; give that another name",
                                          name.text));
  const bool rounds_up = lower_case(name.text) == "ceil";
  const auto mirrored = [&](Formula::Id x) {
    return rounds_up ? formula_.apply(Op::negate, x) : x;
  };
  return combine(name, value, value, [&](Formula::Id x, Formula::Id /*same*/) {
    return mirrored(formula_.apply(op, mirrored(x)));
  });
}

Tensor ExpressionParser::choice() {
  const Formula::Id test = expression();
  tokens_.expect(",");
  const Tensor first = tensor();
  tokens_.expect(",");
  const Tokens::Token start = tokens_.peek();
  return combine(start, first, tensor(),
                 [&](Formula::Id a, Formula::Id b) { return formula_.choose(test, a, b); });
}

// It is `i = first:last, term`, or else a vector or a matrix whose entries are added.
Tensor ExpressionParser::sum() {
  const auto add = [&](Formula::Id a, Formula::Id b) { return formula_.apply(Op::add, a, b); };
  Tokens ahead = tokens_;
  const Tokens::Token counter = ahead.take();
  if (counter.kind != Tokens::Kind::name || !ahead.accept("=")) {
    const Tensor all = tensor();
    count_expansion(all.nodes.size() / 16);
    Formula::Id total = all.nodes[0];
    for (std::size_t i = 1; i < all.nodes.size(); ++i) total = add(total, all.nodes[i]);
    return Tensor::of(total);
  }
  if (knows(counter.text))
    throw tokens_.error(counter, fmt::format("'{}' is declared twice", counter.text));
  tokens_ = ahead;
  const auto [first, last] = counter_range();
  tokens_.expect(",");
  const Tokens body = tokens_;
  Tensor total = Tensor::of(formula_.constant({0, 0}));
  for (int index = first; index <= last; ++index) {
    tokens_ = body;
    count_expansion();
    counters_[counter.text] = formula_.constant(kernels::point<double>(index));
    total = index == first ? tensor() : combine(counter, total, tensor(), add);
  }
  counters_.erase(counter.text);
  // The indices of an empty sum need not make sense, so its term is not parsed.
  for (int open = 0; first > last && (open > 0 || !tokens_.at(")")); tokens_.take()) {
    if (tokens_.at(Tokens::Kind::end)) throw tokens_.expected("')'");
    open += tokens_.at("(") ? 1 : tokens_.at(")") ? -1 : 0;
  }
  return total;
}

}  // namespace tessera
