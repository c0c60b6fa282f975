#include "mlp/train.hpp"

#include <fmt/core.h>

#include "core/idle.hpp"
#include "core/text.hpp"
#include "mlp/learner.hpp"
#include "mlp/model.hpp"
#include "model/metrics.hpp"
#include "model/scores.hpp"
#include "store/damage.hpp"

namespace tessera::mlp {
namespace {

// Inputs and labels are scaled to about 1, so a mean loss this large is no accident.
constexpr double diverged_loss = 1e6;
// Beyond CUDA's own start.
constexpr double cublas_start_seconds = 0.3;

// Uniform, with Glorot and Bengio's spread. Biases start at 0.
std::vector<double> first_weights(const std::vector<kernel::Stage>& stages, std::uint64_t seed) {
  std::vector<double> weights;
  for (const kernel::Stage& stage : stages) {
    const double reach = std::sqrt(6.0 / (stage.inputs + stage.outputs));
    for (std::size_t at = 0; at < stage.size(); ++at) {
      const double unit =
          (Random{seed}(Purpose::weights, 0, weights.size()).v[0] >> 8U) * 0x1p-23 - 1;
      const bool used = std::cmp_less(at % kernel::stride_for(stage.inputs), stage.inputs);
      weights.push_back(used ? static_cast<float>(reach * unit) : 0);
    }
  }
  return weights;
}

void describe_result(const Json& result, Report& report) {
  if (result.at("digest").is_null())
    return report.say("network",
                      fmt::format("training; {} so far", counted(result.at("epochs"), "epoch")));
  describe_scores(result, metric_of(result), report);
  std::vector<std::string> sizes;
  for (const Json& size : result.at("layers")) sizes.push_back(size.dump());
  report.say("network",
             fmt::format("{}, {}", join(sizes, "-"), counted(result.at("weights"), "weight")));
  const std::string ending = result.at("ending");
  report.say("epochs", fmt::format("{}{}; loss {:.4g}", result.at("epochs").get<int>(),
                                   ending == "converged" ? ", when no step helped any more"
                                   : result.at("kept_epoch") != result.at("epochs")
                                       ? fmt::format(", of which {} was kept",
                                                     result.at("kept_epoch").get<int>())
                                       : "",
                                   result.at("loss").get<double>()));
  report.say("digest", result.at("digest"));
}

class TrainJob final : public Job {
 public:
  TrainJob(Context& context, const Options& options)
      : context_(context),
        options_(options),
        settings_(options),
        data_(context, options, settings_),
        stages_(settings_.stages(static_cast<int>(data_.perceptron.encoder.inputs.size()),
                                 data_.perceptron.target)) {
    const bool marquardt = settings_.optimizer == Settings::Optimizer::marquardt;
    if (stages_.size() == 1)
      context.notices(idle_options(options, {"activation"}, "without a hidden layer"));
    if (data_.perceptron.target.is_regression())
      context.notices(idle_options(options, {"outputs"}, "in regression"));
    const auto size = static_cast<double>(weight_count(stages_));
    const double rows = static_cast<double>(data_.training_rows) / context.cluster().size();
    const double batch = settings_.batch_for(data_.training_rows);
    // A core does about 3e10 operations a second, and a GPU needs some 3e5 in a row to beat that.
    const double each = marquardt ? 2 * size * size * stages_.back().outputs : 6 * size;
    // Small batches give work to few threads.
    const double threads =
        std::clamp<double>(marquardt ? size : 1e-7 * size * batch, 1, context.device().threads);
    const double seconds = rows * each * settings_.epochs / 3e10 / threads;
    const double inputs = kernel::stride_for(stages_[0].inputs);
    double passing = inputs;  // a row's values on its way through the layers and back
    for (const kernel::Stage& stage : stages_) passing += 2.0 * kernel::stride_for(stage.outputs);
    const double bytes = (marquardt ? 8 : 4) * (rows / (1 - settings_.validation) * inputs +
                                                4 * size + std::min(rows, batch) * passing);
    context.offer_gpu(each > 1e4 && seconds > kernels::gpu_start_seconds + cublas_start_seconds,
                      bytes);
    context.require_device_memory(bytes, "training on these rows",
                                  "raise --memory, lower --batch, or use more ranks");
    if (rows >= INT32_MAX)
      throw InputError("a rank would have more than 2^31 - 1 rows; use more ranks");
    const Lesson lesson{context, settings_, data_, stages_,
                        options.has("from") ? weights_of(data_.perceptron.network)
                                            : first_weights(stages_, settings_.seed)};
    learner_ = marquardt ? make_marquardt(lesson) : make_descent(lesson);
    if (settings_.validation > 0 && std::isnan(learner_->validation_loss()))
      throw InputError("no row with a label is left for --validation; raise it");
  }

