#include "prove/problem.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "core/files.hpp"
#include "core/require.hpp"
#include "formats/minibex.hpp"
#include "formats/onnx/read.hpp"
#include "formats/ranges.hpp"
#include "formats/vnnlib.hpp"
#include "prove/column_conditions.hpp"
#include "prove/outputs.hpp"
#include "prove/trees/condition.hpp"

namespace tessera::prove {
namespace {

using kernels::Op;
using Id = Formula::Id;

Tokens tokens_of(const std::string& where) {
  return {where, fmt::format("--where '{}'", where), false};
}

void add_where(const std::vector<std::string>& where, Formula& formula, Names& names,
               const Scope& scope, Condition& all) {
  for (const std::string& text : where) {
    Tokens tokens = tokens_of(text);
    ExpressionParser parser(tokens, formula, scope);
    all.members.push_back(ConditionParser(parser, names).condition());
    if (tokens.peek().kind != Tokens::Kind::end)
      throw tokens.expected("the end (join constraints by 'and', or give each its own --where)");
  }
}

void arrange(Problem& problem, Condition condition, Formula& formula) {
  condition.simplify();
  if (condition.always_holds()) condition = {Constraint{formula.constant({0, 0})}};
  problem.arrange(condition);
  problem.is_revised = formula.is_revised;
}

// Makes the tested nodes the outputs of the problem's function.
void test_formula(Problem& problem, Formula formula) {
  std::vector<Id> nodes;
  for (Test& test : problem.tests) {
    nodes.push_back(test.output.number);
    test.output.number = static_cast<int>(nodes.size()) - 1;
  }
  problem.function =
      enclose(std::move(formula), nodes, static_cast<int>(problem.inputs.size()), problem.function);
}

// The names that are no part of the language, in the order of the alphabet, with x2 before x10.
std::vector<std::string> variables_in(const std::vector<std::string>& where) {
  const std::set<std::string> words{"pi", "or", "and", "all", "but", "of", "inf", "infinity"};
  std::set<std::tuple<std::string, std::size_t, std::string>> found;
  for (const std::string& text : where) {
    std::set<std::string> counters;
    for (Tokens tokens = tokens_of(text); tokens.peek().kind != Tokens::Kind::end;) {
      if (tokens.accept("for")) counters.insert(tokens.peek().text);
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

Minibex declare(const std::vector<std::string>& names, const Ranges& ranges) {
  if (names.empty())
    throw InputError("--where has no variable; give each a plain name, such as x1");
  Minibex file;
  for (const std::string& name : names) {
    file.names.define(name,
                      {{}, {file.formula.variable(static_cast<int>(file.domain.size()))}, true});
    file.domain.push_back(unbounded(name));
  }
  ranges.apply_to(file.domain);
  file.formula.fix(file.domain);
  return file;
}

Problem from_formula(const std::string& path, const Ranges& ranges,
                     const std::vector<std::string>& where) {
  if (path.empty() && where.empty())
    throw InputError(
        "give a file to invert, or a formula as in --where 'x^2 + y^2 <= 1' --domain=-1:1");
  Minibex file =
      !path.empty()
          ? read_minibex(path, ranges)
          : declare(ranges.names().empty() ? variables_in(where) : ranges.names(), ranges);
  Problem problem;
  if (path.empty() && ranges.names().empty() && may_be_typos(names_of(file.domain)))
    problem.notices.push_back("the variables are taken to be " + some_of(names_of(file.domain)) +
                              "; case counts, and Euler's number is exp(1)");
  add_where(where, file.formula, file.names,
            path.empty() ? file.names.scope("give its range in --domain") : file.scope(),
            file.condition);
  if (file.condition.members.empty())
    throw InputError(path + " has no constraint; add one there or with --where");
  problem.inputs = file.domain;
  if (file.has_objective) problem.notices.push_back(path + ": the objective is ignored");
  arrange(problem, std::move(file.condition), file.formula);
  test_formula(problem, std::move(file.formula));
  return problem;
}

// The number in a name such as y12, if it is below `count`.
std::optional<int> numbered(const std::string& name, char letter, int count) {
  const std::int64_t number = parse_integer(name.substr(1)).value_or(-1);
  if (number < 0 || number >= count || name != letter + std::to_string(number)) return std::nullopt;
  return static_cast<int>(number);
}

void tell_namesake(const std::string& name, bool is_output, Problem& problem) {
  const std::string notice =
      fmt::format("in --where, {} is {} of that name", name,
                  is_output ? "the model's output; only --domain and --fix reach the column"
                            : "the first of the columns");
  if (std::ranges::count(problem.notices, notice) == 0) problem.notices.push_back(notice);
}

// The outputs are y0, y1, ..., and each input goes by its name; or, as that may be no name in a
// formula, as x1, x2, ...
Scope scope_of(const Names& counters, Outputs& outputs, Formula& formula, Problem& problem) {
  const std::vector<std::string> names = names_of(problem.inputs);
  Scope scope = counters.scope(
      fmt::format("the outputs are y0 to y{}, and the inputs {}", outputs.count() - 1,
                  names[0] == "x0" ? "x0 to " + names.back() : some_of(names)));
  const bool has_own_names = std::ranges::none_of(names, [](const std::string& name) {
    return name.starts_with('x') && parse_integer(name.substr(1));
  });
  scope.find = [&, names, has_own_names,
                counter = scope.find](const std::string& name) -> std::optional<Id> {
    if (const auto found = counter(name)) return found;
    const auto output = numbered(name, 'y', outputs.count());
    if (std::ranges::count(names, name) > (output ? 0 : 1))
      tell_namesake(name, output.has_value(), problem);
    if (output) return outputs.node(*output);
    const auto input = static_cast<std::size_t>(std::ranges::find(names, name) - names.begin());
    if (input < names.size()) return formula.variable(static_cast<int>(input));
    const auto place = numbered(name, 'x', static_cast<int>(names.size()) + 1);
    return place > 0 && has_own_names ? std::optional(formula.variable(place.value_or(1) - 1))
                                      : std::nullopt;
  };
  return scope;
}

// The tests take the model's outputs directly if its kernel can bound all that they constrain.
void test_model(Problem& problem, Condition all, Formula& formula, Outputs& outputs,
                bool is_first_revision = false) {
  problem.readout = readout_of(problem.function);
  if (!is_first_revision)
    all.visit([&](Condition& leaf, Constraint& /*one*/) { outputs.split_extremes(leaf); });
  all.visit([&](Condition& /*leaf*/, Constraint& one) { outputs.compare_before_link(one); });
  if (const Graph* graph = problem.function->graph(); graph != nullptr && !is_first_revision) {
    verify::Statement statement{formula, all, problem.inputs, {*graph}};
    if (is_supported(statement))
      problem.statement = std::make_shared<const verify::Statement>(std::move(statement));
  }
  arrange(problem, std::move(all), formula);
  std::vector<Test> direct = problem.tests;
  for (Test& test : direct) {
    const auto output = outputs.direct(test.output.number);
    if (!output) return test_formula(problem, formula);
    test.output = *output;
  }
  problem.tests = std::move(direct);
}

Problem from_network(const std::string& path, const Ranges& ranges, const Where& where,
                     const std::string& property) {
  std::optional<VnnlibFile> query;
  if (!property.empty()) query.emplace(property);
  if (query && query->networks().size() > 1)
    throw InputError(property +
                     " relates several networks, so it has no volume here; use tessera verify");
  const OnnxNetwork network =
      read_onnx(path, query ? std::optional(query->networks()[0].input_count) : std::nullopt);
  const std::shared_ptr<const Enclosure> model = enclose(network.graph);
  if (where.conditions.empty() && !query)
    throw InputError(
        "a network needs --where, such as --where 'y0 >= 0.8', or --class or --property");
  Problem problem;
  problem.function = model;
  for (int i = 0; i < model->inputs(); ++i)
    problem.inputs.push_back(unbounded(fmt::format("x{}", i)));
  Formula formula;
  Outputs outputs(*model, formula);
  Names counters;
  const Scope scope = scope_of(counters, outputs, formula, problem);
  Condition all;
  if (query)
    all = query->read({&network}, formula, [&](std::size_t /*network*/, bool is_output, int place) {
      return is_output ? outputs.node(place) : formula.variable(place);
    });
  take_domain_from(all, formula, ranges, problem.inputs);
  formula.fix(problem.inputs);
  add_where(where.conditions, formula, counters, scope, all);
  test_model(problem, std::move(all), formula, outputs, where.is_first_revision);
  return problem;
}

// Why these columns are beyond a paving, or nothing.
std::string obstacle_to_paving(const Domain& columns) {
  if (const std::size_t count = free_part(columns).size(); count > kernels::max_variables)
    return fmt::format("{} columns vary, and a paving takes at most {}", count,
                       kernels::max_variables);
  return std::ranges::any_of(columns, &Variable::may_be_missing) ? "a paving has no missing values"
                                                                 : "";
}

void require_a_search(const Problem& problem) {
  require(problem.trees || problem.unpaved.empty(),
          problem.unpaved +
              "; only trees and Tsetlin machines go without one, and only with plain "
              "limits in --where. Name some columns in --domain, and hold the rest as in --fix 0");
}

Problem over_columns(std::shared_ptr<const Enclosure> model, const Domain& columns,
                     bool may_pave = true) {
  Problem problem;
  problem.inputs = columns;
  problem.unpaved = may_pave ? obstacle_to_paving(columns) : "none is wanted";
  const std::string source = "--domain, or the rows that give the ranges";
  if (problem.unpaved.empty()) {
    check_domain(columns, source);
    auto thresholds = model->thresholds();
    if (std::ranges::any_of(columns, &Variable::is_integer)) thresholds.resize(columns.size());
    for (std::size_t i = 0; i < thresholds.size(); ++i)
      problem.inputs[i].set_grid(thresholds[i], model->is_stepwise());
  } else if (may_pave) {
    for (const Variable& variable : free_part(columns)) check_domain({variable}, source);
  }
  problem.domain = free_part(problem.inputs);
  for (const Variable& variable : problem.domain) {
    if (!variable.faces.empty() && variable.faces[0] == variable.faces[1])
      problem.notices.push_back(fmt::format(
          "a threshold sets apart the points where {0} is {1}, which have boxes but no volume; "
          "to measure among them, give --fix {2}",
          quoted_text(variable.name), variable.faces[0],
          shell_word(fmt::format("{}={}", variable.name, variable.faces[0]))));
  }
  problem.is_stepwise = model->is_stepwise();
  problem.function = std::move(model);
  return problem;
}

}  // namespace

void Problem::require_same_reading(int revision, const std::string& whose) const {
  if (is_revised && revision < 2)
    throw InputError(
        whose +
        " is of Tessera 0.1.0, which took this formula for another problem (see "
        "docs/changelog.md), so its boxes prove nothing here; start afresh without it");
}

namespace {

Problem problem_about(const std::shared_ptr<const Enclosure>& model, const Domain& columns,
                      std::optional<int> answer, const Where& where, bool may_pave) {
  Problem problem = over_columns(model, columns, may_pave);
  Formula formula;
  Outputs outputs(*model, formula);
  Names counters;
  Condition all;
  if (answer) all.members.push_back(outputs.answers(*answer, true));
  formula.fix(problem.inputs);
  std::vector<std::string> conditions = where.conditions;
  for (std::string& text : conditions) text = with_dates_as_numbers(text, columns);
  add_where(conditions, formula, counters, scope_of(counters, outputs, formula, problem), all);
  all.visit([&](Condition& /*leaf*/, const Constraint& one) {
    problem.is_stepwise = problem.is_stepwise && !formula.has_variable(one.subject);
  });
  for (const Formula::Node& node : formula.nodes()) {
    if (node.op == Op::variable && columns[node.number].is_categorical())
      throw InputError(fmt::format(
          "--where compares numbers, and {} holds categories; choose those with --allow or --fix",
          quoted_text(columns[node.number].name)));
  }
  // A limit on a column cuts through its cells, so its integers need cells of their own.
  for (std::size_t i = 0; model->is_stepwise() && !problem.is_stepwise && problem.unpaved.empty() &&
                          i < columns.size();
       ++i) {
    if (columns[i].is_integer) problem.inputs[i].set_grid(model->thresholds()[i], false);
  }
  problem.domain = free_part(problem.inputs);
  if (const TreeFunction* function = model->tree_function();
      function != nullptr && !where.is_first_revision) {
    Condition plain = all;
    plain.visit([&](Condition& leaf, Constraint& /*one*/) { outputs.split_extremes(leaf); });
    plain.visit([&](Condition& /*leaf*/, Constraint& one) { outputs.compare_before_link(one); });
    if (auto question = trees::question_of(plain, formula, outputs, *function))
      problem.trees = std::make_shared<const trees::Question>(std::move(*question));
  }
  all.visit(
      [&](Condition& /*leaf*/, Constraint& one) { widen_between_integers(one, formula, columns); });
  problem.owners = {model};
  test_model(problem, std::move(all), formula, outputs, where.is_first_revision);
  return problem;
}

}  // namespace

Problem model_problem(const std::shared_ptr<const Enclosure>& model, const Domain& columns,
                      std::optional<int> answer, const Where& where) {
  Problem problem = problem_about(model, columns, answer, where, true);
  require_a_search(problem);
  return problem;
}

Problem model_question(const std::shared_ptr<const Enclosure>& model, const Domain& columns,
                       std::optional<int> answer, const Where& where) {
  return problem_about(model, columns, answer, where, false);
}

Problem confidence_problem(const std::shared_ptr<const Enclosure>& model, const Domain& columns,
                           int output, double beta) {
  Problem problem = over_columns(model, columns);
  require_a_search(problem);
  Formula formula;
  Outputs outputs(*model, formula);
  formula.fix(problem.inputs);
  const Id value = outputs.node(output);
  const Id one = formula.decimal("1");
  const Id level = formula.apply(Op::subtract, one, formula.decimal(fmt::format("{}", beta)));
  test_model(problem, {compare(formula, value, ">=", level)}, formula, outputs);
  return problem;
}

Problem disagreement(const std::shared_ptr<const Enclosure>& first,
                     const std::shared_ptr<const Enclosure>& second, const Domain& columns,
                     const std::vector<int>& counterparts, double tolerance) {
  Problem problem = over_columns(enclose_both(first, second), columns);
  Formula formula;
  problem.is_comparison = true;
  problem.owners = {first, second};
  if (first->tree_function() != nullptr && second->tree_function() != nullptr) {
    if (auto clauses = trees::disagreement_of(*first->tree_function(), *second->tree_function(),
                                              counterparts, tolerance))
      problem.trees =
          std::make_shared<const trees::Question>(trees::Question{columns, std::move(*clauses)});
  }
  require_a_search(problem);
  formula.second_model = first->outputs();
  Outputs one(*first, formula);
  Outputs other(*second, formula, first->outputs());
  std::vector<Condition> ways;
  for (int number = 0; number < std::ssize(counterparts); ++number) {
    Condition& way = ways.emplace_back(Condition{std::nullopt, {one.answers(number, true)}});
    if (counterparts[number] >= 0)
      way.members.push_back(other.answers(counterparts[number], false));
  }
  if (counterparts.empty()) {
    const Id own = one.node(0);
    const Id difference = formula.apply(Op::subtract, own, other.node(0));
    ways = {{compare(formula, difference, ">", formula.constant(kernels::point(tolerance)))},
            {compare(formula, difference, "<", formula.constant(kernels::point(-tolerance)))}};
  }
  arrange(problem, Condition::any_of(std::move(ways)), formula);
  test_formula(problem, std::move(formula));
  return problem;
}

Problem load_problem(const std::string& path, const std::string& domain, const Where& where,
                     const std::string& property) {
  const bool is_network = is_onnx(path);
  if (inner_extension_of(path) == ".vnnlib" || (!is_network && !property.empty()))
    throw InputError(
        "a property goes with a network, as in: tessera invert net.onnx --property p.vnnlib");
  const Ranges ranges(domain);
  Problem problem = is_network ? from_network(path, ranges, where, property)
                               : from_formula(path, ranges, where.conditions);
  if (domain.empty() && (path.empty() || (is_network && property.empty())))
    throw InputError(fmt::format("a {} needs --domain, such as --domain=-1:1",
                                 is_network ? "network" : "formula"));
  check_domain(problem.inputs, !domain.empty() ? "--domain" : is_network ? property : path);
  problem.domain = free_part(problem.inputs);
  problem.is_property = !property.empty();
  return problem;
}

}  // namespace tessera::prove
