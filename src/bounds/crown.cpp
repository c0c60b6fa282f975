#include "bounds/crown.hpp"

#include <utility>

namespace tessera {
namespace {

namespace steps = kernels::graph;
using kernels::Op;
using kernels::Strided;
using steps::Neurons;
using steps::RelaxationRow;
using steps::ValueRow;

// The most multiplications that one box may spend on tightening one node. A box with more loose
// neurons there keeps its forward bounds, and its smaller descendants will have fewer.
constexpr double max_substitution = 1e12;
// A volume needs small boxes anyway, on which a smooth function gains little from it.
constexpr double max_smooth_substitution = 2e6;

constexpr int side_rows = steps::SideRow::count, control_rows = 2;

}  // namespace

// One batch on its way through the graph.
class Crown::Run {
 public:
  Run(const Crown& crown, const Batch& batch)
      : crown_(crown),
        nodes_(crown.graph_->graph.nodes),
        device_(crown.graph_->device),
        batch_(batch),
        boxes_(kernels::padded_columns(batch.boxes)),
        columns_(boxes_ * crown.columns_per_box_) {}

  void relax() const {
    device_.zero(
        View<double>{crown_.partial(batch_), static_cast<std::size_t>(boxes_), device_.place()});
    for (Graph::Id id = 0; id < std::ssize(nodes_) && !is_halted(); ++id) {
      if (id == 0) {
        for_each(id, steps::BeginInput{bounds_of(id), crown_.sides(batch_)});
      } else {
        nodes_[id].is_sum() ? sum(id) : apply(id);
      }
      if (crown_.plans_[id].max_loose > 0) tighten(id);
    }
  }

  void substitute(Graph::Id start, steps::Objectives objectives, int count, double* planes) const {
    const int words = crown_.plane_words();
    for (int first = 0; first < count && !is_halted(); first += columns_) {
      const steps::BackwardPass pass{
          objectives.from(first), std::min(count - first, columns_), {at(crown_.sums_), columns_}};
      run_pass(start, pass,
               {planes == nullptr ? nullptr : planes + std::ptrdiff_t{first} * words, words});
    }
  }

 private:
  [[nodiscard]] bool is_halted() const { return batch_.halt != nullptr && *batch_.halt != 0; }
  [[nodiscard]] double* at(std::size_t word) const { return batch_.memory + word * boxes_; }
  [[nodiscard]] std::size_t slot(Graph::Id id) const { return crown_.graph_->nodes[id].slot; }

  [[nodiscard]] Neurons values(Graph::Id id) const {
    const int rows = ValueRow::slopes + crown_.variables_;
    return {at(crown_.values_ + slot(id) * rows), rows, boxes_};
  }
  [[nodiscard]] Neurons relaxation(Graph::Id id) const {
    return {at(crown_.plans_[id].relaxation), crown_.plans_[id].rows, boxes_};
  }
  [[nodiscard]] Strided<double> coefficients(Graph::Id id) const {
    return {at(crown_.coefficients_) + slot(id) * columns_, columns_};
  }
  [[nodiscard]] steps::NodeBounds bounds_of(Graph::Id id) const {
    return {values(id), relaxation(id), crown_.variables_, crown_.graph_->gamma, nodes_[id].within};
  }

  template <class Step>
  void for_each(Graph::Id id, const Step& step) const {
    for_each_column(device_, nodes_[id].size, boxes_, step);
  }