  void start(const Json& record, Segments& /*segments*/, const Saved* saved) override {
    record_ = record;
    if (saved == nullptr) return;
    const store::Reader shard(saved->shards[0], shard_format);
    learner_->load(saved->state.at("optimizer"), saved->shards);
    history_ = history_from(saved->state.at("history"));
    best_epoch_ = saved->state.at("best_epoch");
    best_ = shard.reals("best");
    store::expect(best_epoch_ >= 0 && best_epoch_ <= epochs() &&
                  best_.size() == (best_epoch_ > 0 ? weight_count(stages_) : 0) &&
                  (epochs() > 0 || !learner_->has_converged()));
  }

  [[nodiscard]] Json resolved() const override {
    Json chosen = settings_.resolved(options_.has("from"));
    if (!options_.has("from"))
      chosen["task"] = data_.perceptron.target.is_regression() ? "regression" : "classification";
    return chosen;
  }

  void end_early() override {
    if (epochs() == 0) throw no_model_yet();
    settings_.epochs = epochs();
  }

  void step() override {
    if (!ending().empty()) return finish();
    const auto loss = learner_->advance(epochs());
    if (!loss) return;
    Epoch epoch{*loss, std::nullopt};
    if (settings_.validation > 0) epoch.validation = learner_->validation_loss();
    const double kept_out = epoch.validation.value_or(0);
    require_sound(epoch.training < diverged_loss && std::isfinite(kept_out), epochs() + 1);
    history_.push_back(epoch);
    if (settings_.patience > 0 &&
        (best_epoch_ == 0 || kept_out < history_[best_epoch_ - 1].validation)) {
      best_epoch_ = epochs();
      best_ = learner_->weights();
    }
  }

  Next agree(std::span<const std::uint64_t> /*sums*/) override {
    return result_.is_null() ? Next::go_on : Next::finish;
  }

  Json save(store::Writer& shard) override {
    if (context_.cluster().is_root()) {
      shard.add_table("best", 1, store::Element::float64);
      shard.append_reals("best", best_);
    }
    return {{"optimizer", learner_->save(shard)},
            {"history", to_json(history_)},
            {"best_epoch", best_epoch_}};
  }

  [[nodiscard]] std::string phase() const override { return ending().empty() ? "train" : "score"; }

  [[nodiscard]] Progress progress() const override {
    return {epochs() + learner_->epoch_share(), settings_.epochs + 0.0,
            history_.empty() ? "epoch 1"
                             : fmt::format("epoch {}, loss {:.4g}",
                                           std::min<int>(epochs() + 1, settings_.epochs),
                                           history_.back().training)};
  }

  [[nodiscard]] Report report() const override {
    Report report{result_.is_null() ? Json{{"digest", nullptr}, {"epochs", epochs()}} : result_,
                  {}};
    describe_result(report.values, report);
    return report;
  }

 private:
  [[nodiscard]] int epochs() const { return static_cast<int>(history_.size()); }

