#include "sivia/problem.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <set>

#include "core/files.hpp"
#include "onnx/read.hpp"
#include "sivia/minibex.hpp"
#include "sivia/ranges.hpp"
#include "sivia/vnnlib.hpp"

namespace tessera::sivia {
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

Minibex declare(const std::vector<std::string>& names) {
  if (names.empty())
    throw InputError("--where has no variable; give each a plain name, such as x1");
  Minibex file;
  for (const std::string& name : names) {
    file.names.define(name,
                      {{}, {file.formula.variable(static_cast<int>(file.domain.size()))}, true});
    file.domain.push_back(unbounded(name));
  }
  return file;
}

Problem from_formula(const std::string& path, const Ranges& ranges,
                     const std::vector<std::string>& where) {
  if (path.empty() && where.empty())
    throw InputError(
        "give a file to invert, or a formula as in --where 'x^2 + y^2 <= 1' --domain=-1:1");
  Minibex file = !path.empty()
                     ? read_minibex(path)
                     : declare(ranges.names().empty() ? variables_in(where) : ranges.names());
  add_where(where, file.formula, file.names,
            path.empty() ? file.names.scope("give its range in --domain") : file.scope(),
            file.condition);
  if (file.condition.members.empty())
    throw InputError(path + " has no constraint; add one there or with --where");
  Problem problem;
  problem.inputs = file.domain;
  ranges.apply_to(problem.inputs);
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

// A model's outputs as nodes of a formula.
class Outputs {
 public:
  Outputs(const Enclosure& model, Formula& formula) : model_(model), formula_(formula) {}

  Id node(int number) {
    const Id found = model_.link() == Activation::softmax
                         ? softmax(number)
                         : formula_.apply(model_.link(), formula_.input(number));
    numbers_[found] = number;
    return found;
  }

  // A link that always rises keeps the order of two outputs, so that is the sign of one difference.
  void compare_before_link(Constraint& constraint) {
    const auto is_sign = [](Enclosed x) { return x.lo == x.hi && (x.lo == 0 || std::isinf(x.lo)); };
    const Formula::Node node = formula_.nodes()[constraint.subject];
    if (node.op == Op::subtract && model_.link() != Activation::relu && numbers_.contains(node.a) &&
        numbers_.contains(node.b) && is_sign(constraint.lower.value) &&
        is_sign(constraint.upper.value))
      constraint.subject = formula_.input(numbers_[node.a], numbers_[node.b]);
  }

  // What the model's own kernel bounds for this node, if it can.
  [[nodiscard]] std::optional<Enclosure::Output> direct(Id id) const {
    const Formula::Node& node = formula_.nodes()[id];
    if (node.op == Op::input) return Enclosure::Output{node.number, node.minus};
    if (model_.link() == Activation::softmax || !numbers_.contains(id)) return std::nullopt;
    return Enclosure::Output{numbers_.at(id)};
  }

 private:
  Id softmax(int number) {
    Id sum = formula_.constant({1, 1});
    for (int other = 0; other < model_.outputs(); ++other) {
      if (other != number)
        sum = formula_.apply(Op::add, sum, formula_.apply(Op::exp, formula_.input(other, number)));
    }
    return formula_.apply(Op::reciprocal, sum);
  }

  const Enclosure& model_;
  Formula& formula_;
  std::map<Id, int> numbers_;
};

std::shared_ptr<const Enclosure> readout_of(const std::shared_ptr<const Enclosure>& model) {
  Formula formula;
  Outputs outputs(*model, formula);
  std::vector<Id> nodes(model->outputs());
  for (int number = 0; number < model->outputs(); ++number) nodes[number] = outputs.node(number);
  return enclose(std::move(formula), nodes, model->inputs(), model);
}

Problem from_model(const std::shared_ptr<const Enclosure>& model, const Ranges& ranges,
                   const std::vector<std::string>& where, const std::string& property) {
  if (where.empty() && property.empty())
    throw InputError("a network needs --where, such as --where 'y0 >= 0.8', or --property");
  Problem problem;
  problem.function = model;
  problem.readout = readout_of(model);
  for (int i = 0; i < model->inputs(); ++i)
    problem.inputs.push_back(unbounded(fmt::format("x{}", i)));

  Formula formula;
  Outputs outputs(*model, formula);
  Names counters;
  Scope scope = counters.scope(fmt::format("the outputs are y0 to y{}, and the inputs x0 to x{}",
                                           model->outputs() - 1, model->inputs() - 1));
  scope.find = [&](const std::string& name) -> std::optional<Id> {
    if (const auto input = numbered(name, 'x', model->inputs())) return formula.variable(*input);
    const auto output = numbered(name, 'y', model->outputs());
    return output ? std::optional(outputs.node(*output)) : std::nullopt;
  };
  Condition all;
  if (!property.empty()) all = read_vnnlib(property, formula, scope, model->inputs());
  take_domain_from(all, formula, ranges, problem.inputs);
  add_where(where, formula, counters, scope, all);
  all.visit([&](Condition& /*leaf*/, Constraint& one) { outputs.compare_before_link(one); });
  arrange(problem, std::move(all), formula);

  std::vector<Test> direct = problem.tests;
  for (Test& test : direct) {
    const auto output = outputs.direct(test.output.number);
    if (!output) {
      test_formula(problem, std::move(formula));
      return problem;
    }
    test.output = *output;
  }
  problem.tests = std::move(direct);
  return problem;
}

}  // namespace

Problem load_problem(const std::string& path, const std::string& domain,
                     const std::vector<std::string>& where, const std::string& property) {
  const bool is_network = extension_of(path) == ".onnx";
  if (extension_of(path) == ".vnnlib" || (!is_network && !property.empty()))
    throw InputError(
        "a property goes with a network, as in: tessera invert net.onnx --property p.vnnlib");
  const Ranges ranges(domain);
  Problem problem = is_network ? from_model(enclose(read_onnx(path)), ranges, where, property)
                               : from_formula(path, ranges, where);
  if (domain.empty() && (path.empty() || (is_network && property.empty())))
    throw InputError(fmt::format("a {} needs --domain, such as --domain=-1:1",
                                 is_network ? "network" : "formula"));
  check_domain(problem.inputs, !domain.empty() ? "--domain" : is_network ? property : path);
  problem.domain = free_part(problem.inputs);
  return problem;
}

}  // namespace tessera::sivia
