#include "formats/minibex.hpp"

#include <fmt/core.h>

#include "core/files.hpp"

namespace tessera {
namespace {

class MinibexReader {
 public:
  MinibexReader(const std::filesystem::path& path, Minibex& file)
      : tokens_(read_file(path), path.string(), true),
        file_(file),
        parser_(tokens_, file.formula, file.scope()) {}

  void read(const Ranges& ranges) {
    if (tokens_.accept("constants")) {
      while (at_declaration()) read_constant();
      if (tokens_.at("*"))
        throw tokens_.error(tokens_.peek(), "mutable constants are not supported; remove the *");
    }
    // A file of functions alone has the first one's arguments as its variables.
    const Names::Declarations arguments = read_functions();
    if (!arguments.empty() && at_end()) {
      for (const auto& [name, shape] : arguments)
        declare_variable(name, shape, filled(shape, any_number()));
    } else {
      tokens_.expect("variables");
      do {
        read_variable();
      } while (at_declaration());
      read_functions();
      if (at_end()) throw tokens_.expected("'constraints'");
    }
    ranges.apply_to(file_.domain);
    file_.formula.fix(file_.domain);
    if (tokens_.accept("minimize")) {
      file_.objective = parser_.expression();
      tokens_.accept(";");
    }
    file_.has_constraints = !at_end() && !(file_.objective && tokens_.accept("end"));
    if (file_.has_constraints) {
      tokens_.expect("constraints");
      file_.condition.members = ConditionParser(parser_, file_.names).statements();
    }
    tokens_.accept(";");
    if (!at_end()) throw tokens_.expected("nothing after 'end'");
  }

 private:
  [[nodiscard]] bool at_end() const { return tokens_.at(Tokens::Kind::end); }

  [[nodiscard]] bool at_declaration() const {
    return tokens_.at(Tokens::Kind::name) && !at_keyword(tokens_);
  }

  void end_declaration() {
    if (!tokens_.accept(",")) tokens_.expect(";");
  }

  Formula::Id any_number() {
    const Constraint none;
    return file_.formula.interval(none.lower.value, none.upper.value);
  }

  // One entry for all components, or else each. A vector may lie either way.
  Tensor read_entries(const Names::Shape& shape) {
    const Tokens::Token start = tokens_.peek();
    const Tensor given = parser_.constants();
    Tensor entries = filled(shape, given.nodes[0]);
    if (given.is_number()) return entries;
    if (given.nodes.size() != entries.nodes.size() ||
        (entries.is_vector() ? !given.is_vector() : given.rows != entries.rows))
      throw tokens_.error(
          start, fmt::format("expected {} entries, but these are {} x {}; ',' puts parts side by "
                             "side, and ';' one above the other",
                             shape.size() < 2 ? std::to_string(entries.rows)
                                              : fmt::format("{} x {}", shape[0], shape[1]),
                             given.rows, given.columns));
    entries.nodes = given.nodes;
    return entries;
  }

  void read_constant() {
    const auto [name, shape] = file_.names.declaration(parser_);
    if (!tokens_.accept("in")) tokens_.expect("=");
    Tensor entries = shape.empty() ? parser_.constants() : read_entries(shape);
    for (Formula::Id& entry : entries.nodes) entry = file_.formula.copy_of(entry);
    file_.names.define(name, {entries, false, !shape.empty()});
    end_declaration();
  }

  void read_variable() {
    const auto [name, shape] = file_.names.declaration(parser_);
    declare_variable(name, shape,
                     tokens_.accept("in") ? read_entries(shape) : filled(shape, any_number()));
    end_declaration();
  }

  void declare_variable(const std::string& name, const Names::Shape& shape, Tensor ranges) {
    for (std::size_t i = 0; i < ranges.nodes.size(); ++i) {
      const std::string index = shape.empty() ? ""
                                : shape.size() == 1
                                    ? fmt::format("({})", i + 1)
                                    : fmt::format("({})({})", i / shape[1] + 1, i % shape[1] + 1);
      const auto [lower, upper] = parser_.ends_of(ranges.nodes[i]);
      ranges.nodes[i] = file_.formula.variable(static_cast<int>(file_.domain.size()));
      file_.domain.push_back(variable_between(name + index, lower, upper, file_.formula));
    }
    file_.names.define(name, {std::move(ranges), true, !shape.empty()});
  }

  // Returns the first one's arguments.
  Names::Declarations read_functions() {
    Names::Declarations first;
    for (; tokens_.accept("function"); tokens_.accept(";")) {
      const Names::Declarations own = file_.names.define_function(parser_);
      if (first.empty()) first = own;
    }
    return first;
  }

  Tokens tokens_;
  Minibex& file_;
  ExpressionParser parser_;
};

}  // namespace

Scope Minibex::scope() const { return names.scope("declare it under 'variables' or 'constants'"); }

Minibex::Minibex(const ConstantColumns& columns) {
  for (const auto& [name, cells] : columns) {
    Tensor column{static_cast<int>(cells.size()), 1, {}};
    for (const double cell : cells) {
      const Formula::Id size = formula.decimal(fmt::format("{}", std::abs(cell)));
      column.nodes.push_back(cell < 0 ? formula.apply(kernels::Op::negate, size) : size);
    }
    names.define(name, {std::move(column), false, true});
  }
}

Minibex read_minibex(const std::filesystem::path& path, const Ranges& ranges,
                     const ConstantColumns& columns) {
  Minibex file(columns);
  MinibexReader(path, file).read(ranges);
  return file;
}

}  // namespace tessera
