#include "prove/verify/query.hpp"

#include "ir/graph_builder.hpp"
#include "prove/outputs.hpp"
#include "prove/verify/cases.hpp"
#include "prove/verify/logits.hpp"

namespace tessera::prove::verify {
namespace {

using kernels::Op;

// Lists a condition's clauses, and gathers the nodes that they constrain.
class ClauseWriter {
 public:
  explicit ClauseWriter(const Formula& formula) : formula_(formula) {}

  std::vector<Clause> write(const std::vector<const Condition*>& members) {
    clauses_ = {Clause{}};
    for (const Condition* member : members) add(*member, true);
    clauses_[0].end = static_cast<int>(clauses_.size());
    return clauses_;
  }

  std::vector<Formula::Id> subjects;

 private:
  void add(const Condition& condition, bool is_in_conjunction) {
    const std::size_t gate = clauses_.size();
    const auto is_given = [](const Limit& limit, double far) {
      return !is_point(limit.value, far);
    };
    const std::optional<Constraint>& one = condition.constraint;
    const bool has_lower = one && is_given(one->lower, -HUGE_VAL),
               has_upper = one && is_given(one->upper, HUGE_VAL);
    const bool has_gate = !one || (has_lower && has_upper && !is_in_conjunction);
    if (has_gate) clauses_.push_back({0, condition.spare});
    if (has_lower) add_limit(one->subject, one->lower, false);
    if (one && (has_upper || !has_lower)) add_limit(one->subject, one->upper, true);
    for (const Condition& member : condition.members) add(member, condition.spare == 0);
    if (has_gate) clauses_[gate].end = static_cast<int>(clauses_.size());
  }

  // A last tanh or logistic function moves to the limit's side.
  void add_limit(Formula::Id subject, Limit limit, bool is_upper) {
    if (const Formula::Node& node = formula_.nodes()[subject];
        node.op == Op::tanh || node.op == Op::logistic)
      return add_limit(node.a,
                       before_link(node.op == Op::tanh ? Activation::tanh : Activation::logistic,
                                   limit, is_upper),
                       is_upper);
    const auto [place, is_new] = places_.try_emplace(subject, subjects.size());
    if (is_new) subjects.push_back(subject);
    clauses_.push_back({static_cast<int>(clauses_.size()) + 1, 0,
                        2 * place->second + (is_upper ? 0 : 1),
                        is_upper ? limit.value : -limit.value, limit.strict});
  }

