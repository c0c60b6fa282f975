// Parses expressions and constraints into a formula.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "sivia/formula.hpp"
#include "sivia/tokens.hpp"

namespace tessera::sivia {

// One end of the values allowed. An end that is absent is infinite.
struct Limit {
  Enclosed value;
  bool strict = false;
};

struct Constraint {
  static constexpr double infinity = std::numeric_limits<double>::infinity();

  int subject = 0;  // a node of the formula, or an output of an enclosure
  Limit lower{{-infinity, -infinity}};
  Limit upper{{infinity, infinity}};
};

struct Scope {
  std::function<std::optional<Formula::Id>(const std::string& name)> find;
  std::string hint;  // what to do about an unknown name
};

class ExpressionParser {
 public:
  ExpressionParser(Tokens& tokens, Formula& formula, Scope scope)
      : tokens_(tokens), formula_(formula), scope_(std::move(scope)) {}

  // `f <= g`, a chain such as `1 <= f < 2`, or `f in [a, b]`.
  std::vector<Constraint> constraint();
  // An expression without variables.
  Enclosed number();
  // A number, or an infinity.
  Enclosed end();
  // `[a, b]`
  std::pair<Enclosed, Enclosed> interval();

 private:
  Constraint compare(Formula::Id left, const std::string& sign, Formula::Id right);
  Formula::Id sum();
  Formula::Id product();
  Formula::Id signed_factor(bool is_exponent);
  Formula::Id primary();
  Formula::Id call(const Tokens::Token& name);
  Formula::Id raise(Formula::Id base, Formula::Id exponent, const Tokens::Token& where);

  Tokens& tokens_;
  Formula& formula_;
  Scope scope_;
  int nesting_ = 0;
};

}  // namespace tessera::sivia
