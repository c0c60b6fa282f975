#include "sivia/minibex.hpp"

#include <fmt/core.h>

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
    read_functions();
    tokens_.expect("variables");
    do {
      read_variable();
    } while (at_declaration());
    read_functions();
    file_.has_objective = tokens_.accept("minimize");
    while (file_.has_objective && !tokens_.at("constraints") && !at_end()) tokens_.take();
    if (file_.has_objective && at_end()) return;
    tokens_.expect("constraints");
    file_.condition.members = ConditionParser(parser_, file_.names).statements();
    tokens_.accept(";");
    if (!at_end()) throw tokens_.expected("nothing after 'end'");
    file_.doubts = tokens_.doubts();
  }

 private:
  [[nodiscard]] bool at_end() const { return tokens_.peek().kind == Tokens::Kind::end; }

  [[nodiscard]] bool at_declaration() const {
    return tokens_.peek().kind == Tokens::Kind::name && !at_keyword(tokens_);
  }

  void end_declaration() {
    if (!tokens_.accept(",")) tokens_.expect(";");
  }

  template <class Read>
  void read_list(int size, const Read& read) {
    tokens_.expect("(");
    for (int i = 0; i < size; ++i) {
      if (i > 0 && !tokens_.accept(",") && !tokens_.accept(";"))
        throw tokens_.expected(fmt::format("{} entries", size));
      read();
    }
    tokens_.expect(")");
  }

  // One entry for all components, or (a; b) for a vector, or ((a, b); (c, d)) for a matrix.
  template <class Read>
  std::vector<std::invoke_result_t<Read>> read_entries(const Names::Shape& shape,
                                                       const Read& read) {
    if (shape.empty() || !tokens_.at("(")) return std::vector(size_of(shape), read());
    std::vector<std::invoke_result_t<Read>> entries;
    const auto add = [&] { entries.push_back(read()); };
    read_list(shape[0], [&] { shape.size() == 1 ? add() : read_list(shape[1], add); });
    return entries;
  }

  void read_constant() {
    const auto [name, shape] = file_.names.declaration(parser_);
    if (!tokens_.accept("in")) tokens_.expect("=");
    Names::Value value{shape, {}};
    for (const Enclosed& number : read_entries(shape, [&] { return parser_.number(); }))
      value.nodes.push_back(file_.formula.constant(number));
    file_.names.define(name, value);
    end_declaration();
  }

  void read_variable() {
    const auto [name, shape] = file_.names.declaration(parser_);
    const Constraint unbounded;
    const auto ranges =
        tokens_.accept("in")
            ? read_entries(shape, [&] { return parser_.interval(); })
            : std::vector(size_of(shape), std::pair(unbounded.lower.value, unbounded.upper.value));
    Names::Value value{shape, {}, true};
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const std::string index = shape.empty() ? ""
                                : shape.size() == 1
                                    ? fmt::format("({})", i + 1)
                                    : fmt::format("({})({})", i / shape[1] + 1, i % shape[1] + 1);
      value.nodes.push_back(file_.formula.variable(static_cast<int>(file_.domain.size())));
      file_.domain.push_back({name + index, ranges[i].first, ranges[i].second});
    }
    file_.names.define(name, value);
    end_declaration();
  }

  void read_functions() {
    for (; tokens_.accept("function"); tokens_.accept(";")) file_.names.define_function(parser_);
  }

  Tokens tokens_;
  Minibex& file_;
  ExpressionParser parser_;
};

}  // namespace

Scope Minibex::scope() const { return names.scope("declare it under 'variables' or 'constants'"); }

Minibex read_minibex(const std::filesystem::path& path) {
  Minibex file;
  Reader(path, file).read();
  return file;
}

}  // namespace tessera::sivia
