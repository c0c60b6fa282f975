#include "bounds/relaxed_graph.hpp"

#include "kernels/dual/relu.hpp"
#include "kernels/dual/sigmoid.hpp"
#include "kernels/graph/forward.hpp"

namespace tessera {
namespace {

using kernels::graph::inflated;

constexpr double tiny = kernels::Format<double>::speck;

// It is infinite where a speck would no longer outweigh all underflow.
double size_of(Enclosed range) {
  const double size = std::max(-range.lo, range.hi);
  return size < kernels::graph::max_size ? size : HUGE_VAL;
}

kernels::dual::Slot slot_over(Enclosed range, double leak) {
  const auto lo = kernels::narrow_down<float>(std::max(range.lo, -0x1p120)),
             hi = kernels::narrow_up<float>(std::min(range.hi, 0x1p120));
  const double width = std::max(static_cast<double>(hi) - lo, 0x1p-100);
  const double chord = std::clamp(leak + (1 - leak) * hi / width, leak, 1.0);
  return {lo, hi, static_cast<float>(chord), static_cast<float>((leak - chord) * lo),
          static_cast<float>(2 / width)};
}

}  // namespace

RelaxedGraph::RelaxedGraph(std::shared_ptr<const DeviceGraph> graph)
    : graph_(std::move(graph)), nodes_(graph_->nodes.size()) {
  const std::vector<Graph::Node>& nodes = graph_->graph.nodes;
  std::vector<int> uses(nodes.size());
  for (const Graph::Node& node : nodes) {
    for (const Graph::Id source : node.sources()) ++uses[source];
  }
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    const Graph::Node& node = nodes[id];
    nodes_[id].is_box =
        id == 0 || (node.terms.size() == 1 && nodes_[node.terms[0].source].is_box &&
                    node.terms[0].matrix->is_sparse() && node.terms[0].matrix->longest_row() <= 1);
    for (const Graph::Id operand : node.operands) {
      Node& own = nodes_[operand];
      own.is_operand = true;
      own.is_kink = own.is_kink && node.applies(kernels::Op::relu);
      own.is_merged = nodes[operand].is_sum() && uses[operand] == 1 && node.operands.size() == 1;
    }
  }
}

void RelaxedGraph::begin(std::span<const Enclosed> box) {
  for (std::size_t id = 0; id < nodes_.size(); ++id)
    nodes_[id].ranges.assign(graph_->graph.nodes[id].size, kernels::entire<double>());
  Node& input = nodes_[0];
  input.ranges.assign(box.begin(), box.end());
  input.layers.assign(1, {});
  for (const Enclosed& side : box) {
    const double centre = midpoint(side), radius = radius_about(side, centre);
    input.layers[0].neurons.push_back({radius, 0, centre, -1});
    input.layers[0].errors.push_back({0, 4 * graph_->gamma * size_of(side) + tiny});
  }
  ++input.revision;
  relaxed_ = 0;
}

void RelaxedGraph::relax_up_to(Graph::Id last) {
  for (; relaxed_ < last; ++relaxed_) {
    check_interrupt();
    const Graph::Id id = relaxed_ + 1;
    const Graph::Node& node = graph_->graph.nodes[id];
    Node made;
    node.is_sum()               ? relax_sum(id, made)
    : node.operands.size() == 2 ? relax_product(id, made)
                                : relax_function(id, made);
    Node& own = nodes_[id];
    for (int i = 0; i < node.size; ++i) {
      const Enclosed known = own.is_operand ? own.ranges[i] : kernels::entire<double>();
      const Enclosed range = intersect(intersect(made.ranges[i], node.within), known);
      own.ranges[i] = range.lo <= range.hi ? range : known;
    }
    own.layers = std::move(made.layers);
    ++own.revision;
  }
}

