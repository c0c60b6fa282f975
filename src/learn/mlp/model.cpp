#include "learn/mlp/model.hpp"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include <set>
#include "bounds/enclosure.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "ir/network_builder.hpp"
#include "store/migrate.hpp"

namespace tessera::mlp {
namespace {

using kernels::point;

// The outputs for any number of rows. In single precision, a row's would depend visibly on the rows
// beside it and on the device, and large scalings folded into the weights would spoil them.
class Predictor {
 public:
  Predictor(const kernels::Device& device, const Network& network)
      : net_(device, stages_of(network), weights_of(network),
             kernel::Net<double>::usual_capacity(device, stages_of(network))),
        rows_(device, std::size_t{1} * net_.capacity() * kernel::stride_for(network.inputs())) {}

  std::vector<double> outputs(const NumericEncoder& encoder, const datasets::Batch& batch) {
    const int stride = kernel::stride_for(net_.stages().front().inputs);
    std::vector<double> all;
    std::vector<double> encoded;
    for (std::size_t first = 0; first < batch.rows; first += net_.capacity()) {
      const auto count =
          static_cast<int>(std::min<std::size_t>(net_.capacity(), batch.rows - first));
      encoded.clear();
      for (int row = 0; row < count; ++row) {
        if (!encoder.append(batch, first + row, stride, encoded))
          throw InputError(fmt::format(
              "row {} has a cell that is missing, infinite, or far beyond those of training",
              batch.first_row + first + row + 1));
      }
      net_.device().copy(rows_.view(), host_view(encoded));
      const kernel::Finish<double> last = net_.forward({rows_.data(), stride}, count);
      kernel::for_each(net_.device(), count, 1, last);
      const auto values = net_.device().download(
          View<double>{last.values.data, static_cast<std::size_t>(count * last.values.stride),
                       net_.device().place()});
      for (auto row = values.begin(); row != values.end(); row += last.values.stride)
        all.insert(all.end(), row, row + last.width);
    }
    return all;
  }

 private:
  kernel::Net<double> net_;
  kernels::Buffer<double> rows_;
};

// The classes are told apart by the last sums, which saturate less than what is made of them.
Network before_link(Network network) {
  Activation& last = network.layers.back().activation;
  if (network.outputs() > 1 && last != Activation::relu && last != Activation::leaky_relu)
    last = Activation::identity;
  return network;
}

void apply_link(Activation link, std::span<double> sums) {
  const double largest = std::ranges::max(sums);
  for (double& sum : sums)
    sum = link == Activation::softmax
              ? std::exp(sum - largest)
              : kernel::activate(static_cast<kernel::Shape>(link), 0.0, sum);
  const double total = std::reduce(sums.begin(), sums.end());
  for (double& sum : sums) sum /= link == Activation::softmax ? total : 1;
}

class NetworkModel final : public Model {
 public:
  NetworkModel(Perceptron perceptron, std::string name, const kernels::Device& device,
               bool anonymous)
      : own_(std::move(perceptron)),
        name_(std::move(name)),
        device_(device),
        anonymous_(anonymous) {}

  [[nodiscard]] const datasets::Schema& schema() const override { return own_.schema; }
  [[nodiscard]] const datasets::Target& target() const override { return own_.target; }
  [[nodiscard]] ScoreKind score_kind() const override {
    return link() == Activation::softmax || link() == Activation::logistic ? ScoreKind::probability
                                                                           : ScoreKind::output;
  }
  [[nodiscard]] double cpu_seconds_per_row() const override {
    return 6e-11 * static_cast<double>(weight_count(stages_of(own_.network)));
  }

