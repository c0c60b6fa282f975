#include "learn/mlp/model.hpp"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "bounds/enclosure.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "learn/class_names.hpp"
#include "learn/mlp/predictor.hpp"
#include "store/migrate.hpp"

namespace tessera::mlp {
namespace {

using kernels::point;

// The classes are told apart by the last sums, which saturate less than what is made of them.
void apply_link(Activation link, std::span<double> sums) {
  const double largest = std::ranges::max(sums);
  for (double& sum : sums)
    sum = link == Activation::softmax ? std::exp(sum - largest)
                                      : kernel::activate(static_cast<kernel::Shape>(link), sum);
  const double total = std::reduce(sums.begin(), sums.end());
  for (double& sum : sums) sum /= link == Activation::softmax ? total : 1;
}

class NetworkModel final : public Model {
 public:
  // The perceptron gives the columns, and its own layers are not used.
  NetworkModel(Perceptron perceptron, Graph graph, std::string name, const kernels::Device& device,
               bool anonymous)
      : own_(std::move(perceptron)),
        graph_(std::move(graph)),
        name_(std::move(name)),
        device_(device),
        anonymous_(anonymous) {}

  [[nodiscard]] const datasets::Schema& schema() const override { return own_.schema; }
  [[nodiscard]] const datasets::Target& target() const override { return own_.target; }
  [[nodiscard]] ScoreKind score_kind() const override {
    return graph_.link == Activation::softmax || graph_.link == Activation::logistic ||
                   is_normalised
               ? ScoreKind::probability
               : ScoreKind::output;
  }
  [[nodiscard]] double cpu_seconds_per_row() const override { return 6e-11 * graph_.cost(); }

  BatchPredictions infer(const datasets::Batch& batch, bool with_scores) override {
    if (!predictor_) predictor_ = std::make_unique<Predictor>(device_, graph_);
    BatchPredictions predictions{{}, predictor_->outputs(own_.encoder, batch)};
    const std::size_t width = graph_.outputs();
    const bool links_first = target().is_regression() || graph_.link == Activation::relu;
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const auto outputs = std::span(predictions.scores).subspan(row * width, width);
      if (links_first) apply_link(graph_.link, outputs);
      if (target().is_regression()) outputs[0] = own_.label.centre + outputs[0] * own_.label.scale;
      predictions.values.push_back(
          target().is_regression()
              ? outputs[0]
              : static_cast<double>(std::ranges::max_element(outputs) - outputs.begin()));
      if (with_scores && !links_first) apply_link(graph_.link, outputs);
    }
    if (!with_scores) predictions.scores.clear();
    return predictions;
  }

  std::vector<std::string> notices(Cluster& /*cluster*/, const datasets::Table& table) override {
    const auto found = new_categories(schema(), table);
    if (found.empty()) return {};
    return {fmt::format("{}: categories that training never saw count as none of those it did: {}",
                        table.path(), some_of(found))};
  }

  std::vector<std::string> name_classes(const datasets::Readers& readers,
                                        const datasets::Table& table) override {
    return anonymous_ ? name_classes_from(readers, table, name_, own_.target)
                      : std::vector<std::string>();
  }

  [[nodiscard]] Report explain(const Question& /*question*/) const override {
    throw InputError(
        fmt::format("{0} is a network, which has no rules; prove where it makes a prediction with "
                    "tessera invert {0} {1}, or train a tree and use tessera compare",
                    name_, target().is_regression() ? "--where 'y0 >= VALUE'" : "--class NAME"));
  }

  [[nodiscard]] std::optional<Chart> learning_curve() const override {
    if (own_.history.epochs.empty()) return std::nullopt;
    return Chart{name_, "epoch",
                 own_.history.with_monitored(
                     {own_.history.loss_panel("mean loss"), own_.history.score_panel()})};
  }

  [[nodiscard]] std::vector<std::array<double, 2>> ranges() const override { return own_.ranges; }

  [[nodiscard]] std::shared_ptr<const Enclosure> enclosure(
      const Domain& columns, const std::vector<int>& places) const override {
    GraphBuilder builder(static_cast<int>(columns.size()));
    std::vector<LinearMap::Entry> scales, marks;
    std::vector<int> marked;
    Constants shifts, offsets;
    for (const EncodedInput& input : own_.encoder.inputs) {
      const int row = static_cast<int>(shifts.size()), place = places[input.column];
      const Variable& column = columns[place];
      double fixed = input.category ? 0 : column.is_missing ? input.usual : 0;
      if (!input.category && !column.is_missing) scales.push_back({row, place, point(input.scale)});
      if (input.category && column.is_fixed() && *input.category == column.cell_at(column.lower.lo))
        fixed = 1;
      for (std::size_t k = 0; input.category && k < column.codes.size(); ++k) {
        if (column.codes[k] != *input.category) continue;
        marks.push_back({row, static_cast<int>(marked.size()), point(input.scale)});
        marked.push_back(place);
        offsets.push_back(point(-static_cast<double>(k)));
      }
      shifts.push_back((point(fixed) - point(input.centre)) * point(input.scale));
    }
    std::vector<GraphBuilder::Term> terms{
        {builder.input(),
         LinearMap::of_entries(graph_.inputs(), builder.input().size, std::move(scales))}};
    if (!marked.empty()) {
      // Among integers, relu(1 - |x - k|) is 1 at k alone.
      const Value apart =
          builder.apply({kernels::Op::relu, {-1, -1}},
                        builder.add(builder.select(builder.input(), marked), Value(offsets)));
      const Value is_at =
          builder.apply(kernels::Op::relu, builder.shift(builder.scale(apart, {-1, -1}), {1, 1}));
      terms.push_back(
          {is_at, LinearMap::of_entries(graph_.inputs(), is_at.size, std::move(marks))});
    }
    return enclose(simplified(after(builder, builder.sum(terms, shifts))));
  }

