#include "prove/draft.hpp"

#include <fmt/core.h>

#include <set>

#include "core/column_names.hpp"
#include "core/require.hpp"
#include "prove/column_conditions.hpp"

namespace tessera::prove {
namespace {

Tokens tokens_of(const std::string& text, const char* flag) {
  return {text, fmt::format("{} '{}'", flag, text), false};
}

// The names that are no part of the language, in the order of the alphabet, with x2 before x10.
std::vector<std::string> variables_in(const std::vector<std::string>& where) {
  const std::set<std::string> words{"pi", "or",  "and",      "all", "but",
                                    "of", "inf", "infinity", "not"};
  std::set<std::tuple<std::string, std::size_t, std::string>> found;
  for (const std::string& text : where) {
    std::set<std::string> counters;
    for (Tokens tokens = tokens_of(text, "--where"); tokens.peek().kind != Tokens::Kind::end;) {
      if (tokens.accept("for")) counters.insert(tokens.peek().text);
      if (Tokens ahead = tokens; ahead.accept("sum") && ahead.accept("(")) {
        if (const std::string counter = ahead.take().text; ahead.at("=")) counters.insert(counter);
      }
      const bool plain = tokens.peek().kind == Tokens::Kind::name && !at_keyword(tokens);
      const std::string name = tokens.take().text;
      if (plain && !tokens.at("(") && !words.contains(lower_case(name)) && !counters.contains(name))
        found.emplace(name.substr(0, name.find_first_of("0123456789")), name.size(), name);
    }
  }
  std::vector<std::string> names(found.size());
  std::ranges::transform(found, names.begin(), [](const auto& one) { return std::get<2>(one); });
  return names;
}

bool may_be_typos(const std::vector<std::string>& variables) {
  std::set<std::string> seen{"e"};
  return !std::ranges::all_of(
      variables, [&](const std::string& name) { return seen.insert(lower_case(name)).second; });
}

// The number in a name such as y12, if it is below `count`.
std::optional<int> numbered(const std::string& name, char letter, int count) {
  if (!name.starts_with(letter)) return std::nullopt;
  const std::int64_t number = parse_integer(name.substr(1)).value_or(-1);
  if (number < 0 || number >= count || name != letter + std::to_string(number)) return std::nullopt;
  return static_cast<int>(number);
}

}  // namespace

Draft::Draft(const std::string& path, const Ranges& ranges, const std::vector<std::string>& texts,
             const ConstantColumns& constants)
    : Minibex(path.empty() ? Minibex(constants) : read_minibex(path, ranges, constants)),
      scope_(path.empty() ? names.scope("give its range in --domain") : scope()) {
  if (!path.empty()) return;
  // Where only some have a range, the others may have a distribution or be unbounded.
  std::vector<std::string> variables = ranges.names();
  for (const std::string& name : variables_in(texts)) {
    if (!names.has(name) && std::ranges::count(variables, name) == 0) variables.push_back(name);
  }
  for (const std::string& name : variables)
    require(std::ranges::count(variables, name) == 1, fmt::format("--domain names {} twice", name));
  require(!variables.empty(), "the formula has no variable; give each a plain name, such as x1");
  if (ranges.names().empty() && may_be_typos(variables))
    notices.push_back("the variables are taken to be " + some_of(variables) +
                      "; case counts, and Euler's number is exp(1)");
  for (const std::string& name : variables) {
    require(!names.has(name),
            fmt::format("{} is a column of --constants, and so no variable", quoted_text(name)));
    names.define(name, {Tensor::of(formula.variable(static_cast<int>(domain.size()))), true});
    domain.push_back(unbounded(name));
  }
  ranges.apply_to(domain);
  formula.fix(domain);
}

Draft::Draft(std::shared_ptr<const Enclosure> own_model, Domain inputs)
    : model(std::move(own_model)) {
  domain = std::move(inputs);
  const int count = outputs.emplace(*model, formula).count();
  std::vector<std::string> spelt = names_of(domain);
  std::ranges::transform(spelt, spelt.begin(), name_in_formula);
  scope_ = names.scope(
      fmt::format("the outputs are y0 to y{}, and the inputs {}", count - 1,
                  domain[0].name == "x0" ? "x0 to " + domain.back().name : some_of(spelt)));
  scope_.find = [this, counter = scope_.find](const std::string& name) {
    const auto found = counter(name);
    return found ? found : find_in_model(name);
  };
}

void Draft::tell_namesake(const std::string& name, bool is_output) {
  const std::string notice =
      fmt::format("in --where, {} is {} of that name", name,
                  is_output ? "the model's output; only --domain and --fix reach the column"
                            : "the first of the columns");
  if (std::ranges::count(notices, notice) == 0) notices.push_back(notice);
}

// The outputs are y0, y1, ..., and each input goes by its name, or as x1, x2, ...
std::optional<Formula::Id> Draft::find_in_model(const std::string& name) {
  const auto output = outputs ? numbered(name, 'y', outputs->count()) : std::nullopt;
  if (std::ranges::count(domain, name, &Variable::name) > (output ? 0 : 1))
    tell_namesake(name, output.has_value());
  if (output && outputs) return outputs->node(*output);
  for (std::size_t i = 0; i < domain.size(); ++i) {
    if (domain[i].is_categorical() && name == place_name(i))
      return formula.variable(static_cast<int>(i));
  }
  const bool has_own_names = std::ranges::none_of(domain, [](const Variable& one) {
    return one.name.starts_with('x') && parse_integer(one.name.substr(1));
  });
  auto input = std::ranges::find(domain, name, &Variable::name) - domain.begin();
  if (input == std::ssize(domain))
    input = has_own_names ? numbered(name, 'x', static_cast<int>(domain.size()) + 1).value_or(0) - 1
                          : -1;
  if (input < 0) return std::nullopt;
  if (const Variable& column = domain[input]; column.is_categorical())
    throw InputError(fmt::format(
        "{} holds categories, and no numbers; write {} = {}, or choose some with --allow or --fix",
        quoted_text(column.name), column.name, column.categories.at(0)));
  return formula.variable(static_cast<int>(input));
}

// Gives each name between backquotes the model's spelling.
std::string Draft::respelt(std::string text) const {
  if (!model || text.find('`') == std::string::npos) return text;
  const ColumnNames columns(names_of(domain));
  for (std::size_t open = text.find('`'); open != std::string::npos;) {
    const std::size_t close = text.find('`', open + 1), size = close - open - 1;
    if (close == std::string::npos) break;
    const std::string name = columns.spelling_of(text.substr(open + 1, size), "a formula");
    text.replace(open + 1, size, name);
    open = text.find('`', open + name.size() + 2);
  }
  return text;
}

void Draft::add(const std::vector<std::string>& texts, const char* flag) {
  for (const std::string& text : texts) {
    Tokens tokens = tokens_of(
        with_dates_as_numbers(with_categories_as_places(respelt(text), domain, flag), domain),
        flag);
    ExpressionParser parser(tokens, formula, scope_);
    condition.members.push_back(ConditionParser(parser, names).condition());
    if (!tokens.at(Tokens::Kind::end))
      throw tokens.expected(
          fmt::format("the end (join constraints by 'and', or give each its own {})", flag));
  }
}

Formula::Id Draft::read_value(const std::string& text, const char* flag) {
  Tokens tokens = tokens_of(respelt(text), flag);
  const Formula::Id value = ExpressionParser(tokens, formula, scope_).expression();
  if (!tokens.at(Tokens::Kind::end)) throw tokens.expected("the end (constraints go in --where)");
  return value;
}

Domain inputs_of_network(int count) {
  Domain inputs;
  for (int i = 0; i < count; ++i) inputs.push_back(unbounded(fmt::format("x{}", i)));
  return inputs;
}

}  // namespace tessera::prove
