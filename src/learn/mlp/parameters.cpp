#include "learn/mlp/parameters.hpp"

#include <fmt/core.h>
#include <cmath>
#include <numbers>
#include <utility>
#include "core/require.hpp"
#include "core/text.hpp"
#include "store/damage.hpp"

namespace tessera::mlp {
namespace {

constexpr int widest_layer = 1 << 16;
constexpr std::size_t max_weights = std::size_t{1} << 30, max_for_marquardt = 1500;
constexpr int usual_patience = 20;
constexpr std::uint64_t min_rows_to_stop_early = 300;

}  // namespace

LayerSizes LayerSizes::parse(const std::string& list) {
  LayerSizes sizes;
  if (list == "none") return sizes;
  for (const std::string& part : split(list, ',')) {
    const std::int64_t units = parse_integer(part).value_or(0);
    require(units >= 1 && units <= widest_layer,
            fmt::format("--hidden must be none, or sizes from 1 to {} as in 30,30, not '{}'",
                        format_count(widest_layer), list));
    sizes.units.push_back(static_cast<int>(units));
  }
  return sizes;
}

std::string LayerSizes::text() const {
  std::string list;
  for (const int size : units) list += (list.empty() ? "" : ",") + std::to_string(size);
  return list.empty() ? "none" : list;
}

void Parameters::declare(Declarer& d) {
  using enum kernel::Shape;
  declare_files(d, Files::one);
  declare_start_model(d,
                      "Continue from this network's weights, with its layers and its input "
                      "scaling. The optimizer starts afresh.");
  d.group("Network");
  d("hidden", hidden, "N,N,...",
    "Number of units in each hidden layer, or none for a linear model. The default is 128, or 64 "
    "with --optimizer lm.");
  d.choice("activation", activation,
           {{"auto", {}}, {"relu", relu}, {"tanh", kernel::Shape::tanh}, {"logistic", logistic}},
           "The activation function of the hidden layers. With auto it is relu, or tanh with "
           "--optimizer lm.")
      .kept_by_model();
  d.choice("outputs", outputs, {{"auto", {}}, {"softmax", softmax}, {"logistic", logistic}},
           "The activation function of a classifier's output layer. With auto it is softmax, or "
           "logistic with --optimizer lm.")
      .kept_by_model();
  d.choice("scale", standardizes, {{"range", false}, {"standard", true}},
           "Whether each numeric column is scaled to [-1, 1], or to mean 0 and standard deviation "
           "1. The default is standard.");
  d.group("Training");
  d("epochs", epochs, "N",
    "Maximum number of passes over the rows. The default is 200, or 50 with --optimizer lm.");
  d("learning-rate", learning_rate, "R",
    "The learning rate. The default is 0.001 for adam and 0.01 for sgd.")
      .positive();
  d("batch", batch, "N",
    "Number of rows in a minibatch, over all ranks. The default is 128, or 32 for fewer than "
    "10,000 rows.");
  d.choice("optimizer", optimizer,
           {{"adam", Method::adam}, {"sgd", Method::sgd}, {"lm", Method::marquardt}},
           "Adam, stochastic gradient descent with momentum, or Levenberg-Marquardt, which takes "
           "networks of up to about 1,500 weights.");
  d.choice(
      "schedule", has_cosine_schedule, {{"constant", false}, {"cosine", true}},
      "Whether the learning rate is constant, or falls along a cosine towards 0 over the epochs.");
  d("momentum", momentum, "M", "The momentum of sgd. The default is 0.9.").fraction();
  d("weight-decay", weight_decay, "D",
    "Decoupled weight decay: each update also shrinks the weights by D times the learning rate. "
    "The default is 0.")
      .fraction();
  declare_seed(d,
               "Random seed for the initial weights, the order of the rows, and the rows that are "
               "set aside.");
  validation.declare_rows(d);
  validation.declare_stopping(
      d,
      "Stop after this many epochs without a better --metric, and keep the best epoch's weights. "
      "The default is 20 for a table of 300 rows or more or with --validation-file, unless "
      "--epochs, "
      "a cosine schedule or lm is given.",
      "What is measured on the validation rows after each epoch. With auto it is the loss.");
  validation.declare_threshold(d);
  declare_evaluation(d);
  declare_task(d);
  declare_weights(d);
  declare_reading(d);
}

void Parameters::check() const {
  TrainParameters::check();
  require(!momentum || optimizer == Method::sgd, "--momentum is for --optimizer sgd");
  require(!is_marquardt() || !(batch || learning_rate || weight_decay > 0 || has_cosine_schedule),
          "--optimizer lm takes no --batch, --learning-rate, --schedule or --weight-decay");
}

void Parameters::complete(std::uint64_t rows) {
  const bool may_validate = !validation.file.empty() ||
                            validation.share.value_or(rows >= min_rows_to_stop_early ? 1 : 0) > 0;
  if (!is_marquardt() && !has_cosine_schedule && !epochs && !validation.patience && may_validate)
    validation.patience = usual_patience;
  validation.share = validation.fraction();
  epochs = max_epochs();
  if (!start_model.empty()) return;
  hidden = hidden.value_or(LayerSizes{{is_marquardt() ? 64 : 128}});
  standardizes = standardizes.value_or(true);
}

void Parameters::require_same_shape(const Perceptron& earlier) const {
  struct Job {
    void fields(Archive& a) { a("revision", revision).at("options").optional("scale", scale); }
    int revision = 0;
    std::string scale;
  };
  const auto job =
      store::undamaged(start_model, [&] { return store::Reader(start_model).record<Job>("job"); });
  const bool was_standard = job.scale.empty() ? job.revision > 1 : job.scale == "standard";
  require(standardizes.value_or(was_standard) == was_standard,
          "--scale cannot change with --from, which keeps the model's");
  LayerSizes before;
  for (const Layer& layer : earlier.network.layers) before.units.push_back(layer.outputs);
  before.units.pop_back();
  require(hidden.value_or(before) == before,
          "--hidden cannot change with --from, which keeps the model's");
}

std::vector<kernel::Stage> Parameters::stages(const Perceptron& perceptron) const {
  using enum kernel::Shape;
  std::vector<kernel::Stage> all = stages_of(perceptron.network);
  if (all.empty()) {
    auto inputs = static_cast<int>(perceptron.encoder.inputs.size());
    for (const int units : hidden.value_or(LayerSizes{}).units)
      all.push_back({std::exchange(inputs, units), units,
                     activation.value_or(is_marquardt() ? kernel::Shape::tanh : relu)});
    const auto classes = static_cast<int>(perceptron.target.classes.size());
    all.push_back(classes == 0
                      ? kernel::Stage{inputs, 1}
                      : kernel::Stage{inputs, classes,
                                      outputs.value_or(is_marquardt() ? logistic : softmax)});
  }
  const bool marquardt = is_marquardt();
  const std::size_t most = marquardt ? max_for_marquardt : max_weights;
  if (const std::size_t count = weight_count(all); count > most)
    throw InputError(
        fmt::format("this network has {} weights, with each unit's padded to a multiple of 4, "
                    "which is too many for {}: it takes at most {}; use {}smaller --hidden layers",
                    format_count(count), marquardt ? "--optimizer lm" : "a perceptron",
                    format_count(most), marquardt ? "adam, or " : ""));
  return all;
}

kernel::Loss Parameters::loss(const datasets::Target& target) const {
  return target.is_regression() || is_marquardt() ? kernel::Loss::squares : kernel::Loss::entropy;
}

int Parameters::batch_for(std::int64_t rows) const {
  return static_cast<int>(std::min<std::int64_t>(batch.value_or(rows < 10000 ? 32 : 128), rows));
}

double Parameters::rate_in(int epoch) const {
  // Our own cosine has the same bits with any C library.
  const double angle = std::numbers::pi * epoch / max_epochs();
  return has_cosine_schedule ? rate() * (1 + kernels::sine_at(angle, 1).value.hi) / 2 : rate();
}

}  // namespace tessera::mlp
