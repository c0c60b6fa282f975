// `tessera train mlp`.
#include <fmt/core.h>
#include <cmath>
#include "core/random.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "learn/mlp/model.hpp"
#include "learn/mlp/optimizer.hpp"
#include "learn/train_job.hpp"
#include "store/damage.hpp"

namespace tessera::mlp {
namespace {

// Inputs and labels are scaled to about 1, so a mean loss this large is no accident.
constexpr double diverged_loss = 1e6;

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

void tell_of_spare_ranks(const Context& context, const Parameters& given, std::int64_t rows,
                         std::int64_t ranks) {
  const int useful = kernel::micro_batches_in(given.batch_for(rows));
  if (given.is_marquardt() || ranks <= useful) return;
  context.notice(
      fmt::format("ranks share a batch in runs of {} rows, so {} ranks train no faster than {}; "
                  "--batch {} would use them all",
                  kernel::micro_batch, ranks, useful, ranks * kernel::micro_batch));
}

enum class Ending : std::uint8_t { epochs, patience, converged };

struct Result : TrainResult {
  void fields(Archive& a) {
    a("digest", digest)("epochs", epochs);
    if (!digest) return;
    TrainResult::fields(a);
    a("layers", layers)("kept_epoch", kept_epoch)
        .word("ending", ending, std::array{"epochs", "patience", "converged"});
    a("loss", loss)("weights", weights).optional("micro_batches", micro_batches);
  }

  [[nodiscard]] Lines describe() const {
    if (!digest)
      return {{{"network", fmt::format("training; {} so far", counted(epochs, "epoch"))}}};
    Lines lines;
    describe_scores(lines);
    lines.say("network", fmt::format("{}, {}", replaced(LayerSizes{layers}.text(), ",", "-"),
                                     counted(weights, "weight")));
    lines.say("epochs",
              fmt::format("{}{}; loss {:.4g}", epochs,
                          ending == Ending::converged ? ", when no step helped any more"
                          : kept_epoch != epochs ? fmt::format(", of which {} was kept", kept_epoch)
                                                 : "",
                          loss));
    lines.say("digest", *digest);
    return lines;
  }

  [[nodiscard]] Work work() const {
    return {static_cast<double>(epochs * scores.rows[Set::training].value_or(0)), micro_batches};
  }

  std::vector<int> layers;
  std::size_t epochs = 0, kept_epoch = 0, weights = 0;
  std::size_t micro_batches = 0;  // in a batch
  Ending ending = Ending::epochs;
  double loss = 0;
};

class Trainer final : public Learner {
 public:
  using Parameters = mlp::Parameters;
  using Result = mlp::Result;
  static constexpr store::Format format = model_format;

  Trainer(Context& context, Parameters& given)
      : context_(context),
        given_(given),
        data_(context, given),
        stages_(given.stages(data_.perceptron)),
        max_epochs_(given.max_epochs()) {
    const bool marquardt = given.is_marquardt();
    if (stages_.size() == 1 && given.activation)
      context.notice("--activation does nothing without a hidden layer");
    if (data_.perceptron.target.is_regression() && given.outputs)
      context.notice("--outputs does nothing in regression");
    tell_of_spare_ranks(context, given, data_.training_rows, context.cluster().size());
    const auto size = static_cast<double>(weight_count(stages_));
    const double rows = static_cast<double>(data_.training_rows) / context.cluster().size();
    const double batch = given.batch_for(data_.training_rows);
    // A core does about 3e10 operations a second, and a GPU needs some 3e5 in a row to beat that.
    const double each = marquardt ? 2 * size * size * stages_.back().outputs : 6 * size;
    // Small batches give work to few threads.
    const double threads =
        std::clamp<double>(marquardt ? size : 1e-7 * size * batch, 1, context.device().threads);
    const double seconds = rows * each * given.max_epochs() / 3e10 / threads;
    const double inputs = stages_[0].pitch();
    double passing = inputs;  // a row's values on its way through the layers and back
    for (const kernel::Stage& stage : stages_) passing += 2.0 * kernel::padded(stage.outputs);
    const double bytes =
        (marquardt ? 8 : 4) *
        ((rows + data_.measured_rows() / context.cluster().size()) * inputs +
         (batch > kernel::micro_batch ? 6 : 4) * size + kernel::micro_batch * passing);
    context.offer_gpu(each > 1e4 && seconds > kernels::gpu_start_seconds, bytes);
    context.require_device_memory(bytes, "training on these rows",
                                  "raise --memory, or use more ranks");
    if (rows >= INT32_MAX)
      throw InputError("a rank would have more than 2^31 - 1 rows; use more ranks");
    const TrainingPlan plan{context, given, data_, stages_,
                            given.start_model.empty() ? first_weights(stages_, *given.seed)
                                                      : weights_of(data_.perceptron.network)};
    optimizer_ = marquardt ? make_marquardt(plan) : make_descent(plan);
    require(!validates() || optimizer_->loss_on(Set::validation),
            "no row with a label is left for --validation; raise it");
    if (given.start_model.empty()) given.task = data_.perceptron.target.task();
  }

  static void check(Context& context, Parameters given, JobCheck how) {
    std::int64_t rows = INT64_MAX;
    if (how.reads_all) {
      const Data data(context, given);
      static_cast<void>(given.stages(data.perceptron));
      rows = data.training_rows;
    }
    tell_of_spare_ranks(context, given, rows, how.ranks);
  }