// Short sparse sums are rounded outward, which keeps a range that is exactly 0 so.
void RelaxedGraph::relax_sum(Graph::Id id, Node& made) const {
  constexpr int columns = kernels::column_block;
  const Graph::Node& node = graph_->graph.nodes[id];
  const DeviceGraph::Node& own = graph_->nodes[id];
  const std::size_t size = node.size;
  std::array<std::vector<double>, 3> sums;  // by the versions of the matrices
  for (std::vector<double>& one : sums) one.resize(size * columns);
  Constants exact = node.biases;
  for (std::size_t t = 0; t < own.terms.size(); ++t) {
    const std::vector<Enclosed>& ranges = nodes_[own.terms[t].source].ranges;
    const kernels::Buffer<double> rows(graph_->device, ranges.size() * columns);
    graph_->device.zero(rows.view());
    Constants operands;
    for (std::size_t i = 0; i < ranges.size(); ++i) {
      double* row = rows.data() + i * columns;
      const bool is_finite = size_of(ranges[i]) < HUGE_VAL;
      row[DeviceGraph::weights] = is_finite ? midpoint(ranges[i]) : 0;
      row[DeviceGraph::magnitudes] = radius_about(ranges[i], row[DeviceGraph::weights]);
      row[DeviceGraph::errors] = size_of(ranges[i]);
      if (own.has_exact_ranges) operands.push_back(ranges[i]);
    }
    for (int version = 0; version < std::ssize(sums); ++version) {
      check_interrupt();
      own.terms[t].forward.multiply(graph_->device, version, {rows.data(), columns},
                                    {sums.at(version).data(), columns}, columns, true);
    }
    if (own.has_exact_ranges) node.terms[t].matrix->add_product(operands, exact);
  }
  Layer& layer = made.layers.emplace_back();
  for (std::size_t i = 0; i < size; ++i) {
    const auto sum = [&](DeviceGraph::Version version) {
      return sums.at(version)[i * columns + version];
    };
    const double bias = midpoint(node.biases[i]);
    const double error = inflated(sum(DeviceGraph::errors) + 2 * graph_->gamma * std::abs(bias) +
                                  radius_about(node.biases[i], bias) + tiny);
    const Enclosed range = kernels::graph::reach_of(sum(DeviceGraph::weights) + bias,
                                                    inflated(sum(DeviceGraph::magnitudes) + error));
    made.ranges.push_back(own.has_exact_ranges ? intersect(exact[i], range) : range);
    layer.neurons.push_back({1, bias, 0, -1});
    layer.errors.push_back({error, 0});
  }
}

void RelaxedGraph::relax_function(Graph::Id id, Node& made) const {
  const Graph::Node& node = graph_->graph.nodes[id];
  const Node& operand = nodes_[node.operands[0]];
  const double gamma = graph_->gamma, leak = node.function.parameter.lo;
  const bool is_relu = node.applies(kernels::Op::relu);
  Layer& layer = made.layers.emplace_back();
  for (int i = 0; i < node.size; ++i) {
    check_interrupt_at(std::size_t{64} * i + 63);
    const Enclosed z = operand.ranges[i];
    kernels::dual::Neuron<double> neuron{z.lo >= 0 ? 1 : leak, 0, 0, -1};
    double size = size_of(z), error = 0;
    if (is_relu) {
      const Enclosed range = max(z, times(node.function.parameter, z));
      made.ranges.push_back({leak <= 0 ? std::max(range.lo, 0.0) : range.lo, range.hi});
    } else if (is_sigmoid(node)) {
      made.ranges.push_back(kernels::graph::curve_of(node.function, z).image.range);
    } else {
      const kernels::graph::Band<double> band = kernels::graph::band_of(node.function, z);
      made.ranges.push_back(band.range);
      neuron = {band.slope, 0, size_of(band.offset) < HUGE_VAL ? midpoint(band.offset) : 0, -1};
      error = radius_about(band.offset, neuron.offset);
    }
    double mass = std::abs(neuron.slope) * size + std::abs(neuron.offset);
    if (is_relu ? z.lo < 0 && z.hi > 0 : is_sigmoid(node)) {
      neuron.slot = static_cast<int>(layer.slots.size());
      const kernels::dual::Slot slot = layer.slots.emplace_back(slot_over(z, is_relu ? leak : 0));
      size = size < 0x1p120 ? size_of({slot.lo, slot.hi}) : HUGE_VAL;
      mass = is_relu ? size : 2 * size + 2;
    }
    if (operand.is_merged) neuron.bias = operand.layers[0].neurons[i].bias;
    layer.neurons.push_back(neuron);
    layer.errors.push_back(
        {4 * gamma * size + (operand.is_merged ? operand.layers[0].errors[i].operand : tiny),
         inflated(4 * gamma * mass + error)});
  }
}

