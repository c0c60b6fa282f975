#include "formats/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace tessera {
namespace {

constexpr const char* body_hint =
    "a function sees only its arguments, its own results and the constants";

std::size_t size_of(const Names::Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

}  // namespace

struct Names::Function {
  Declarations parameters;
  Names outside;
  Tokens body;
};

bool at_keyword(const Tokens& tokens) {
  const std::array keywords{"constants", "variables", "function", "minimize", "constraints",
                            "end",       "in",        "oo",       "for",      "return"};
  return std::ranges::any_of(keywords, [&](const char* word) { return tokens.at(word); });
}

Tensor filled(const Names::Shape& shape, Formula::Id node) {
  return {shape.empty() ? 1 : shape[0], shape.size() < 2 ? 1 : shape[1],
          std::vector(size_of(shape), node)};
}

std::pair<std::string, Names::Shape> Names::declaration(ExpressionParser& parser) const {
  Tokens& tokens = parser.tokens();
  if (!tokens.at(Tokens::Kind::name) || at_keyword(tokens)) throw tokens.expected("a name");
  const Tokens::Token name = tokens.take();
  if (values_.contains(name.text) || functions_.contains(name.text))
    throw tokens.error(name, fmt::format("'{}' is declared twice", name.text));
  Shape shape;
  while (shape.size() < 2 && tokens.accept("[")) {
    shape.push_back(
        parser.whole("a size", 1, static_cast<int>(Tensor::max_entries / size_of(shape))));
    tokens.expect("]");
  }
  return {name.text, shape};
}

bool Names::at_definition(const ExpressionParser& parser) const {
  Tokens ahead = parser.tokens();
  const Tokens::Token name = ahead.take();
  return name.kind == Tokens::Kind::name && ahead.at("=") && !parser.knows(name.text) &&
         !functions_.contains(name.text) && lower_case(name.text) != "pi";
}

std::string Names::define_expression(ExpressionParser& parser) {
  const Tokens::Token start = parser.tokens().peek();
  std::string name = declaration(parser).first;
  parser.tokens().expect("=");
  define(name, {parser.tensor()});
  unused_[name] =
      parser.tokens()
          .error(start,
                 fmt::format("unknown name '{}', which Ibex takes for a named expression that is "
                             "never used; declare it under 'variables', or delete this statement",
                             name))
          .what();
  return name;
}

void Names::require_all_used() const {
  if (!unused_.empty()) throw InputError(unused_.begin()->second);
}

Scope Names::scope(std::string hint) const {
  return {[this](const std::string& name) {
            const auto value = values_.find(name);
            return value == values_.end() ? std::nullopt
                                          : std::optional(value->second.tensor.nodes[0]);
          },
          std::move(hint), std::bind_front(&Names::compound, this)};
}

std::optional<Tensor> Names::compound(const Tokens::Token& name, ExpressionParser& parser) const {
  if (const auto function = functions_.find(name.text); function != functions_.end()) {
    const Tensor result = call(*function->second, parser);
    return result.is_number() ? result : parser.index(result, name.text);
  }
  const auto found = values_.find(name.text);
  if (found == values_.end()) return std::nullopt;
  unused_.erase(name.text);
  const Value& value = found->second;
  if (value.takes_index || !value.tensor.is_number()) return parser.index(value.tensor, name.text);
  // A number may share its name with a function of the language.
  return parser.tokens().at("(") ? std::nullopt : std::optional(value.tensor);
}

Tensor Names::call(const Function& function, ExpressionParser& parser) {
  Tokens& tokens = parser.tokens();
  parser.count_expansion();
  Names inside = function.outside;
  const char* before = "(";
  for (const auto& [name, shape] : function.parameters) {
    tokens.expect(std::exchange(before, ","));
    const Tokens::Token start = tokens.peek();
    const Tensor given = parser.tensor(), wanted = filled(shape, 0);
    if (given.rows != wanted.rows || given.columns != wanted.columns)
      throw tokens.error(start, fmt::format("this is {}, but the size of '{}' is that of {}",
                                            given.kind(), name, wanted.kind()));
    inside.define(name, {given, false, !shape.empty()});
  }
  tokens.expect(")");
  Tokens body = function.body;
  ExpressionParser inner(body, parser.formula(), inside.scope(body_hint), parser.nesting());
  return inside.read_body(inner);
}

Tensor Names::read_body(ExpressionParser& parser) {
  Tokens& tokens = parser.tokens();
  while (!tokens.accept("return")) {
    if (tokens.at("end")) throw tokens.expected("'return'");
    define_expression(parser);
    tokens.expect(";");
  }
  Tensor result = parser.tensor();
  tokens.accept(";");
  tokens.expect("end");
  return result;
}

// The body is read once on a copy of the formula, to check it and to find its end.
Names::Declarations Names::define_function(ExpressionParser& parser) {
  Tokens& tokens = parser.tokens();
  const std::string name = declaration(parser).first;
  Function function{{}, *this, tokens};
  std::erase_if(function.outside.values_,
                [](const auto& entry) { return entry.second.is_variable; });
  Formula scratch = parser.formula();
  Names inside = function.outside;
  ExpressionParser checker(tokens, scratch, inside.scope(body_hint));
  tokens.expect("(");
  do {
    // An argument may hide a constant.
    inside.forget(tokens.peek().text);
    if (std::ranges::count(function.parameters, tokens.peek().text,
                           &std::pair<std::string, Shape>::first) > 0)
      throw tokens.expected("another name for this argument");
    const auto& [argument, shape] = function.parameters.emplace_back(inside.declaration(checker));
    inside.define(argument, {filled(shape, scratch.variable(0)), false, !shape.empty()});
  } while (tokens.accept(","));
  tokens.expect(")");
  function.body = tokens;
  inside.read_body(checker);
  return (functions_[name] = std::make_shared<const Function>(std::move(function)))->parameters;
}

}  // namespace tessera
