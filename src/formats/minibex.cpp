#include "formats/minibex.hpp"

#include <fmt/core.h>

#include "core/files.hpp"

namespace tessera {
namespace {

constexpr int deepest_list = 8;

// Parentheses hold a list, and not a number, if they hold a separator that is neither a call's, an
// index's nor an interval's.
bool at_list(Tokens ahead) {
  if (!ahead.at("(")) return false;
  std::vector<bool> is_plain;
  bool follows_value = false;
  do {
    if (ahead.at("(") || ahead.at("[")) is_plain.push_back(ahead.at("(") && !follows_value);
    if ((ahead.at(",") || ahead.at(";")) && is_plain.back()) return true;
    follows_value = ahead.at(")") || ahead.at("]");
    if (follows_value) is_plain.pop_back();
    follows_value = ahead.take().kind == Tokens::Kind::name || follows_value;
  } while (!is_plain.empty() && !ahead.at(Tokens::Kind::end));
  return false;
}

class MinibexReader {
 public:
  MinibexReader(const std::filesystem::path& path, Minibex& file)
      : tokens_(read_file(path), path.string(), true),
        file_(file),
        parser_(tokens_, file.formula, file.scope()) {}

  void read(const Ranges& ranges) {
    if (tokens_.accept("constants")) {
      while (at_declaration()) read_constant();
    }
    read_functions();
    tokens_.expect("variables");
    do {
      read_variable();
    } while (at_declaration());
    read_functions();
    ranges.apply_to(file_.domain);
    file_.formula.fix(file_.domain);
    file_.has_objective = tokens_.accept("minimize");
    while (file_.has_objective && !tokens_.at("constraints") && !at_end()) tokens_.take();
    if (file_.has_objective && at_end()) return;
    tokens_.expect("constraints");
    file_.condition.members = ConditionParser(parser_, file_.names).statements();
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

  template <class Read>
  using Rows = std::vector<std::vector<std::invoke_result_t<Read>>>;

  // A comma puts two parts side by side, and a semicolon puts one above the other.
  template <class Read>
  Rows<Read> read_block(const Read& read, bool is_of_numbers, int depth) {
    if (is_of_numbers ? !at_list(tokens_) : !tokens_.at("(")) return {{read()}};
    if (depth > deepest_list) throw tokens_.expected("a number");
    tokens_.expect("(");
    Rows<Read> rows = read_block(read, is_of_numbers, depth + 1);
    const bool beside = tokens_.at(",");
    while (tokens_.accept(beside ? "," : ";")) {
      const Tokens::Token start = tokens_.peek();
      Rows<Read> more = read_block(read, is_of_numbers, depth + 1);
      if (beside ? more.size() != rows.size() : more[0].size() != rows[0].size())
        throw tokens_.error(start, fmt::format("this part has another number of {} than the first",
                                               beside ? "rows" : "columns"));
      if (!beside) rows.insert(rows.end(), more.begin(), more.end());
      for (std::size_t row = 0; beside && row < rows.size(); ++row)
        rows[row].insert(rows[row].end(), more[row].begin(), more[row].end());
      file_.formula.is_revised = file_.formula.is_revised || (beside && rows.size() > 1);
    }
    if (tokens_.at(",") || tokens_.at(";"))
      throw tokens_.error(tokens_.peek(),
                          "a list takes either ',' or ';'; write a matrix as ((1, 2); (3, 4))");
    tokens_.expect(")");
    return rows;
  }

  // One entry for all components, or else each, row by row. A vector may lie either way.
  template <class Read>
  auto read_entries(const Names::Shape& shape, bool is_of_numbers, const Read& read) {
    const Tokens::Token start = tokens_.peek();
    if (shape.empty() || (is_of_numbers ? !at_list(tokens_) : !tokens_.at("(")))
      return std::vector(size_of(shape), read());
    const Rows<Read> rows = read_block(read, is_of_numbers, 0);
    std::vector<std::invoke_result_t<Read>> entries;
    for (const auto& row : rows) entries.insert(entries.end(), row.begin(), row.end());
    const bool is_vector = shape.size() == 1 || shape[0] == 1 || shape[1] == 1;
    if (entries.size() != size_of(shape) ||
        (is_vector ? rows.size() > 1 && rows[0].size() > 1 : std::ssize(rows) != shape[0]))
      throw tokens_.error(
          start, fmt::format("expected {} entries, but these are {} x {}; ',' puts parts side by "
                             "side, and ';' one above the other",
                             shape.size() == 1 ? std::to_string(shape[0])
                                               : fmt::format("{} x {}", shape[0], shape[1]),
                             rows.size(), rows[0].size()));
    return entries;
  }

  void read_constant() {
    const auto [name, shape] = file_.names.declaration(parser_);
    if (!tokens_.accept("in")) tokens_.expect("=");
    Names::Value value{shape, {}};
    for (const Formula::Id entry : read_entries(shape, true, [&] { return parser_.constant(); }))
      value.nodes.push_back(file_.formula.copy_of(entry));
    file_.names.define(name, value);
    end_declaration();
  }

  void read_variable() {
    const auto [name, shape] = file_.names.declaration(parser_);
    const Constraint unbounded;
    const auto ranges =
        tokens_.accept("in")
            ? read_entries(shape, false, [&] { return parser_.interval(); })
            : std::vector(size_of(shape), std::pair(unbounded.lower, unbounded.upper));
    Names::Value value{shape, {}, true};
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      const std::string index = shape.empty() ? ""
                                : shape.size() == 1
                                    ? fmt::format("({})", i + 1)
                                    : fmt::format("({})({})", i / shape[1] + 1, i % shape[1] + 1);
      value.nodes.push_back(file_.formula.variable(static_cast<int>(file_.domain.size())));
      file_.domain.push_back(
          variable_between(name + index, ranges[i].first, ranges[i].second, file_.formula));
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

Minibex read_minibex(const std::filesystem::path& path, const Ranges& ranges) {
  Minibex file;
  MinibexReader(path, file).read(ranges);
  return file;
}

}  // namespace tessera
