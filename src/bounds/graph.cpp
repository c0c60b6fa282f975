// A graph as an Enclosure for set inversion.
#include "bounds/chain.hpp"
#include "bounds/crown.hpp"
#include "ir/graph_builder.hpp"
#include "kernels/graph/batch.hpp"

namespace tessera {
namespace {

// The graph from the unit coordinates of the variables that are not fixed to the requested outputs.
Graph graph_for(const Graph& graph, const Enclosure::Request& request) {
  std::vector<LinearMap::Entry> radii, differences;
  Constants middles;
  for (const Variable& variable : request.domain) {
    if (!variable.is_fixed())
      radii.push_back(
          {static_cast<int>(middles.size()), static_cast<int>(radii.size()), variable.radius()});
    middles.push_back(variable.is_fixed() ? variable.lower : variable.middle());
  }
  const auto variables = static_cast<int>(radii.size()),
             outputs = static_cast<int>(request.outputs.size());
  for (int row = 0; row < outputs; ++row) {
    differences.push_back({row, request.outputs[row].number, {1, 1}});
    if (request.outputs[row].minus >= 0)
      differences.push_back({row, request.outputs[row].minus, {-1, -1}});
  }
  GraphBuilder builder(variables);
  const Value inputs = builder.sum(
      {{builder.input(), LinearMap::of_entries(graph.inputs(), variables, std::move(radii))}},
      std::move(middles));
  return simplified(builder.finish(
      builder.linear(builder.embed(graph, inputs),
                     LinearMap::of_entries(outputs, graph.outputs(), std::move(differences)))));
}

// It computes in double precision, in the batch's scratch. A CPU takes a vector of boxes at a time.
template <class T>
class GraphKernel final : public kernels::EnclosureKernel<T> {
 public:
  GraphKernel(const kernels::Device& device, const Graph& graph, kernels::Method method)
      : crown_(std::make_shared<const DeviceGraph>(device, graph, DeviceGraph::Use::bounds),
               method.linear ? Crown::Slopes::parallel : Crown::Slopes::none, graph.inputs()),
        outputs_(crown_.graph().graph.outputs()) {
    list_objectives(kernels::column_block);
  }

  [[nodiscard]] kernels::EnclosureShape shape() const override {
    constexpr std::size_t min_capacity = 32;
    const std::size_t rows =
        (crown_.words_per_box() + std::size_t{2} * outputs_ * crown_.plane_words()) *
        (sizeof(double) / sizeof(T));
    const std::size_t needed =
        device().gpu ? rows : rows * kernels::column_block / min_capacity + 1;
    if (needed > INT32_MAX / 2) throw InputError("the network is too large to bound");
    return {crown_.graph().graph.inputs(), outputs_, false, static_cast<int>(needed),
            crown_.operations(2 * outputs_)};
  }

  void bound(const kernels::Batch<T>& batch) const override {
    int count = 0;
    device().copy(View<int>{&count, 1}, View<const int>{batch.count, 1, device().place()});
    if (device().gpu) list_objectives(batch.capacity);
    const int at_once = device().gpu ? count : kernels::column_block;
    for (int first = 0; first < count; first += at_once)
      bound_part(batch, first, std::min(at_once, count - first));
  }

 private:
  [[nodiscard]] const kernels::Device& device() const { return crown_.graph().device; }

  // Each box has both signs of every output.
  void list_objectives(int boxes) const {
    const std::size_t each = std::size_t{2} * outputs_, count = each * boxes;
    if (objectives_.size() >= 2 * count) return;
    std::vector<std::int64_t> words(2 * count);
    for (std::size_t at = 0; at < count; ++at) {
      words[at] = static_cast<std::int64_t>(at / each);
      words[count + at] = static_cast<std::int64_t>(at % each);
    }
    objectives_ = {device(), words};
  }

  void bound_part(const kernels::Batch<T>& batch, int first, int count) const {
    const int columns = kernels::padded_columns(count), variables = crown_.graph().graph.inputs();
    const Crown::Batch own{reinterpret_cast<double*>(batch.scratch), count,
                           device().gpu ? nullptr : batch.halt};
    double* planes = own.memory + crown_.words_per_box() * columns;
    for_each_column(device(), variables, columns,
                    kernels::graph::ReadSides<T>{batch, first, count, crown_.sides(own)});
    crown_.relax(own);
    crown_.bound(own, {objectives_.data(), objectives_.data() + objectives_.size() / 2},
                 2 * outputs_ * count, planes);
    for_each_column(device(), outputs_, columns,
                    kernels::graph::WriteBounds<T>{batch,
                                                   first,
                                                   count,
                                                   variables,
                                                   outputs_,
                                                   crown_.sides(own),
                                                   {planes, crown_.plane_words()},
                                                   crown_.partial(own)});
  }

  Crown crown_;
  int outputs_;
  mutable kernels::Buffer<std::int64_t>
      objectives_;  // It grows only on a GPU, which has one caller.
};

class GraphEnclosure final : public EnclosureOf<GraphEnclosure> {
 public:
  explicit GraphEnclosure(Graph graph) : graph_(std::move(graph)), chain_(Chain::of(graph_)) {}

  [[nodiscard]] int inputs() const override { return graph_.inputs(); }
  [[nodiscard]] int outputs() const override { return graph_.outputs(); }
  [[nodiscard]] Activation link() const override { return graph_.link; }
  [[nodiscard]] const Graph* graph() const override { return &graph_; }

  [[nodiscard]] bool suits_single(const Request& request) const override {
    return chain_ && chain_->is_faster() &&
           kernels::fits_precision<float>(chain_->layers_for(request));
  }

  template <class T>
  std::unique_ptr<kernels::EnclosureKernel<T>> make(const kernels::Device& device,
                                                    const Request& request) const {
    if (chain_ && (chain_->is_faster() || request.method.half)) {
      const std::vector<kernels::EnclosedLayer> layers = chain_->layers_for(request);
      if (kernels::fits_precision<T>(layers))
        return kernels::make_network_kernel<T>(device, layers, request.method,
                                               request.outputs.front().curving);
      if (std::is_same_v<T, float>)
        throw InputError(
            "the network's weights or its domain are out of the range of single precision; use "
            "--precision double");
    }
    if (request.method.half)
      throw InputError("--precision half is only for formulas and for chains of dense layers");
    return std::make_unique<GraphKernel<T>>(device, graph_for(graph_, request), request.method);
  }

 private:
  Graph graph_;
  std::optional<Chain> chain_;
};

}  // namespace

std::shared_ptr<const Enclosure> enclose(Graph graph) {
  return std::make_shared<GraphEnclosure>(std::move(graph));
}

}  // namespace tessera