  // The scalings are nodes of the graph, so the note has none.
  [[nodiscard]] std::optional<PortableNetwork> portable() const override {
    PortableNetwork made{{}, own_.encoder.names(schema()), target().classes, {}, {}};
    Perceptron plain = own_;
    plain.label = {};
    std::vector<double> centres, scales;
    for (EncodedInput& input : plain.encoder.inputs) {
      if (std::abs(input.centre * input.scale) > 1e3)
        made.blurred.push_back(made.inputs[centres.size()]);
      centres.push_back(std::exchange(input.centre, 0));
      scales.push_back(std::exchange(input.scale, 1));
    }
    GraphBuilder builder(graph_.inputs());
    const Value centred = builder.subtract(builder.input(), Value(Constants(centres)));
    made.graph = after(builder, builder.multiply(centred, Value(Constants(scales))));
    made.note = Document::of(plain).dump();
    return made;
  }

  [[nodiscard]] std::vector<std::int64_t> input_shape() const override { return shape; }

  std::vector<std::int64_t> shape;
  bool is_normalised = false;  // Its outputs are probabilities, though it has no link.

 private:
  // The rest of the model, from the encoded inputs to the label's own units.
  [[nodiscard]] Graph after(GraphBuilder& builder, const Value& encoded) const {
    const Value sums = builder.embed(graph_, encoded);
    if (own_.label.scale == 1 && own_.label.centre == 0) return builder.finish(sums, graph_.link);
    const Value scaled = builder.scale(builder.apply(graph_.link, sums), point(own_.label.scale));
    return builder.finish(builder.shift(scaled, point(own_.label.centre)));
  }

  Perceptron own_;
  Graph graph_;
  std::string name_;
  const kernels::Device& device_;
  bool anonymous_;
  std::unique_ptr<Predictor> predictor_;
};

// One logistic output, or one decision value, is the score of the second of two classes.
Graph with_complement(const Graph& graph) {
  GraphBuilder builder(graph.inputs());
  const LinearMap::Pointer signs = LinearMap::of_entries(2, 1, {{0, 0, {-1, -1}}, {1, 0, {1, 1}}});
  return simplified(
      builder.finish(builder.linear(builder.embed(graph, builder.input()), signs), graph.link));
}

Perceptron plain_columns(const Graph& graph, const std::vector<std::string>& classes) {
  Perceptron made;
  for (int i = 0; i < graph.inputs(); ++i) {
    made.schema.features.push_back({fmt::format("x{}", i)});
    made.encoder.inputs.push_back(
        {.column = made.encoder.inputs.size(), .usual = datasets::missing});
  }
  const bool has_texts = !std::ranges::all_of(
      classes, [](const std::string& name) { return parse_real(name).has_value(); });
  made.schema.label = {"label", graph.outputs() == 1 ? datasets::Column::Kind::number
                                : has_texts          ? datasets::Column::Kind::text
                                                     : datasets::Column::Kind::code};
  if (has_texts) made.schema.label->categories = classes;
  for (int j = 0; graph.outputs() > 1 && j < graph.outputs(); ++j)
    made.target.classes.push_back(classes.empty() ? std::to_string(j) : classes[j]);
  return made;
}

}  // namespace

std::unique_ptr<Model> make_model(Perceptron perceptron, std::string name,
                                  const kernels::Device& device) {
  Graph graph = std::exchange(perceptron.network, {}).graph();
  return std::make_unique<NetworkModel>(std::move(perceptron), std::move(graph), std::move(name),
                                        device, false);
}

std::unique_ptr<Model> load_model(const std::filesystem::path& path,
                                  const kernels::Device& device) {
  return make_model(read_perceptron(path), file_name_of(path), device);
}

std::unique_ptr<Model> adopt_network(OnnxNetwork network, const std::filesystem::path& path,
                                     const kernels::Device& device) {
  Graph& graph = network.graph;
  if (graph.outputs() == 1 && (graph.link == Activation::logistic || network.is_decision)) {
    graph = with_complement(graph);
    if (!network.is_decision) network.classes.clear();
  }
  Perceptron made = network.note.empty() ? plain_columns(graph, network.classes) : Perceptron();
  try {
    if (!network.note.empty()) {
      store::migrated("columns", Document::parse(network.note)).read(made);
      made.expect_size(graph.inputs(), graph.outputs());
    }
  } catch (const std::exception& error) {
    throw InputError(
        fmt::format("{}: its note on the columns does not fit it ({}); export it again",
                    path.string(), error.what()));
  }
  auto model =
      std::make_unique<NetworkModel>(std::move(made), std::move(graph), file_name_of(path), device,
                                     network.note.empty() && network.classes.empty());
  model->is_normalised = network.is_normalised;
  if (network.inputs.size() == 1) model->shape = network.inputs[0].shape;
  return model;
}

}  // namespace tessera::mlp