  void sum(Graph::Id id) const {
    const DeviceGraph::Node& node = crown_.graph_->nodes[id];
    const Neurons own = values(id);
    if (node.terms.empty())
      device_.zero(View<double>{own.data, std::size_t{1} * nodes_[id].size * own.rows * boxes_,
                                device_.place()});
    for (const DeviceGraph::Term& term : node.terms) {
      const Neurons source = values(term.source);
      const bool accumulates = &term != node.terms.data();
      const auto multiply = [&](DeviceGraph::Version version, int from, int to) {
        term.forward.multiply(device_, version, source.from(from), own.from(from),
                              (to - from) * boxes_, accumulates);
      };
      multiply(DeviceGraph::errors, ValueRow::size, ValueRow::radius);
      multiply(DeviceGraph::magnitudes, ValueRow::radius, ValueRow::middle);
      multiply(DeviceGraph::weights, ValueRow::middle, own.rows);
      if (node.has_exact_ranges)
        for_each(id, steps::SumRanges{term.forward.starts(), term.forward.sources(),
                                      term.forward.values(DeviceGraph::weights), source, own,
                                      accumulates});
    }
    for_each(id, steps::FinishSum{bounds_of(id), node.biases.data(), node.has_exact_ranges});
  }

  void apply(Graph::Id id) const {
    const Graph::Node& node = nodes_[id];
    const steps::Elementwise common{bounds_of(id), node.function, values(node.operands.front()),
                                    values(node.operands.back())};
    if (node.applies(Op::relu)) {
      for_each(id, steps::RelaxRelu{common, crown_.slopes_ == Slopes::adaptive});
    } else if (node.applies(Op::multiply)) {
      for_each(id, steps::RelaxProduct{common});
    } else {
      for_each(id, steps::RelaxCurve{common, crown_.partial(batch_)});
    }
  }

  void tighten(Graph::Id id) const {
    const Plan& plan = crown_.plans_[id];
    auto* words = reinterpret_cast<std::int64_t*>(at(crown_.list_));
    const steps::Objectives list{words, words + crown_.list_words_ * boxes_};
    const View<int> length{reinterpret_cast<int*>(crown_.partial(batch_) + boxes_), 1,
                           device_.place()};
    device_.zero(length);
    for_each_column(device_, 1, boxes_,
                    steps::ListLooseNeurons{values(id), nodes_[id].size, batch_.boxes,
                                            plan.max_loose, plan.needs_kink, list, length.data});
    int count = 0;
    device_.copy(View<int>{&count, 1}, length);
    substitute(id, list, count, nullptr);
  }

  void run_pass(Graph::Id start, const steps::BackwardPass& pass, Strided<double> planes) const {
    const int columns = kernels::padded_columns(pass.count);
    const int effects = planes.data == nullptr ? 0 : crown_.variables_ + 1;
    const auto once = [&](const auto& step) { for_each_column(device_, 1, columns, step); };
    for_each_column(device_, nodes_[start].size + 1 + effects, columns,
                    steps::BeginPass{pass, coefficients(start), nodes_[start].size});
    // Marks a node as having coefficients, and returns whether it had any before.
    std::vector<bool> is_reached(start + 1);
    const auto reach = [&](Graph::Id id) {
      const bool was = is_reached[id];
      is_reached[id] = true;
      return was;
    };
    reach(start);
    for (Graph::Id id = start; id >= 0 && !is_halted(); --id) {
      if (!is_reached[id]) continue;
      const Graph::Node& node = nodes_[id];
      const Strided<const double> own = coefficients(id);
      const std::vector<Graph::Id>& from = node.operands;
      if (!from.empty())
        for_each_column(device_, effects, columns,
                        steps::SumEffects{pass, relaxation(id), node.size, own});
      if (from.empty()) {
        once(steps::Substitute<0>{pass, relaxation(id), node.size, own, {}, {}});
      } else if (from.size() == 1) {
        once(steps::Substitute<1>{
            pass, relaxation(id), node.size, own, {coefficients(from[0])}, {reach(from[0])}});
      } else {
        once(steps::Substitute<2>{pass,
                                  relaxation(id),
                                  node.size,
                                  own,
                                  {coefficients(from[0]), coefficients(from[1])},
                                  {reach(from[0]), reach(from[1])}});
      }
      for (const DeviceGraph::Term& term : crown_.graph_->nodes[id].terms)
        term.backward.multiply(device_, DeviceGraph::weights, own, coefficients(term.source),
                               columns, reach(term.source));
    }
    once(steps::EndPass{pass, crown_.sides(batch_), values(start), crown_.inputs_,
                        is_reached[0] ? coefficients(0) : Strided<double>{}, planes,
                        crown_.variables_, crown_.slopes_ != Slopes::none});
  }