  // Empty while training goes on.
  [[nodiscard]] std::string ending() const {
    if (settings_.patience > 0 && epochs() - best_epoch_ >= settings_.patience) return "patience";
    return learner_->has_converged() ? "converged" : epochs() >= settings_.epochs ? "epochs" : "";
  }

  void require_sound(bool sound, int epoch) const {
    if (!sound)
      throw InputError(
          fmt::format("training diverged in epoch {}: the loss or the weights grew without bound; "
                      "lower --learning-rate from {:g}",
                      epoch, settings_.rate));
  }

  void finish() {
    Perceptron perceptron = data_.perceptron;
    const std::vector<double> weights = best_.empty() ? learner_->weights() : best_;
    require_sound(std::ranges::all_of(weights, [](double x) { return std::abs(x) < 1e15; }),
                  epochs());
    perceptron.network = network_of(stages_, weights);
    perceptron.history.insert(perceptron.history.end(), history_.begin(), history_.end());

    const auto model = make_model(perceptron, "", context_.device());
    Scores scores(context_.cluster(), *model);
    std::vector<std::pair<datasets::Part, std::string>> parts{
        {datasets::Part::training, "training"}};
    if (settings_.validation > 0) parts.emplace_back(datasets::Part::tuning, "validation");
    if (settings_.holdout > 0) parts.emplace_back(datasets::Part::holdout, "holdout");
    scores.measure(data_.table, data_.partition, parts);
    if (data_.tests) scores.measure(*data_.tests);
    context_.notices(scores.notices);

    const int kept = best_.empty() ? epochs() : best_epoch_;
    result_ = {{"digest", perceptron.digest()}, {Metrics::name(perceptron.target), nullptr}};
    result_.update(scores.values);
    add_left_out(perceptron.schema, data_.table.left_out(), data_.tests.get(), result_);
    result_.update({{"classes", perceptron.target.classes_or_null()},
                    {"layers", Json::array({stages_[0].inputs})},
                    {"epochs", epochs()},
                    {"kept_epoch", kept},
                    {"ending", ending()},
                    {"loss", history_[kept - 1].training}});
    std::size_t count = 0;
    for (const Layer& layer : perceptron.network.layers) {
      result_["layers"].push_back(layer.outputs);
      count += layer.weights.size() + layer.biases.size();
    }
    result_["weights"] = count;
    write_model_file(context_, options_.text_or("output"), model_format, record_, result_,
                     [&](store::Writer& file) { write_perceptron(file, perceptron); });
  }

  Context& context_;
  Options options_;
  Settings settings_;
  Data data_;
  std::vector<kernel::Stage> stages_;
  std::unique_ptr<Learner> learner_;
  std::vector<Epoch> history_;
  int best_epoch_ = 0;  // from 1
  std::vector<double> best_;
  Json record_, result_;
};

void check(Context& context, const Options& options, bool reads_all) {
  Settings settings(options);
  if (!reads_all)
    return datasets::check_first_lines(options.texts("data"), datasets::Reading(options));
  const Data data(context, options, settings);
  static_cast<void>(settings.stages(static_cast<int>(data.perceptron.encoder.inputs.size()),
                                    data.perceptron.target));
}

}  // namespace

JobKind train_kind() {
  return {"train mlp",
          "Train a multilayer perceptron, which can then be inverted",
          "tessera train mlp train.csv --test test.csv --hidden 30,30 --patience 10 -o net.h5",
          train_options,
          [](Context& context, const Options& options) -> std::unique_ptr<Job> {
            return std::make_unique<TrainJob>(context, options);
          },
          describe_result,
          check,
          {{"setup", "train", "score"},
           "the epochs",
           [](Options& options, int factor) {
             options.set("epochs", std::to_string(Settings(options).epochs * factor));
           },
           [](const Json& result) {
             return Scaling::Work{result.at("epochs").get<double>() *
                                  result.at("rows").at("training").get<double>()};
           },
           [](const Options& /*options*/) { return true; }}};
}

}  // namespace tessera::mlp