  void start(const Saved* saved, Segments& /*segments*/) override {
    if (saved == nullptr) return;
    const auto state = saved->state.as<State>();
    optimizer_->load(state.optimizer, saved->shards);
    history_.epochs = state.history.epochs;
    best_ = store::Reader(saved->shards[0], shard_format).reals("best");
    store::expect(best_.size() ==
                      (given_.validation.patience && epochs() > 0 ? weight_count(stages_) : 0) &&
                  (epochs() > 0 || !optimizer_->has_converged()));
  }

  bool end_early() override { return (max_epochs_ = epochs()) > 0; }

  [[nodiscard]] bool is_trained() const override {
    return given_.validation.stops(history_) || optimizer_->has_converged() ||
           epochs() >= max_epochs_;
  }

  void step() override {
    const std::optional<double> loss = optimizer_->advance(epochs());
    if (!loss) return;
    Epoch epoch{.loss = loss};
    epoch.validation_loss = optimizer_->loss_on(Set::validation);
    for (const auto& [set, member] :
         {std::pair{Set::holdout, &Epoch::holdout_loss}, {Set::test, &Epoch::test_loss}}) {
      if (const auto own = optimizer_->loss_on(set); own && std::isfinite(*own))
        epoch.*member = own;
    }
    require_finite(*loss < diverged_loss && std::isfinite(epoch.validation_loss.value_or(0)),
                   epochs() + 1);
    if (const auto metric = given_.validation.metric)
      history_.note_validation(epoch, *metric, measure_validation());
    history_.epochs.push_back(epoch);
    if (given_.validation.patience && given_.validation.kept_epochs(history_) == history_.size())
      best_ = optimizer_->weights();
  }

  Document save(store::Writer& shard) override {
    if (context_.cluster().is_root()) {
      shard.add_table("best", 1, store::Element::float64);
      shard.append_reals("best", best_);
    }
    return Document::of(State{optimizer_->save(shard), history_});
  }

  bool finish(const ModelWriter& writer) override {
    Perceptron perceptron = data_.perceptron;
    const std::vector<double> weights = best_.empty() ? optimizer_->weights() : best_;
    require_finite(std::ranges::all_of(weights, [](double x) { return std::abs(x) < 1e15; }),
                   epochs());
    perceptron.network = network_of(stages_, weights);
    std::ranges::copy(history_.epochs, std::back_inserter(perceptron.history.epochs));
    auto model = make_model(perceptron, "", context_.device());
    perceptron.target.decision = data_.rows.decide(*model);
    if (perceptron.target.decision) model = make_model(perceptron, "", context_.device());
    data_.rows.complete(*model, result_, {Set::training});
    result_.digest = perceptron.digest();
    if (!given_.is_marquardt())
      result_.micro_batches = kernel::micro_batches_in(given_.batch_for(data_.training_rows));
    result_.kept_epoch = given_.validation.kept_epochs(history_);
    result_.ending = given_.validation.stops(history_) ? Ending::patience
                     : optimizer_->has_converged()     ? Ending::converged
                                                       : Ending::epochs;
    result_.loss = history_.epochs[result_.kept_epoch - 1].loss.value_or(0);
    result_.layers = {stages_[0].inputs};
    for (const Layer& layer : perceptron.network.layers) {
      result_.layers.push_back(layer.outputs);
      result_.weights += layer.weights.size() + layer.biases.size();
    }
    writer.write(format, report().values,
                 [&](store::Writer& file) { write_perceptron(file, perceptron); });
    return true;
  }

  [[nodiscard]] Progress progress() const override {
    return {epochs() + optimizer_->epoch_share(), max_epochs_ + 0.0,
            epochs() == 0
                ? "epoch 1"
                : fmt::format("epoch {}, loss {:.4g}", std::min(epochs() + 1, max_epochs_),
                              history_.epochs.back().loss.value_or(0))};
  }

  [[nodiscard]] Report report() const override {
    Result result = result_;
    result.epochs = history_.size();
    return report_of(result);
  }

 private:
  struct State {
    void fields(Archive& a) { a("optimizer", optimizer)("history", history); }
    Document optimizer;
    History history;
  };

  [[nodiscard]] int epochs() const { return static_cast<int>(history_.size()); }
  [[nodiscard]] bool validates() const { return given_.validation.has_rows(); }

  [[nodiscard]] Measures measure_validation() const {
    const datasets::Target& target = data_.perceptron.target;
    return measure_together(
        context_.cluster(),
        Metrics(target, ScoreKind::probability, positive_class(target, given_.validation.positive)),
        optimizer_->validation_rows(data_.perceptron));
  }

  void require_finite(bool holds, int epoch) const {
    if (!holds)
      throw InputError(
          fmt::format("training diverged in epoch {}: the loss or the weights grew without bound; "
                      "lower --learning-rate from {:g}",
                      epoch, given_.rate()));
  }

  Context& context_;
  const Parameters& given_;
  Data data_;
  std::vector<kernel::Stage> stages_;
  int max_epochs_;
  std::unique_ptr<Optimizer> optimizer_;
  History history_{data_.perceptron.history.metric};
  std::vector<double> best_;  // With early stopping, the weights after the best epoch.
  Result result_;
};

}  // namespace

LearnerKind kind() {
  return learner_kind<Trainer>(
      {"train mlp", "Train a multilayer perceptron (a dense neural network).",
       "tessera train mlp train.csv --test test.csv --hidden 30,30 --patience 10 -o net.h5"},
      {{"setup", "train", "score"}, "the epochs"}, load_model);
}

}  // namespace tessera::mlp
