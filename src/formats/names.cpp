#include "formats/names.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <numeric>
#include <utility>

namespace tessera {
namespace {

using Id = Formula::Id;

constexpr int max_expansions = 1000000;
constexpr std::size_t max_components = 1000000;
constexpr const char* body_hint =
    "a function sees only its arguments, its own results and the constants";

// x(1) and x[0] are the first; a matrix takes A(1, 2), A(1)(2) or A[0][1].
Id component(const Tokens::Token& name, const Names::Value& value, ExpressionParser& parser) {
  Tokens& tokens = parser.tokens();
  std::size_t place = 0;
  for (std::size_t axis = 0; axis < value.shape.size();) {
    if (!tokens.at("(") && !tokens.at("["))
      throw tokens.error(
          name, fmt::format("'{0}' has several components; write them one by one, as in {0}({1})",
                            name.text, value.shape.size() == 1 ? "1" : "1, 1"));
    const int first = tokens.take().text == "(" ? 1 : 0;
    do {
      const int size = value.shape[axis++];
      place = place * size +
              parser.whole("this index of '" + name.text + "'", first, first + size - 1) - first;
    } while (axis < value.shape.size() && tokens.accept(","));
    tokens.expect(first == 1 ? ")" : "]");
  }
  return value.nodes[place];
}

}  // namespace

struct Names::Function {
  std::vector<std::pair<std::string, Shape>> parameters;
  Names outside;
  Tokens body;
};

bool at_keyword(const Tokens& tokens) {
  const std::array keywords{"constants", "variables", "function", "minimize", "constraints",
                            "end",       "in",        "oo",       "for",      "return"};
  return std::ranges::any_of(keywords, [&](const char* word) { return tokens.at(word); });
}

std::size_t size_of(const Names::Shape& shape) {
  return std::accumulate(shape.begin(), shape.end(), std::size_t{1}, std::multiplies());
}

std::pair<std::string, Names::Shape> Names::declaration(ExpressionParser& parser) const {
  Tokens& tokens = parser.tokens();
  if (!tokens.at(Tokens::Kind::name) || at_keyword(tokens)) throw tokens.expected("a name");
  const Tokens::Token name = tokens.take();
  if (values_.contains(name.text) || functions_.contains(name.text))
    throw tokens.error(name, fmt::format("'{}' is declared twice", name.text));
  Shape shape;
  while (shape.size() < 2 && tokens.accept("[")) {
    shape.push_back(parser.whole("a size", 1, static_cast<int>(max_components / size_of(shape))));
    tokens.expect("]");
  }
  return {name.text, shape};
}

void Names::count_expansion(const Tokens& tokens) const {
  if (++*expansions_ > max_expansions)
    throw tokens.error(tokens.peek(),
                       fmt::format("loops and calls repeat more than {} times in all",
                                   format_count(max_expansions)));
}

Scope Names::scope(std::string hint) const {
  return {[this](const std::string& name) {
            const auto value = values_.find(name);
            return value == values_.end() ? std::nullopt : std::optional(value->second.nodes[0]);
          },
          std::move(hint), std::bind_front(&Names::compound, this)};
}

std::optional<Id> Names::compound(const Tokens::Token& name, ExpressionParser& parser) const {
  if (const auto function = functions_.find(name.text); function != functions_.end())
    return call(*function->second, parser);
  const auto value = values_.find(name.text);
  // A number may share its name with a function of the language.
  if (value == values_.end() || (value->second.shape.empty() && parser.tokens().at("(")))
    return std::nullopt;
  return component(name, value->second, parser);
}

Id Names::call(const Function& function, ExpressionParser& parser) const {
  Tokens& tokens = parser.tokens();
  count_expansion(tokens);
  Names inside = function.outside;
  const char* before = "(";
  for (const auto& [name, shape] : function.parameters) {
    tokens.expect(std::exchange(before, ","));
    if (shape.empty()) {
      inside.define(name, {{}, {parser.expression()}});
      continue;
    }
    const auto whole = values_.find(tokens.peek().text);
    if (whole == values_.end() || whole->second.shape != shape)
      throw tokens.expected(
          fmt::format("the name of a vector or matrix of the size of '{}'", name));
    tokens.take();
    inside.define(name, whole->second);
  }
  tokens.expect(")");
  Tokens body = function.body;
  ExpressionParser inner(body, parser.formula(), inside.scope(body_hint), parser.nesting());
  return inside.read_body(inner);
}

Id Names::read_body(ExpressionParser& parser) {
  Tokens& tokens = parser.tokens();
  while (!tokens.accept("return")) {
    if (tokens.at("end")) throw tokens.expected("'return'");
    const auto [name, shape] = declaration(parser);
    if (!shape.empty()) throw tokens.error(tokens.peek(), "a function's results must be numbers");
    tokens.expect("=");
    define(name, {{}, {parser.expression()}});
    tokens.expect(";");
  }
  const Id result = parser.expression();
  tokens.accept(";");
  tokens.expect("end");
  return result;
}

// The body is read once on a copy of the formula, to check it and to find its end.
void Names::define_function(ExpressionParser& parser) {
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
    inside.define(argument, {shape, std::vector(size_of(shape), scratch.variable(0))});
  } while (tokens.accept(","));
  tokens.expect(")");
  function.body = tokens;
  inside.read_body(checker);
  functions_[name] = std::make_shared<const Function>(std::move(function));
}

}  // namespace tessera
