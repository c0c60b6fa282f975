#include "prove/problem.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/files.hpp"
#include "core/require.hpp"
#include "formats/minibex.hpp"
#include "formats/onnx/read.hpp"
#include "formats/ranges.hpp"
#include "formats/vnnlib.hpp"
#include "prove/column_conditions.hpp"
#include "prove/draft.hpp"
#include "prove/trees/condition.hpp"

namespace tessera::prove {
namespace {

using kernels::Op;
using Id = Formula::Id;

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

// The range of a correlated variable is a condition too.
void add_part(Draft& draft, const Part& part) {
  if (part.keeps_only_given) draft.condition = {};
  draft.add(part.given, "--given");
  for (int i = 0; i < std::ssize(draft.domain); ++i) {
    if (!draft.domain[i].is_correlated) continue;
    const Enclosed range = draft.domain[i].distribution->range;
    if (range.lo > -HUGE_VAL || range.hi < HUGE_VAL)
      draft.condition.members.push_back({Constraint{
          draft.formula.variable(i), {kernels::point(range.lo)}, {kernels::point(range.hi)}}});
  }
}

// For a formula or a bare network, whose own conditions have been read.
Problem problem_of(Draft& draft, const Where& where, const std::string& source) {
  if (where.part.distribution != nullptr) distribute(draft.domain, *where.part.distribution);
  add_part(draft, where.part);
  draft.names.require_all_used();
  check_domain(draft.domain, source);
  Problem problem;
  problem.inputs = draft.domain;
  problem.notices = draft.notices;
  problem.function = draft.model;
  if (where.part.distribution != nullptr) {
    for (Variable& variable : problem.inputs) {
      if (!variable.is_fixed()) variable.set_grid({}, false);
    }
    draft.condition.visit([&](Condition& /*leaf*/, Constraint& one) {
      widen_between_integers(one, draft.formula, draft.domain);
    });
  }
  problem.domain = free_part(problem.inputs);
  if (draft.outputs) {
    test_model(problem, std::move(draft.condition), draft.formula, *draft.outputs,
               where.is_first_revision);
  } else {
    arrange(problem, std::move(draft.condition), draft.formula);
    test_formula(problem, std::move(draft.formula));
  }
  return problem;
}

Problem from_formula(const std::string& path, const Ranges& ranges, const Where& where,
                     const std::string& source) {
  Draft draft(path, ranges, where.texts(), where.constants);
  draft.add(where.conditions, "--where");
  if (draft.condition.members.empty() && !draft.has_constraints)
    throw InputError(path + " has no constraint; add one there or with --where" +
                     (draft.objective ? ", or use tessera optimize" : ""));
  if (draft.objective)
    draft.notices.push_back(path + ": the objective is ignored; tessera optimize takes it");
  // Where --domain names the variables, any other name is a slip.
  if (const std::size_t i = ranges.names().size();
      path.empty() && i > 0 && i < draft.domain.size() && where.part.distribution == nullptr)
    throw InputError(
        fmt::format("unknown name '{}'; give its range in --domain", draft.domain[i].name));
  return problem_of(draft, where, source);
}

Problem from_network(const std::string& path, const Ranges& ranges, const Where& where,
                     const std::string& property, const std::string& source) {
  std::optional<VnnlibFile> query;
  if (!property.empty()) query.emplace(property);
  if (query && query->networks().size() > 1)
    throw InputError(property +
                     " relates several networks, so it has no volume here; use tessera verify");
  const OnnxNetwork network =
      read_onnx(path, query ? std::optional(query->networks()[0].input_count) : std::nullopt);
  if (where.conditions.empty() && !query)
    throw InputError(
        "a network needs --where, such as --where 'y0 >= 0.8', or --class or --property");
  Draft draft(enclose(network.graph), inputs_of_network(network.graph.inputs()));
  if (query)
    draft.condition = query->read(
        {&network}, draft.formula, [&](std::size_t /*network*/, bool is_output, int place) {
          return is_output && draft.outputs ? draft.outputs->node(place)
                                            : draft.formula.variable(place);
        });
  take_domain_from(draft.condition, draft.formula, ranges, draft.domain);
  draft.formula.fix(draft.domain);
  draft.add(where.conditions, "--where");
  return problem_of(draft, where, source);
}

bool is_correlated(const Domain& columns) {
  return std::ranges::any_of(columns, &Variable::is_correlated);
}

// Why these columns are beyond a paving, or nothing.
std::string obstacle_to_paving(const Domain& columns) {
  if (const std::size_t count = free_part(columns).size(); count > kernels::max_variables)
    return fmt::format("{} columns vary, and a paving takes at most {}", count,
                       kernels::max_variables);
  return std::ranges::any_of(columns, &Variable::may_be_missing) ? "a paving has no missing values"
                                                                 : "";
}

// A limit on a column cuts through its cells, so its integers need cells of their own.
void allow_for_limits(Problem& problem, Draft& draft) {
  const bool was_stepwise = problem.is_stepwise;
  draft.condition.visit([&](Condition& /*leaf*/, const Constraint& one) {
    problem.is_stepwise = problem.is_stepwise && !draft.formula.has_variable(one.subject);
  });
  if (!was_stepwise || problem.is_stepwise || !problem.unpaved.empty()) return;
  const auto thresholds = problem.function->thresholds();
  for (std::size_t i = 0; i < problem.inputs.size(); ++i) {
    if (problem.inputs[i].is_integer) problem.inputs[i].set_grid(thresholds[i], false);
  }
  problem.domain = free_part(problem.inputs);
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
    if (std::ranges::any_of(columns,
                            [](const Variable& one) { return one.is_integer || one.distribution; }))
      thresholds.resize(columns.size());
    for (std::size_t i = 0; i < thresholds.size(); ++i)
      problem.inputs[i].set_grid(thresholds[i], model->is_stepwise());
  } else if (may_pave) {
    for (const Variable& variable : free_part(columns)) check_domain({variable}, source);
  }
  problem.domain = free_part(problem.inputs);
  for (const Variable& variable : problem.domain) {
    if (!variable.faces.empty() && variable.faces[0] == variable.faces[1] && !variable.distribution)
      problem.notices.push_back(fmt::format(
          "a threshold sets apart the points where {0} is {1}, which have boxes but no volume; "
          "to measure among them, give --fix {2}",
          quoted_text(variable.name), variable.faces[0],
          shell_word(fmt::format("{}={}", variable.name, variable.faces[0]))));
  }
  problem.is_stepwise = model->is_stepwise() && !is_correlated(columns);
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
  Draft draft(model, columns);
  Formula& formula = draft.formula;
  Outputs& outputs = draft.outputs.value();  // NOLINT(*unchecked-optional-access)
  Condition& all = draft.condition;
  if (answer) all.members.push_back(outputs.answers(*answer, true));
  formula.fix(problem.inputs);
  draft.add(where.conditions, "--where");
  add_part(draft, where.part);
  std::ranges::copy(draft.notices, std::back_inserter(problem.notices));
  allow_for_limits(problem, draft);
  if (const TreeFunction* function = model->tree_function();
      function != nullptr && !where.is_first_revision && !is_correlated(columns)) {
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
                           int output, double beta, const Part& part) {
  Problem problem = over_columns(model, columns);
  require_a_search(problem);
  Draft draft(model, columns);
  Formula& formula = draft.formula;
  Outputs outputs(*model, formula);
  formula.fix(problem.inputs);
  const Id value = outputs.node(output);
  const Id one = formula.decimal("1");
  const Id level = formula.apply(Op::subtract, one, formula.decimal(fmt::format("{}", beta)));
  draft.condition.members.push_back({compare(formula, value, ">=", level)});
  add_part(draft, part);
  test_model(problem, std::move(draft.condition), formula, outputs);
  return problem;
}

Problem disagreement(const std::shared_ptr<const Enclosure>& first,
                     const std::shared_ptr<const Enclosure>& second, const Domain& columns,
                     const std::vector<int>& counterparts, double tolerance, const Part& part) {
  Problem problem = over_columns(enclose_both(first, second), columns);
  problem.is_comparison = true;
  problem.owners = {first, second};
  // In what is given, the outputs are the first model's.
  Draft draft(first, columns);
  Formula& formula = draft.formula;
  formula.fix(problem.inputs);
  add_part(draft, part);
  allow_for_limits(problem, draft);
  if (first->tree_function() != nullptr && second->tree_function() != nullptr && draft.outputs &&
      !is_correlated(columns)) {
    const auto ways = part.keeps_only_given ? std::vector<trees::Clause>(1)
                                            : trees::disagreement_of(*first->tree_function(),
                                                                     *second->tree_function(),
                                                                     counterparts, tolerance);
    if (auto question =
            trees::question_of(draft.condition, formula, *draft.outputs, *first->tree_function());
        question && ways)
      problem.trees = std::make_shared<const trees::Question>(
          trees::Question{columns, trees::both_of(*ways, question->clauses), question->slack});
    require(ways || problem.unpaved.empty() ||
                (first->link() != Activation::exp && second->link() != Activation::exp),
            problem.unpaved +
                "; a Poisson model goes without one only against another, with --tolerance 0. "
                "Name some columns in --domain, and hold the rest as in --fix 0");
  }
  require_a_search(problem);
  draft.condition.visit(
      [&](Condition& /*leaf*/, Constraint& one) { widen_between_integers(one, formula, columns); });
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
  if (!part.keeps_only_given) draft.condition.members.push_back(Condition::any_of(std::move(ways)));
  arrange(problem, std::move(draft.condition), formula);
  test_formula(problem, std::move(formula));
  return problem;
}

std::vector<std::string> Where::texts() const {
  std::vector<std::string> all = conditions;
  all.insert(all.end(), others.begin(), others.end());
  return all;
}

Problem load_problem(const std::string& path, const std::string& domain, const Where& where,
                     const std::string& property) {
  const bool is_network = is_onnx(path);
  if (inner_extension_of(path) == ".vnnlib" || (!is_network && !property.empty()))
    throw InputError(
        "a property goes with a network, as in: tessera invert net.onnx --property p.vnnlib");
  if (path.empty() && where.conditions.empty())
    throw InputError(
        "give a file to invert, or a formula as in --where 'x^2 + y^2 <= 1' --domain=-1:1");
  const Ranges ranges(domain);
  const bool lacks_domain = domain.empty() && where.part.distribution == nullptr &&
                            (path.empty() || (is_network && property.empty()));
  const std::string source = lacks_domain
                                 ? fmt::format("a {} needs --domain, such as --domain=-1:1",
                                               is_network ? "network" : "formula")
                             : !domain.empty() ? "--domain"
                             : is_network      ? property
                                               : path;
  Problem problem = is_network ? from_network(path, ranges, where, property, source)
                               : from_formula(path, ranges, where, source);
  problem.is_property = !property.empty();
  return problem;
}

}  // namespace tessera::prove