  const Crown& crown_;
  const std::vector<Graph::Node>& nodes_;
  const kernels::Device& device_;
  Batch batch_;
  int boxes_, columns_;
};

Crown::Crown(std::shared_ptr<const DeviceGraph> graph, Slopes slopes, int variables)
    : graph_(std::move(graph)),
      slopes_(slopes),
      inputs_(graph_->graph.inputs()),
      variables_(variables <= kernels::max_variables && slopes != Slopes::none ? variables : 0),
      columns_per_box_(graph_->device.gpu ? 16 : 4),
      plans_(graph_->nodes.size()) {
  const std::vector<Graph::Node>& nodes = graph_->graph.nodes;
  std::vector<bool> is_operand(nodes.size());
  for (const Graph::Node& node : nodes) {
    for (const Graph::Id operand : node.operands) {
      is_operand[operand] = true;
      plans_[operand].needs_kink = plans_[operand].needs_kink && node.applies(Op::relu);
    }
  }
  words_ = std::size_t{side_rows} * inputs_ + control_rows;
  double cost = 0;
  for (std::size_t id = 0; id < nodes.size(); ++id) {
    const Graph::Node& node = nodes[id];
    Plan& plan = plans_[id];
    plan.rows = node.operands.empty() ? RelaxationRow::lower_slope
                                      : RelaxationRow::effects + variables_ + 1;
    plan.relaxation = words_;
    words_ += std::size_t{1} * node.size * plan.rows;
    plan.pass_cost = cost += node.operands.empty() ? node.cost() : 8.0 * node.size;
    const double budget =
        slopes == Slopes::parallel && !plan.needs_kink ? max_smooth_substitution : max_substitution;
    const auto is_hidden = [](const Graph::Term& term) { return term.source > 0; };
    if (is_operand[id] && slopes != Slopes::none && std::ranges::any_of(node.terms, is_hidden))
      plan.max_loose = static_cast<int>(std::min<double>(node.size, budget / (2 * cost)));
    list_words_ = std::max<std::size_t>(list_words_, std::size_t{2} * plan.max_loose);
  }
  const auto take = [&](std::size_t words) { return std::exchange(words_, words_ + words); };
  values_ = take(std::size_t{1} * graph_->slots * (ValueRow::slopes + variables_));
  coefficients_ = take(std::size_t{1} * graph_->slots * columns_per_box_);
  sums_ = take(std::size_t{1} * (2 + variables_) * columns_per_box_);
  list_ = take(2 * list_words_);
}

// Typically an eighth of the neurons are loose.
double Crown::operations(int objectives) const {
  double total =
      graph_->graph.cost() * (ValueRow::slopes + variables_) + objectives * plans_.back().pass_cost;
  for (std::size_t id = 0; id < plans_.size(); ++id)
    total += 2 * plans_[id].pass_cost *
             std::min<double>(plans_[id].max_loose, graph_->graph.nodes[id].size / 8.0);
  return total;
}

Neurons Crown::sides(const Batch& batch) const {
  return {batch.memory, side_rows, kernels::padded_columns(batch.boxes)};
}

double* Crown::partial(const Batch& batch) const { return sides(batch).at(inputs_, 0); }

void Crown::relax(const Batch& batch) const { Run(*this, batch).relax(); }

void Crown::bound(const Batch& batch, steps::Objectives objectives, int count,
                  double* planes) const {
  Run(*this, batch)
      .substitute(static_cast<Graph::Id>(plans_.size()) - 1, objectives, count, planes);
}

}  // namespace tessera
