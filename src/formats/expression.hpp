// Parses expressions and constraints into a formula.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "formats/tokens.hpp"
#include "ir/condition.hpp"
#include "ir/formula.hpp"

namespace tessera {

// `formula` has the nodes of the limits.
Variable variable_between(std::string name, const Limit& lower, const Limit& upper,
                          const Formula& formula);

bool at_comparison(const Tokens& tokens);
// `sign` is one of < <= > >= = ==.
Constraint compare(Formula& formula, Formula::Id left, const std::string& sign, Formula::Id right);

class ExpressionParser;

struct Scope {
  std::function<std::optional<Formula::Id>(const std::string& name)> find;
  std::string hint;  // what to do about an unknown name
  // Asked first, if there is one. It also takes the indices or arguments that follow the name.
  std::function<std::optional<Formula::Id>(const Tokens::Token& name, ExpressionParser&)> read =
      nullptr;
};

class ExpressionParser {
 public:
  ExpressionParser(Tokens& tokens, Formula& formula, Scope scope, int nesting = 0)
      : tokens_(tokens), formula_(formula), scope_(std::move(scope)), nesting_(nesting) {}

  [[nodiscard]] Tokens& tokens() const { return tokens_; }
  [[nodiscard]] Formula& formula() const { return formula_; }
  [[nodiscard]] int nesting() const { return nesting_; }

  Formula::Id expression();
  // `f <= g`, a chain such as `1 <= f < 2`, or `f in [a, b]`.
  std::vector<Constraint> constraint();
  // An expression without variables, as a node or as its value.
  Formula::Id constant();
  Enclosed number();
  // `what` names it in the error for any other.
  int whole(const std::string& what, int least, int most);
  // A number, or an infinity.
  Limit end();
  // `[a, b]`
  std::pair<Limit, Limit> interval();

 private:
  Formula::Id product();
  // `after` is the operator before it: one of * / ^, or else a space.
  Formula::Id signed_factor(char after);
  Formula::Id primary();
  Formula::Id call(const Tokens::Token& name);
  Formula::Id raise(Formula::Id base, Formula::Id exponent, const Tokens::Token& where);

  Tokens& tokens_;
  Formula& formula_;
  Scope scope_;
  int nesting_;
  std::optional<Tokens::Token> sign_opening_line_;  // since the last comparison
};

}  // namespace tessera
