// Parses expressions and constraints into a formula.
#pragma once

#include <functional>
#include <limits>
#include <optional>
#include <string>
#include <vector>

#include "formats/tensor.hpp"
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
  // Asked first, if there is one. It also takes the arguments that follow the name.
  std::function<std::optional<Tensor>(const Tokens::Token& name, ExpressionParser&)> read = nullptr;
};

class ExpressionParser {
 public:
  ExpressionParser(Tokens& tokens, Formula& formula, Scope scope, int nesting = 0)
      : tokens_(tokens), formula_(formula), scope_(std::move(scope)), nesting_(nesting) {}

  [[nodiscard]] Tokens& tokens() const { return tokens_; }
  [[nodiscard]] Formula& formula() const { return formula_; }
  [[nodiscard]] int nesting() const { return nesting_; }

  [[nodiscard]] bool knows(const std::string& name) const {
    return counters_.contains(name) || scope_.find(name);
  }

  Tensor tensor();
  // The same for a single number.
  Formula::Id expression();
  // `f <= g`, a chain such as `1 <= f < 2`, or `f in [a, b]`, for each entry.
  std::vector<Constraint> constraint();
  // Takes the indices that follow a value: x(1), x[0], A(1, 2), A(:, 1) or x(2:3).
  Tensor index(const Tensor& whole_value, const std::string& name);
  // `first:last`
  std::pair<int, int> counter_range();
  // Throws InputError once loops, calls and vectors have been written out too often.
  void count_expansion(std::size_t count = 1) const;
  Tensor constants();
  // The ends of a constant, which may be an interval.
  [[nodiscard]] std::pair<Limit, Limit> ends_of(Formula::Id constant) const;
  // An expression without variables, as a node or as its value.
  Formula::Id constant();
  Enclosed number();
  // `what` names it in the error for any other.
  int whole(const std::string& what, int least, int most);
  // A number, or an infinity.
  Limit end();

 private:
  using Combine = std::function<Formula::Id(Formula::Id, Formula::Id)>;

  Tensor product();
  // `after` is the operator before it: one of * / ^, or else a space.
  Tensor signed_factor(char after);
  Tensor primary();
  Formula::Id literal();
  Formula::Id interval();
  Tensor list();
  std::pair<int, int> index_range(int size, int first, const std::string& name);
  // These four are in functions.cpp.
  Tensor call(const Tokens::Token& name);
  Tensor apply(kernels::Op op, const Tokens::Token& name);
  Tensor choice();
  Tensor sum();
  // Entry by entry, with any error at `where`.
  [[nodiscard]] Tensor combine(const Tokens::Token& where, const Tensor& a, const Tensor& b,
                               const Combine& each) const;
  Formula::Id raise(Formula::Id base, Formula::Id exponent, const Tokens::Token& where);

  Tokens& tokens_;
  Formula& formula_;
  Scope scope_;
  int nesting_;
  std::map<std::string, Formula::Id> counters_;     // of the sums that are open
  std::optional<Tokens::Token> sign_opening_line_;  // since the last comparison
};

}  // namespace tessera