  const Formula& formula_;
  std::map<Formula::Id, int> places_;
  std::vector<Clause> clauses_;
};

Value lower_node(GraphBuilder& graph, const Formula& formula, const Formula::Node& node,
                 const Value& a, const Value& b) {
  switch (node.op) {
    case Op::add: return graph.add(a, b);
    case Op::subtract: return graph.subtract(a, b);
    case Op::multiply: return graph.multiply(a, b);
    case Op::min: return graph.min(a, b);
    case Op::max: return graph.max(a, b);
    case Op::negate: return graph.scale(a, {-1, -1});
    case Op::abs: return graph.apply({Op::relu, {-1, -1}}, a);
    case Op::power: return graph.apply({Op::power, kernels::point<double>(node.number)}, a);
    case Op::real_power: return graph.apply({Op::real_power, formula.nodes()[node.b].value}, a);
    default: return graph.apply(node.op, a);
  }
}

// An input is free unless an equation defines it, or every case fixes it at the same number.
std::vector<int> free_inputs(const Cases& cases, int count) {
  std::vector<int> free;
  for (int i = 0; i < count && !cases.all.empty(); ++i) {
    const Enclosed first = cases.all[0].sides[i].outer;
    const auto is_fixed = [&](const Cases::One& one) {
      const Side& side = one.sides[i];
      return side.outer.lo == first.lo && side.outer.hi == first.hi &&
             (side.is_pinned || (first.lo == first.hi && !is_empty(side.inner)));
    };
    if (!cases.definitions.contains(i) && !std::ranges::all_of(cases.all, is_fixed))
      free.push_back(i);
  }
  return free;
}

Graph all_inputs(const Cases& cases, const std::vector<int>& free, int count) {
  std::vector<int> places(count, -1);
  for (int place = 0; place < std::ssize(free); ++place) places[free[place]] = place;
  std::vector<LinearMap::Entry> entries;
  Constants constants;
  for (int i = 0; i < count; ++i) {
    const LinearForm form =
        cases.definitions.contains(i) ? cases.definitions.at(i) : LinearForm{{{i, {1, 1}}}};
    Enclosed constant = form.constant;
    for (const auto& [variable, factor] : form.factors) {
      if (places[variable] >= 0) {
        entries.push_back({i, places[variable], factor});
      } else if (!cases.all.empty()) {
        constant = constant + factor * cases.all[0].sides[variable].outer;
      }
    }
    constants.push_back(constant);
  }
  GraphBuilder builder(static_cast<int>(free.size()));
  return builder.finish(builder.sum(
      {{builder.input(), LinearMap::of_entries(count, builder.input().size, std::move(entries))}},
      constants));
}

}  // namespace

Value lower_formula(GraphBuilder& graph, const Formula& formula,
                    const std::vector<Formula::Id>& subjects, const Value& inputs,
                    const Value& outputs) {
  const std::vector<Formula::Node>& nodes = formula.nodes();
  std::vector<bool> is_used(nodes.size());
  for (const Formula::Id id : subjects) is_used[id] = true;
  for (std::size_t id = nodes.size(); id-- > 0;) {
    if (is_used[id] && nodes[id].a >= 0) is_used[nodes[id].a] = is_used[nodes[id].b] = true;
  }
  std::vector<Value> values(nodes.size()), parts;
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    const Formula::Node& node = nodes[id];
    if (!is_used[id]) continue;
    check_interrupt();
    if (node.op == Op::input) {
      std::vector<LinearMap::Entry> entries{{0, node.number, {1, 1}}};
      if (node.minus >= 0) entries.push_back({0, node.minus, {-1, -1}});
      values[id] =
          graph.linear(outputs, LinearMap::of_entries(1, outputs.size, std::move(entries)));
    } else {
      values[id] = node.op == Op::constant ? Value(1, node.value)
                   : node.op == Op::variable
                       ? graph.select(inputs, {node.number})
                       : lower_node(graph, formula, node, values[node.a], values[node.b]);
    }
  }
  parts.reserve(subjects.size());
  for (const Formula::Id id : subjects) parts.push_back(values[id]);
  return parts.empty() ? Value(1, {0, 0}) : graph.concatenate(parts);
}

bool is_supported(const Statement& statement) {
  return std::ranges::none_of(statement.formula.nodes(), [](const Formula::Node& node) {
    return node.op == Op::atan2 || (node.op == Op::real_power && node.number == 0);
  });
}

Query make_query(Statement statement) {
  limit_logits(statement.condition, statement.formula);
  statement.condition.simplify();
  const Cases cases = cases_of(statement);
  const auto count = static_cast<int>(statement.inputs.size());
  const std::vector<int> free = free_inputs(cases, count);
  Query query{{}, all_inputs(cases, free, count), statement.networks, {}};
  ClauseWriter writer(statement.formula);
  for (const Cases::One& one : cases.all) {
    Case& made = query.cases.emplace_back(Case{{}, writer.write(one.members)});
    for (const int input : free) made.sides.push_back(one.sides[input]);
    query.variables = std::max(query.variables,
                               static_cast<int>(std::ranges::count_if(made.sides, &Side::varies)));
  }

  GraphBuilder builder(query.inputs.inputs());
  const Value inputs = builder.embed(query.inputs, builder.input());
  std::vector<Value> outputs;
  int first = 0;
  for (const Graph& network : statement.networks) {
    std::vector<int> own(network.inputs());
    for (int& index : own) index = first++;
    outputs.push_back(builder.embed(network, builder.select(inputs, own)));
  }
  query.graph = simplified(builder.finish(lower_formula(builder, statement.formula, writer.subjects,
                                                        inputs, builder.concatenate(outputs))));
  return query;
}

}  // namespace tessera::prove::verify
