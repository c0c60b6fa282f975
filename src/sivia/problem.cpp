#include "sivia/problem.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "core/files.hpp"
#include "onnx/read.hpp"
#include "sivia/minibex.hpp"

namespace tessera::sivia {
namespace {

void set_domain(Domain& domain, const std::string& text) {
  const std::string source = fmt::format("--domain '{}'", text);
  Tokens tokens(text, source, false);
  Formula scratch;
  ExpressionParser parser(tokens, scratch,
                          {[](const std::string&) { return std::nullopt; }, "write LO:HI"});
  std::vector<std::pair<Enclosed, Enclosed>> ranges;
  do {
    if (tokens.at("[")) throw tokens.expected("LO:HI");
    const Enclosed lower = parser.end();
    tokens.expect(":");
    ranges.emplace_back(lower, parser.end());
  } while (tokens.accept(","));
  if (tokens.peek().kind != Tokens::Kind::end) throw tokens.expected("','");
  if (ranges.size() != 1 && ranges.size() != domain.size()) {
    throw InputError(
        fmt::format("{} has {} ranges for {} variables; give one for all, or one for each", source,
                    ranges.size(), domain.size()));
  }
  for (std::size_t i = 0; i < domain.size(); ++i) {
    std::tie(domain[i].lower, domain[i].upper) = ranges[i % ranges.size()];
  }
}

void check_domain(const Domain& domain, const std::string& source) {
  for (const Variable& variable : domain) {
    const auto refuse = [&](const char* why) {
      return InputError(fmt::format("{}: the domain of {} is {}", source, variable.name, why));
    };
    if (variable.lower.lo > variable.upper.hi) throw refuse("reversed; put its lower end first");
    if (!std::isfinite(variable.width().hi) || !std::isfinite(variable.width().lo)) {
      throw refuse("infinite; give finite ends, as in --domain=LO:HI");
    }
    if (variable.width().lo <= 0)
      throw refuse("a point, or too narrow for double precision; widen it");
  }
  const Enclosed volume = volume_of(domain);
  if (!std::isfinite(volume.hi) || volume.lo < 1e-290) {
    throw InputError(
        source +
        ": the domain's volume is out of the range of double precision; rescale the variables");
  }
}

std::vector<Constraint> parse_where(const std::vector<std::string>& where, Formula& formula,
                                    const Scope& scope) {
  std::vector<Constraint> constraints;
  for (const std::string& text : where) {
    Tokens tokens(text, fmt::format("--where '{}'", text), false);
    for (const Constraint& one : ExpressionParser(tokens, formula, scope).constraint())
      constraints.push_back(one);
    if (tokens.peek().kind != Tokens::Kind::end) {
      throw tokens.expected("the end (give each constraint its own --where)");
    }
  }
  return constraints;
}

// Makes the constrained nodes the outputs of the problem's function.
void constrain_formula(Problem& problem, Formula formula) {
  const std::vector<Formula::Id> nodes = problem.outputs();
  for (Constraint& constraint : problem.constraints) {
    constraint.subject =
        static_cast<int>(std::ranges::find(nodes, constraint.subject) - nodes.begin());
  }
  problem.function =
      enclose(std::move(formula), nodes, static_cast<int>(problem.domain.size()), problem.function);
}

Problem from_minibex(const std::string& path, const std::vector<std::string>& where) {
  Minibex file = read_minibex(path);
  Problem problem{file.domain, nullptr, file.constraints, {}};
  for (const Constraint& one : parse_where(where, file.formula, file.scope()))
    problem.constraints.push_back(one);
  if (problem.constraints.empty())
    throw InputError(path + " has no constraint; add one there or with --where");
  if (file.has_objective) problem.notices.push_back(path + ": the objective is ignored");
  constrain_formula(problem, std::move(file.formula));
  return problem;
}

// The number in a name such as y12, if it is below `count`.
std::optional<int> numbered(const std::string& name, char letter, int count) {
  const std::int64_t number = parse_integer(name.substr(1)).value_or(-1);
  if (number < 0 || number >= count || name != letter + std::to_string(number)) return std::nullopt;
  return static_cast<int>(number);
}

Problem from_model(std::shared_ptr<const Enclosure> model, const std::vector<std::string>& where) {
  if (where.empty()) throw InputError("a network needs --where, such as --where 'y0 >= 0.8'");
  Problem problem{Domain(model->inputs()), std::move(model), {}, {}};
  const Enclosure& function = *problem.function;
  for (int i = 0; i < function.inputs(); ++i) problem.domain[i].name = fmt::format("x{}", i);

  Formula formula;
  std::map<Formula::Id, int> plain_outputs;
  const auto find = [&](const std::string& name) -> std::optional<Formula::Id> {
    if (const auto input = numbered(name, 'x', function.inputs())) return formula.variable(*input);
    const auto output = numbered(name, 'y', function.outputs());
    if (!output) return std::nullopt;
    const Formula::Id node = formula.apply(function.link(), formula.input(*output));
    plain_outputs[node] = *output;
    return node;
  };
  problem.constraints =
      parse_where(where, formula,
                  {find, fmt::format("the outputs are y0 to y{}, and the inputs x0 to x{}",
                                     function.outputs() - 1, function.inputs() - 1)});
  if (std::ranges::all_of(problem.outputs(),
                          [&](int node) { return plain_outputs.contains(node); })) {
    for (Constraint& constraint : problem.constraints)
      constraint.subject = plain_outputs[constraint.subject];
  } else {
    constrain_formula(problem, std::move(formula));
  }
  return problem;
}

}  // namespace

Problem load_problem(const std::string& path, const std::string& domain,
                     const std::vector<std::string>& where) {
  const bool is_network = extension_of(path) == ".onnx";
  Problem problem =
      is_network ? from_model(enclose(read_onnx(path)), where) : from_minibex(path, where);
  if (problem.domain.size() > kernels::max_variables) {
    throw InputError(fmt::format("{} has {} variables, and set inversion takes at most {}", path,
                                 problem.domain.size(), kernels::max_variables));
  }
  if (is_network && domain.empty())
    throw InputError("a network needs --domain, such as --domain=-1:1");
  if (!domain.empty()) set_domain(problem.domain, domain);
  check_domain(problem.domain, domain.empty() ? path : "--domain");
  return problem;
}

}  // namespace tessera::sivia