// x y = b x + a y - a b + (x - a)(y - b), where a and b are the middles of the ranges.
void RelaxedGraph::relax_product(Graph::Id id, Node& made) const {
  const Graph::Node& node = graph_->graph.nodes[id];
  const double gamma = graph_->gamma;
  made.layers.resize(2);
  for (int i = 0; i < node.size; ++i) {
    const Enclosed x = nodes_[node.operands[0]].ranges[i], y = nodes_[node.operands[1]].ranges[i];
    const double mass = size_of(x) * size_of(y);
    const double a = mass < HUGE_VAL ? midpoint(x) : 0, b = mass < HUGE_VAL ? midpoint(y) : 0;
    made.ranges.push_back(x * y);
    made.layers[0].neurons.push_back({b, 0, -a * b, -1});
    made.layers[0].errors.push_back(
        {4 * gamma * size_of(x) + tiny,
         inflated(radius_about(x, a) * radius_about(y, b) + 4 * gamma * mass + tiny)});
    made.layers[1].neurons.push_back({a, 0, 0, -1});
    made.layers[1].errors.push_back({4 * gamma * size_of(y) + tiny, 0});
  }
}

// Interval arithmetic is exact for one sum over a box.
std::vector<int> RelaxedGraph::loose_targets(Graph::Id id) const {
  const Graph::Node& node = graph_->graph.nodes[id];
  const Node& own = nodes_[id];
  std::vector<int> targets;
  if (!node.is_sum() || (node.terms.size() == 1 && nodes_[node.terms[0].source].is_box))
    return targets;
  for (int i = 0; i < node.size; ++i) {
    const Enclosed range = own.ranges[i];
    if (own.is_kink ? range.lo < 0 && range.hi > 0 : range.hi - range.lo > 0x1p-30 * size_of(range))
      targets.insert(targets.end(), {2 * i, 2 * i + 1});
  }
  return targets;
}

// The ends can cross only where the graph is nowhere defined.
void RelaxedGraph::raise(Graph::Id id, int target, double least) {
  Enclosed& range = nodes_[id].ranges[target / 2];
  if (target % 2 == 0) range.lo = std::clamp(least, range.lo, range.hi);
  if (target % 2 == 1) range.hi = std::clamp(-least, range.lo, range.hi);
}

std::vector<Enclosed> RelaxedGraph::save() const {
  std::vector<Enclosed> all;
  for (const Node& node : std::span(nodes_).subspan(1)) {
    if (node.is_operand) all.insert(all.end(), node.ranges.begin(), node.ranges.end());
  }
  return all;
}

bool RelaxedGraph::restore(std::span<const Enclosed> ranges) {
  if (ranges.size() != save().size() ||
      !std::ranges::all_of(ranges, [](Enclosed one) { return one.lo <= one.hi; }))
    return false;
  for (Node& node : std::span(nodes_).subspan(1)) {
    if (!node.is_operand) continue;
    std::ranges::copy(ranges.first(node.ranges.size()), node.ranges.begin());
    ranges = ranges.subspan(node.ranges.size());
  }
  return true;
}

int RelaxedGraph::slots(Graph::Id last) const {
  std::size_t count = 0;
  for (Graph::Id id = 0; id <= last; ++id) count += nodes_[id].layers[0].slots.size();
  return static_cast<int>(count);
}

int RelaxedGraph::units(Graph::Id last) const {
  std::size_t count = 0;
  for (Graph::Id id = 0; id <= last; ++id)
    count += nodes_[id].layers[0].slots.size() * (is_sigmoid(graph_->graph.nodes[id])
                                                      ? kernels::dual::Sigmoid::units
                                                      : kernels::dual::Relu::units);
  return static_cast<int>(count);
}

bool RelaxedGraph::is_bounded() const {
  return std::ranges::all_of(nodes_, [](const Node& node) {
    return std::ranges::all_of(node.ranges, [](Enclosed one) { return size_of(one) < 0x1p100; });
  });
}

bool RelaxedGraph::is_refinable() const {
  return std::ranges::all_of(graph_->graph.nodes, [](const Graph::Node& node) {
    return node.operands.empty() || node.applies(kernels::Op::relu) || is_sigmoid(node);
  });
}

kernels::dual::Constraint RelaxedGraph::constraint(Graph::Id id, int target, double limit) const {
  const double size = size_of(nodes_[id].ranges[target / 2]) + std::abs(limit);
  return {target, 1, kernels::add_up(limit, (4 * graph_->gamma + 0x1p-40) * size)};
}

}  // namespace tessera
