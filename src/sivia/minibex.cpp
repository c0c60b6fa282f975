#include "sivia/minibex.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>

#include "core/files.hpp"

namespace tessera::sivia {
namespace {

class Reader {
 public:
  Reader(const std::filesystem::path& path, Minibex& file)
      : tokens_(read_file(path), path.string(), true),
        file_(file),
        parser_(tokens_, file.formula, file.scope()) {}

  void read() {
    if (tokens_.accept("constants")) {
      while (at_declaration()) read_constant();
    }
    tokens_.expect("variables");
    do {
      read_variable();
    } while (at_declaration());
    refuse("function", "functions are not supported; write the expression out");
    file_.has_objective = tokens_.accept("minimize");
    while (file_.has_objective && !tokens_.at("constraints") && !at_end()) tokens_.take();
    tokens_.expect("constraints");
    while (!tokens_.at("end") && !at_end()) {
      refuse("for", "loops are not supported; write the constraints out");
      for (const Constraint& constraint : parser_.constraint())
        file_.constraints.push_back(constraint);
      if (!tokens_.at("end")) tokens_.expect(";");
    }
    tokens_.expect("end");
    tokens_.accept(";");
    if (!at_end()) throw tokens_.expected("nothing after 'end'");
  }

 private:
  [[nodiscard]] bool at_end() const { return tokens_.peek().kind == Tokens::Kind::end; }

  [[nodiscard]] bool at_declaration() const {
    const std::array keywords{"constants",   "variables", "function", "minimize",
                              "constraints", "end",       "in",       "oo"};
    return tokens_.peek().kind == Tokens::Kind::name &&
           std::ranges::none_of(keywords, [&](const char* word) { return tokens_.at(word); });
  }

  void refuse(std::string_view word, const std::string& why) const {
    if (tokens_.at(word)) throw tokens_.error(tokens_.peek(), why);
  }

  std::string new_name() {
    if (!at_declaration()) throw tokens_.expected("a name");
    const Tokens::Token name = tokens_.take();
    if (file_.names.contains(name.text))
      throw tokens_.error(name, fmt::format("'{}' is declared twice", name.text));
    refuse("[", "vectors are not supported; declare each component");
    return name.text;
  }

  void end_declaration() {
    if (!tokens_.accept(",")) tokens_.expect(";");
  }

  void read_constant() {
    const std::string name = new_name();
    refuse("in", "interval constants are not supported; give one value with '='");
    tokens_.expect("=");
    const Enclosed value = parser_.number();
    file_.names[name] = file_.formula.constant(value);
    end_declaration();
  }

  void read_variable() {
    const Constraint unbounded;
    Variable variable{new_name(), unbounded.lower.value, unbounded.upper.value};
    if (tokens_.accept("in")) std::tie(variable.lower, variable.upper) = parser_.interval();
    file_.names[variable.name] = file_.formula.variable(static_cast<int>(file_.domain.size()));
    file_.domain.push_back(variable);
    end_declaration();
  }

  Tokens tokens_;
  Minibex& file_;
  ExpressionParser parser_;
};

}  // namespace

Scope Minibex::scope() const {
  return {[this](const std::string& name) {
            const auto found = names.find(name);
            return found == names.end() ? std::nullopt : std::optional(found->second);
          },
          "declare it under 'variables' or 'constants'"};
}

Minibex read_minibex(const std::filesystem::path& path) {
  Minibex file;
  Reader(path, file).read();
  return file;
}

}  // namespace tessera::sivia
