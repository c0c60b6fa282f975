#include "ir/graph.hpp"

#include <map>

namespace tessera {

using kernels::Op;

std::vector<Graph::Id> Graph::Node::sources() const {
  std::vector<Id> all = operands;
  for (const Term& term : terms) all.push_back(term.source);
  return all;
}

double Graph::Node::cost() const {
  const bool is_curve = kind == Kind::function && !applies(Op::relu) && !applies(Op::multiply);
  double total = (is_curve ? 100.0 : 8.0) * size;
  for (const Term& term : terms)
    total += static_cast<double>(term.matrix->cost()) * (term.matrix->is_sparse() ? 4 : 1);
  return total;
}

double Graph::cost() const {
  double total = 0;
  for (const Node& node : nodes) total += node.cost();
  return total;
}

// 1 - logistic(z) is logistic(-z), so a classifier that gives both has that link too.
Graph with_link(Graph graph) {
  if (graph.link != Activation::identity) return graph;
  const Graph::Node last = graph.nodes.back();
  const bool has_one_term = last.terms.size() == 1 && last.terms[0].matrix->is_sparse() &&
                            last.terms[0].matrix->longest_row() == 1;
  const Graph::Node& curved = has_one_term ? graph.nodes[last.terms[0].source] : last;
  const Activation link = curved.applies(Op::logistic) ? Activation::logistic
                          : last.applies(Op::tanh)     ? Activation::tanh
                          : last.applies(Op::relu) && last.function.parameter.lo == 0
                              ? Activation::relu
                              : Activation::identity;
  if (link == Activation::identity) return graph;
  const LinearMap::Pointer signs =
      has_one_term ? last.terms[0].matrix : LinearMap::diagonal(Constants(last.size, {1, 1}));
  int fitting = 0;
  signs->each([&](int row, int /*column*/, Enclosed sign) {
    const Enclosed bias = has_one_term ? last.biases[row] : Enclosed{0, 0};
    if ((is_point(sign, 1) && is_point(bias, 0)) || (is_point(sign, -1) && is_point(bias, 1)))
      ++fitting;
  });
  if (fitting < last.size) return graph;
  const Graph::Id operand = curved.operands[0];
  graph.nodes.push_back(
      {Graph::Node::Kind::sum, last.size, {{operand, signs}}, Constants(last.size, {0, 0})});
  graph.link = link;
  return simplified(std::move(graph));
}

std::string name_of(const Graph::Node& node) {
  if (node.operands.empty()) return "identity";
  const double parameter = node.function.parameter.lo;
  if (node.applies(Op::relu))
    return parameter == 0 ? "relu" : parameter == -1 ? "abs" : "leaky_relu";
  static const std::map<Op, const char*> names{
      {Op::multiply, "product"}, {Op::reciprocal, "reciprocal"},
      {Op::square, "square"},    {Op::power, "power"},
      {Op::real_power, "power"}, {Op::sqrt, "sqrt"},
      {Op::exp, "exp"},          {Op::log, "log"},
      {Op::sin, "sin"},          {Op::cos, "cos"},
      {Op::tanh, "tanh"},        {Op::logistic, "logistic"},
      {Op::erf, "erf"},          {Op::softplus, "softplus"},
      {Op::tan, "tan"},          {Op::asin, "asin"},
      {Op::acos, "acos"},        {Op::atan, "atan"},
      {Op::sinh, "sinh"},        {Op::cosh, "cosh"},
      {Op::sign, "sign"},        {Op::floor, "floor"},
      {Op::asinh, "asinh"},      {Op::acosh, "acosh"},
      {Op::atanh, "atanh"}};
  return names.contains(node.function.op) ? names.at(node.function.op) : "function";
}

std::vector<std::pair<int, std::string>> layers_of(const Graph& graph) {
  std::vector<std::pair<int, std::string>> layers;
  for (Graph::Id id = 1; id < std::ssize(graph.nodes); ++id) {
    const Graph::Node& node = graph.nodes[id];
    if (node.operands == std::vector{id - 1} && graph.nodes[id - 1].is_sum()) layers.pop_back();
    layers.emplace_back(node.size, name_of(node));
  }
  if (graph.link == Activation::identity) return layers;
  if (graph.nodes.back().is_sum()) layers.pop_back();
  layers.emplace_back(graph.outputs(), name_of(graph.link));
  return layers;
}

}  // namespace tessera
