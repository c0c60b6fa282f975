// What a Minibex file declares: numbers, vectors and matrices of formula nodes, and functions,
// which are written out at each call.
#pragma once

#include <map>

#include "formats/expression.hpp"

namespace tessera {

class Names {
 public:
  using Shape = std::vector<int>;  // empty for a number

  struct Value {
    Shape shape;
    std::vector<Formula::Id> nodes;  // row by row
    bool is_variable = false;
  };

  // Takes a name that is new here, and any sizes after it.
  std::pair<std::string, Shape> declaration(ExpressionParser& parser) const;
  void define(const std::string& name, Value value) { values_[name] = std::move(value); }
  void forget(const std::string& name) { values_.erase(name); }
  // From its name to its `end`. It sees the constants and the functions so far.
  void define_function(ExpressionParser& parser);

  // Throws InputError once loops and calls have been written out too often.
  void count_expansion(const Tokens& tokens) const;

  [[nodiscard]] Scope scope(std::string hint) const;

 private:
  struct Function;

  [[nodiscard]] std::optional<Formula::Id> compound(const Tokens::Token& name,
                                                    ExpressionParser& parser) const;
  [[nodiscard]] Formula::Id call(const Function& function, ExpressionParser& parser) const;
  Formula::Id read_body(ExpressionParser& parser);

  std::map<std::string, Value> values_;
  std::map<std::string, std::shared_ptr<const Function>> functions_;
  std::shared_ptr<int> expansions_ = std::make_shared<int>(0);
};

bool at_keyword(const Tokens& tokens);
std::size_t size_of(const Names::Shape& shape);

}  // namespace tessera
