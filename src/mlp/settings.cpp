#include "mlp/settings.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>
#include <numbers>
#include <utility>

#include "core/text.hpp"
#include "datasets/learner_options.hpp"
#include "jobs/record.hpp"
#include "mlp/perceptron.hpp"

namespace tessera::mlp {
namespace {

constexpr int widest_layer = 1 << 16;
constexpr std::size_t most_weights = std::size_t{1} << 30;
constexpr std::size_t most_for_marquardt = 1500;
constexpr int usual_patience = 20;
constexpr std::uint64_t least_rows_to_stop_early = 300;
constexpr double usual_validation = 0.15;

kernel::Shape shape_named(const std::string& name) {
  return name == "tanh"       ? kernel::Shape::tanh
         : name == "relu"     ? kernel::Shape::relu
         : name == "logistic" ? kernel::Shape::logistic
                              : kernel::Shape::softmax;
}

int bounded(const Options& options, const std::string& name) {
  return static_cast<int>(std::min<std::int64_t>(options.integer_or(name, 0), 1 << 30));
}

std::vector<int> parse_hidden(const std::string& list) {
  std::vector<int> hidden;
  if (list == "none") return hidden;
  for (const std::string& part : split(list, ',')) {
    const std::int64_t units = parse_integer(part).value_or(0);
    if (units < 1 || units > widest_layer)
      throw InputError(
          fmt::format("--hidden must be none, or sizes from 1 to {} as in 30,30, not '{}'",
                      format_count(widest_layer), list));
    hidden.push_back(static_cast<int>(units));
  }
  return hidden;
}

}  // namespace

std::vector<Option> train_options() {
  using enum OptionType;
  std::vector<Option> options{
      datasets::training_rows_option(),
      datasets::model_file_option(),
      {"hidden", text, "N,N,...",
       "the units of each hidden layer, or none (default: 128, or 64 for lm)"},
      {"activation", choice, "auto|relu|tanh|logistic",
       "of the hidden layers; auto is relu, or tanh for lm", "auto"},
      {"outputs", choice, "auto|softmax|logistic",
       "a classifier's last activation; auto is softmax, or logistic for lm", "auto"},
      {"optimizer", choice, "adam|sgd|lm",
       "lm is Levenberg-Marquardt, for up to 1,500 weights with padding", "adam"},
      {"epochs", count, "N", "passes over the rows, at most (default: 200, or 50 for lm)"},
      {"batch", count, "N",
       "rows for one update, over all ranks (default: 128, or 32 for under 10,000 rows)"},
      {"learning-rate", positive, "R", "(default: 0.001 for adam, 0.01 for sgd)"},
      {"schedule", choice, "constant|cosine", "cosine lowers the rate towards 0 over the epochs",
       "constant"},
      {"momentum", share, "M", "for sgd (default: 0.9)"},
      {"weight-decay", share, "D", "each update also shrinks the weights by the rate times this"},
      {"patience", count, "N",
       "stop after so many epochs without a better validation loss, and keep the best (default: 20 "
       "for 300 rows or more, unless --epochs is given)"},
      {"validation", share, "SHARE",
       "of the training rows, kept out for that loss (default: 0.15 with --patience)"},
      {"scale", choice, "range|standard",
       "bring each column to [-1, 1], or to mean 0 and deviation 1 (default: standard)"},
      {"seed", whole, "N", "of the first weights, the order of the rows and those kept out", "1"},
      {"from", input, "MODEL",
       "go on from this network's weights, with its layers and encoders; the optimizer starts "
       "anew"},
      datasets::task_option()};
  return joined(
      {options, datasets::test_options(), datasets::column_options(), datasets::format_options()});
}

Settings::Settings(const Options& options)
    : optimizer(options.text("optimizer") == "adam"  ? Optimizer::adam
                : options.text("optimizer") == "sgd" ? Optimizer::sgd
                                                     : Optimizer::marquardt),
      epochs(options.has("epochs")               ? bounded(options, "epochs")
             : optimizer == Optimizer::marquardt ? 50
                                                 : 200),
      batch(bounded(options, "batch")),
      patience(bounded(options, "patience")),
      cosine(options.text("schedule") == "cosine"),
      standardizes(options.text_or("scale") != "range"),
      seed(options.integer("seed")) {
  datasets::check_test_options(options);
  const bool marquardt = optimizer == Optimizer::marquardt;
  const auto chosen = [&](const char* name, const char* usual, const char* for_marquardt) {
    return shape_named(options.text(name) != "auto" ? options.text(name)
                       : marquardt                  ? for_marquardt
                                                    : usual);
  };
  activation = chosen("activation", "relu", "tanh");
  last = chosen("outputs", "softmax", "logistic");
  rate = options.real_or("learning-rate", optimizer == Optimizer::sgd ? 0.01 : 0.001);
  momentum = options.real_or("momentum", 0.9);
  decay = options.real_or("weight-decay", 0);
  holdout = options.real_or("holdout", 0);
  validation = options.real_or("validation", patience > 0 ? usual_validation : 0);
  may_stop_early_ = !marquardt && !cosine && !options.has("epochs") && patience == 0 &&
                    options.real_or("validation", 1) > 0;
  if (patience > 0 && validation == 0)
    throw InputError("--patience needs a --validation share above 0");
  if (options.has("momentum") && optimizer != Optimizer::sgd)
    throw InputError("--momentum is for --optimizer sgd");
  if (marquardt && (options.has("batch") || options.has("learning-rate") || decay > 0 || cosine))
    throw InputError(
        "--optimizer lm takes no --batch, --learning-rate, --schedule or --weight-decay");
  hidden = parse_hidden(options.text_or("hidden", marquardt ? "64" : "128"));
  if (options.has("from")) keep_shape(options);
}

Settings& Settings::complete(std::uint64_t rows) {
  if (may_stop_early_ && (rows >= least_rows_to_stop_early || validation > 0)) {
    patience = usual_patience;
    if (validation == 0) validation = usual_validation;
  }
  return *this;
}

Json Settings::resolved(bool goes_on) const {
  Json chosen{{"epochs", epochs}, {"validation", validation}};
  if (patience > 0) chosen["patience"] = patience;
  if (goes_on) return chosen;
  chosen["hidden"] = hidden.empty() ? "none" : fmt::format("{}", fmt::join(hidden, ","));
  chosen["scale"] = standardizes ? "standard" : "range";
  return chosen;
}

void Settings::keep_shape(const Options& options) {
  const Perceptron earlier = read_perceptron(options.text("from"));
  require_kept_options(options,
                       {"activation", "outputs", "task", "ignore", "categorical", "include"});
  if (const Json job = store::Reader(options.text("from")).record("job");
      options.text_or("scale") != (revision_of(job) == 1 ? "range" : "standard") ||
      job.at("options").contains("scale"))
    require_kept_options(options, {"scale"});
  const std::vector<int> given = std::exchange(hidden, {});
  const std::vector<kernel::Stage> layers = stages_of(earlier.network);
  for (std::size_t i = 0; i + 1 < layers.size(); ++i) hidden.push_back(layers[i].outputs);
  if (options.has("hidden") && given != hidden)
    throw InputError("--hidden cannot change with --from, which keeps the model's");
  activation = layers.front().shape;
  last = layers.back().shape;
  earlier_epochs = static_cast<int>(earlier.history.size());
}

std::vector<kernel::Stage> Settings::stages(int inputs, const datasets::Target& target) const {
  std::vector<kernel::Stage> all;
  all.reserve(hidden.size() + 1);
  for (const int units : hidden) all.push_back({std::exchange(inputs, units), units, activation});
  all.push_back(target.is_regression()
                    ? kernel::Stage{inputs, 1}
                    : kernel::Stage{inputs, static_cast<int>(target.classes.size()), last});
  const bool marquardt = optimizer == Optimizer::marquardt;
  const std::size_t most = marquardt ? most_for_marquardt : most_weights;
  if (const std::size_t count = weight_count(all); count > most)
    throw InputError(
        fmt::format("this network has {} weights, with each unit's padded to a multiple of 4, "
                    "which is too many for {}: it takes at most {}; use {}smaller --hidden layers",
                    format_count(count), marquardt ? "--optimizer lm" : "a perceptron",
                    format_count(most), marquardt ? "adam, or " : ""));
  return all;
}

kernel::Loss Settings::loss(const datasets::Target& target) const {
  return target.is_regression() || optimizer == Optimizer::marquardt ? kernel::Loss::squares
                                                                     : kernel::Loss::entropy;
}

int Settings::batch_for(std::int64_t rows) const {
  const int usual = rows < 10000 ? 32 : 128;
  return static_cast<int>(std::min<std::int64_t>(batch > 0 ? batch : usual, rows));
}

double Settings::rate_in(int epoch) const {
  return cosine ? rate * (1 + std::cos(std::numbers::pi * epoch / epochs)) / 2 : rate;
}

}  // namespace tessera::mlp
