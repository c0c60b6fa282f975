#include "bounds/evaluator.hpp"

#include "kernels/graph/evaluate.hpp"

namespace tessera {
namespace {

bool is_curve(const Graph::Node& node) {
  return node.operands.size() == 1 && !node.applies(kernels::Op::relu);
}

}  // namespace

Evaluator::Evaluator(std::shared_ptr<const DeviceGraph> graph) : graph_(std::move(graph)) {
  for (const Graph::Node& node : graph_->graph.nodes) {
    starts_.push_back(words_);
    words_ += std::size_t{is_curve(node) ? 2U : 1U} * node.size;
  }
}

View<double> Evaluator::view_of(kernels::Strided<double> rows, Graph::Id id) const {
  return {rows.data, std::size_t{1} * graph_->graph.nodes[id].size * columns_,
          graph_->device.place()};
}

void Evaluator::evaluate(std::span<const double> inputs, int points, std::vector<double>& outputs,
                         bool keeps_derivatives) {
  const kernels::Device& device = graph_->device;
  const auto last = static_cast<Graph::Id>(starts_.size()) - 1;
  columns_ = kernels::padded_columns(points);
  room_in(memory_, device, words_per_point() * columns_);
  device.copy(view_of(values(0), 0), host_view(inputs));
  for (Graph::Id id = 1; id <= last; ++id) {
    const Graph::Node& node = graph_->graph.nodes[id];
    const auto run = [&](const auto& step) { for_each_column(device, node.size, columns_, step); };
    if (node.is_sum()) {
      run(kernels::graph::FillBiases{graph_->nodes[id].biases.data(), values(id)});
      for (const DeviceGraph::Term& term : graph_->nodes[id].terms)
        term.forward.multiply(device, DeviceGraph::weights, values(term.source), values(id),
                              columns_, true);
    } else if (is_curve(node)) {
      run(kernels::graph::ApplyCurve{
          node.function, values(node.operands[0]), values(id),
          keeps_derivatives ? derivatives(id) : kernels::Strided<double>{}});
    } else {
      run(kernels::graph::ApplyKink{node.function, values(node.operands.front()),
                                    values(node.operands.back()), values(id)});
    }
  }
  outputs.resize(view_of(values(last), last).size);
  device.copy(host_view(outputs), view_of(values(last), last));
}

void Evaluator::gradients(std::span<const double> weights, std::vector<double>& inputs) {
  const kernels::Device& device = graph_->device;
  const auto last = static_cast<Graph::Id>(starts_.size()) - 1;
  device.copy(view_of(adjoints(last), last), host_view(weights));
  std::vector<bool> is_reached(starts_.size());
  for (Graph::Id id = last; id > 0; --id) {
    const Graph::Node& node = graph_->graph.nodes[id];
    for (const DeviceGraph::Term& term : graph_->nodes[id].terms) {
      term.backward.multiply(device, DeviceGraph::weights, adjoints(id), adjoints(term.source),
                             columns_, is_reached[term.source]);
      is_reached[term.source] = true;
    }
    for (std::size_t k = 0; k < node.operands.size(); ++k) {
      const Graph::Id operand = node.operands[k],
                      other = node.operands[node.operands.size() - 1 - k];
      for_each_column(
          device, node.size, columns_,
          kernels::graph::PullGradient{
              adjoints(id), is_curve(node) ? derivatives(id) : values(other), adjoints(operand),
              is_reached[operand], node.applies(kernels::Op::relu), node.function.parameter.lo});
      is_reached[operand] = true;
    }
  }
  inputs.assign(view_of(adjoints(0), 0).size, 0);
  if (is_reached[0]) device.copy(host_view(inputs), view_of(adjoints(0), 0));
}

}  // namespace tessera
