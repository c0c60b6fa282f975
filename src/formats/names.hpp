// What a Minibex file declares: numbers, vectors and matrices of formula nodes, and functions,
// which are written out at each call.
#pragma once

#include <map>

#include "formats/expression.hpp"

namespace tessera {

class Names {
 public:
  using Shape = std::vector<int>;  // empty for a number
  using Declarations = std::vector<std::pair<std::string, Shape>>;

  struct Value {
    Tensor tensor;
    bool is_variable = false;
    bool takes_index = false;  // It was declared with a size, which may be 1.
  };

  // Takes a name that is new here, and any sizes after it.
  std::pair<std::string, Shape> declaration(ExpressionParser& parser) const;
  void define(const std::string& name, Value value) { values_[name] = std::move(value); }
  void forget(const std::string& name) { values_.erase(name); }
  [[nodiscard]] bool has(const std::string& name) const { return values_.contains(name); }
  // From its name to its `end`. It sees the constants and the functions so far. Returns its
  // arguments.
  Declarations define_function(ExpressionParser& parser);
  // Whether `name = ...` follows, with a name that is new.
  [[nodiscard]] bool at_definition(const ExpressionParser& parser) const;
  // Reads that, and returns the name.
  std::string define_expression(ExpressionParser& parser);
  // An expression that is named and never used may be an equation with a misspelt variable, so this
  // throws InputError for it.
  void require_all_used() const;

  [[nodiscard]] Scope scope(std::string hint) const;

 private:
  struct Function;

  [[nodiscard]] std::optional<Tensor> compound(const Tokens::Token& name,
                                               ExpressionParser& parser) const;
  [[nodiscard]] static Tensor call(const Function& function, ExpressionParser& parser);
  Tensor read_body(ExpressionParser& parser);

  std::map<std::string, Value> values_;
  std::map<std::string, std::shared_ptr<const Function>> functions_;
  mutable std::map<std::string, std::string> unused_;  // each with its error
};

bool at_keyword(const Tokens& tokens);
// A tensor of that shape, with this node for each entry.
Tensor filled(const Names::Shape& shape, Formula::Id node);

}  // namespace tessera