  BatchPredictions predict(const datasets::Batch& batch, bool with_scores) override {
    if (!predictor_) {
      const Network network = before_link(own_.network);
      predictor_ = std::make_unique<Predictor>(device_, network);
      linked_ = network.layers.back().activation == link();
    }
    BatchPredictions predictions{{}, predictor_->outputs(own_.encoder, batch)};
    const std::size_t width = own_.network.outputs();
    for (std::size_t row = 0; row < batch.rows; ++row) {
      const auto outputs = std::span(predictions.scores).subspan(row * width, width);
      if (target().is_regression()) outputs[0] = own_.label.centre + outputs[0] * own_.label.scale;
      predictions.values.push_back(
          target().is_regression()
              ? outputs[0]
              : static_cast<double>(std::ranges::max_element(outputs) - outputs.begin()));
      if (with_scores && !linked_) apply_link(link(), outputs);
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
    if (!anonymous_ || target().is_regression() || !table.has_labels()) return {};
    std::vector<std::string> labels;
    for (const auto& entry :
         profile(readers, table, datasets::Partition::all_for_training(table.rows()), false)
             .label.counts)
      labels.push_back(table.schema().label_column().spell(entry.first));
    const std::set outputs(target().classes.begin(), target().classes.end());
    const auto is_output = [&](const std::string& label) { return outputs.contains(label); };
    if (std::ranges::all_of(labels, is_output)) return {};
    if (labels.size() != target().classes.size())
      throw InputError(
          fmt::format("{} has {}, but {} has {}: {}. It does not name its classes, so give rows of "
                      "each, or number the labels from 0",
                      name_, counted(target().classes.size(), "output"), table.path(),
                      counted(labels.size(), "class", "classes"), some_of(labels)));
    own_.target.classes = labels;
    return {
        fmt::format("{} does not name its classes, so its outputs are taken to be, in order: {}",
                    name_, some_of(labels))};
  }

  [[nodiscard]] Report explain(const Question& /*question*/) const override {
    throw InputError(
        fmt::format("{0} is a network, which has no rules; prove where it makes a prediction with "
                    "tessera invert {0} {1}, or train a tree and use tessera compare",
                    name_, target().is_regression() ? "--where 'y0 >= VALUE'" : "--class NAME"));
  }

  [[nodiscard]] std::optional<Chart> learning_curve() const override {
    if (own_.history.epochs.empty()) return std::nullopt;
    return Chart{name_, "epoch", {own_.history.loss_panel("mean loss")}};
  }

  [[nodiscard]] std::vector<std::array<double, 2>> ranges() const override { return own_.ranges; }

  [[nodiscard]] std::shared_ptr<const Enclosure> enclosure(const Domain& columns) const override {
    NetworkBuilder layers;
    for (const Layer& layer : own_.network.layers) {
      const bool first = &layer == &own_.network.layers.front();
      NetworkBuilder::Row biases(layer.outputs);
      NetworkBuilder::Row weights(layer.outputs * (first ? columns.size() : layer.inputs),
                                  point(0.0));
      for (std::size_t j = 0; j < biases.size(); ++j) biases[j] = layer.bias(j);
      for (std::size_t w = 0; w < layer.weights.size(); ++w) {
        const std::size_t j = w / layer.inputs;
        if (!first) {
          weights[w] = layer.weight(w);
          continue;
        }
        const EncodedInput& input = own_.encoder.inputs[w % layer.inputs];
        const Enclosed weight = layer.weight(w) * point(input.scale);
        const double fixed = input.category == columns[input.column].lower.lo ? 1 : 0;
        if (!input.category) weights[j * columns.size() + input.column] = weight;
        biases[j] = biases[j] + weight * (point(fixed) - point(input.centre));
      }
      layers.multiply(std::move(weights), layer.outputs);
      layers.rescale(NetworkBuilder::Row(layer.outputs, point(1.0)), biases);
      if (&layer != &own_.network.layers.back() || layer.activation != Activation::identity)
        layers.activate(layer.outputs, layer.activation, layer.leak);
    }
    if (own_.label.scale != 1 || own_.label.centre != 0)
      layers.rescale({point(own_.label.scale)}, {point(own_.label.centre)});
    return enclose(layers.finish(own_.network.outputs()));
  }

  // The scalings are nodes of the graph, so the note has none.
  [[nodiscard]] std::optional<PortableNetwork> portable() const override {
    PortableNetwork made{
        own_.network,     {}, {}, own_.label.centre, own_.label.scale, own_.encoder.names(schema()),
        target().classes, {}};
    Perceptron plain = own_;
    plain.label = {};
    for (EncodedInput& input : plain.encoder.inputs) {
      made.centres.push_back(std::exchange(input.centre, 0));
      made.scales.push_back(std::exchange(input.scale, 1));
    }
    made.note = Document::of(plain).dump();
    return made;
  }

 private:
  [[nodiscard]] Activation link() const { return own_.network.layers.back().activation; }

  Perceptron own_;
  std::string name_;
  const kernels::Device& device_;
  bool anonymous_;
  std::unique_ptr<Predictor> predictor_;
  bool linked_ = false;  // whether the predictor applies the last activation
};

// One logistic output is the probability of the second of two classes.
void add_complement(Layer& layer) {
  const auto mirror = [](auto& values) {
    const std::size_t size = values.size();
    values.resize(2 * size);
    for (std::size_t i = 0; i < size; ++i) values[size + i] = std::exchange(values[i], -values[i]);
  };
  mirror(layer.weights);
  mirror(layer.biases);
  mirror(layer.weight_bounds);
  mirror(layer.bias_bounds);
  layer.outputs = 2;
}

}  // namespace

std::unique_ptr<Model> make_model(Perceptron perceptron, std::string name,
                                  const kernels::Device& device) {
  return std::make_unique<NetworkModel>(std::move(perceptron), std::move(name), device, false);
}

std::unique_ptr<Model> load_model(const std::filesystem::path& path,
                                  const kernels::Device& device) {
  return make_model(read_perceptron(path), file_name_of(path), device);
}

std::unique_ptr<Model> adopt_network(Network network, const std::string& note,
                                     const std::filesystem::path& path,
                                     const kernels::Device& device) {
  if (network.outputs() == 1 && network.layers.back().activation == Activation::logistic)
    add_complement(network.layers.back());
  Perceptron made;
  made.network = std::move(network);
  if (note.empty()) {
    for (int i = 0; i < made.network.inputs(); ++i) {
      made.schema.features.push_back({fmt::format("x{}", i)});
      made.encoder.inputs.push_back(
          {.column = made.encoder.inputs.size(), .usual = datasets::missing});
    }
    made.schema.label = {"label", made.network.outputs() > 1 ? datasets::Column::Kind::code
                                                             : datasets::Column::Kind::number};
    for (int j = 0; made.network.outputs() > 1 && j < made.network.outputs(); ++j)
      made.target.classes.push_back(std::to_string(j));
  } else {
    try {
      store::migrated("columns", Document::parse(note)).read(made);
    } catch (const std::exception& error) {
      throw InputError(
          fmt::format("{}: its note on the columns does not fit it ({}); export it again",
                      path.string(), error.what()));
    }
  }
  return std::make_unique<NetworkModel>(std::move(made), file_name_of(path), device, note.empty());
}

}  // namespace tessera::mlp
