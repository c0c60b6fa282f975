// `tessera train art` and `train artmap`.
#include <fmt/core.h>

#include "core/text.hpp"
#include "learn/art/model.hpp"
#include "learn/art/result.hpp"
#include "learn/art/state.hpp"
#include "learn/art/vigilances.hpp"
#include "store/damage.hpp"

namespace tessera::art {
namespace {

// The numbers of pairs that one core compares, and that are encoded, in a step.
constexpr double compared_pairs = 4e9;
constexpr double encoded_pairs = 1 << 23;
constexpr double cores_in_a_gpu = 300;

// The share of the labelled rows that have their category's commonest label.
std::optional<double> purity_of(const Learnt& learnt) {
  std::vector<std::uint64_t> commonest(learnt.founded.size());
  std::uint64_t labelled = 0, agreeing = 0;
  for (const auto& [key, rows] : learnt.rows) {
    if (key.second < 0) continue;
    labelled += rows;
    commonest[key.first] = std::max(commonest[key.first], rows);
  }
  for (const std::uint64_t rows : commonest) agreeing += rows;
  return labelled > 0 ? std::optional(static_cast<double>(agreeing) / static_cast<double>(labelled))
                      : std::nullopt;
}

// The root learns, and the other ranks share the parsing and the scoring.
class Trainer : public Learner {
 public:
  using Result = art::Result;
  static constexpr store::Format format = model_format;

  static void check(Context& context, const Parameters& given) {
    const Settings settings(given);
    const Feed feed(context, settings);
  }

  static std::unique_ptr<Job> make_list(Context& context, const Parameters& given) {
    return make_vigilances_job(context, given, train_one<Trainer, art::Parameters>);
  }

  Trainer(Context& context, const Parameters& given)
      : context_(context),
        cluster_(context.cluster()),
        settings_(given),
        feed_(context, settings_) {
    const auto rows = static_cast<double>(feed_.data().is_pipe() ? 100 * settings_.batch_rows
                                                                 : feed_.table().rows());
    // Categories are rarely more than a tenth of the rows, and narrow rows leave a GPU's lanes
    // idle.
    const double seconds = 2e-11 * rows * static_cast<double>(settings_.epochs) *
                           std::min(rows / 10, 1.0 * settings_.max_categories) * width();
    context.offer_gpu(width() >= 64 &&
                      seconds / context.device().threads > kernels::gpu_start_seconds);
  }

  void start(const Saved* saved, Segments& /*segments*/) override {
    if (saved != nullptr) {
      state_ = saved->state.as<TrainingState>();
      feed_.seek(state_.input);
      store::expect(state_.networks.size() == 1);
      require_limit_to_fit();
    }
    if (!cluster_.is_root()) return;
    if (settings_.earlier) learnt_ = settings_.earlier->learnt;
    if (saved != nullptr) {
      const store::Reader shard(saved->shards[0], shard_format);
      if (shard.has("templates" + shard_suffix()))
        learnt_ = read_learnt(shard, feed_.encoder(), shard_suffix());
    }
    require_classes(learnt_, feed_.classes().size(), settings_.supervised);
    categories_.emplace(context_.device(), width(), settings_.parameters(),
                        learnt_.templates.rows());
    learnt_.templates = {};
  }

  bool end_early() override {
    settings_.epochs = static_cast<std::int64_t>(state_.epoch);
    if (state_.epoch == 0) state_.epoch_rows = feed_.rows_taken();
    return own().categories > 0;
  }

  // Training ends after an epoch that has left the network as it was.
  [[nodiscard]] bool is_trained() const override {
    const bool goes_on = own().epochs > state_.epoch || state_.epoch == 0 ||
                         (own().epochs == state_.epoch && own().changed != 0);
    return std::cmp_greater_equal(state_.epoch, settings_.epochs) || own().runaway_row > 0 ||
           !goes_on;
  }

  void step() override {
    Stopwatch taken;
    const EncodedBatch encoded = feed_.take(rows_in_a_step());
    seconds_["read"] += taken.lap();
    NetworkState& network = state_.networks[0];
    if (categories_ && !encoded.numbers.empty()) learn(*categories_, network, encoded);
    std::array shared{network.categories, network.epochs, network.changed, network.runaway_row};
    cluster_.broadcast(host_view(shared));
    network = {shared[0], shared[1], shared[2], shared[3]};
    if (network.runaway_row > 0 && !settings_.given.is_listed)
      throw runaway_error(settings_.vigilance, network.runaway_row, network.categories);
    if (feed_.has_ended()) close_epoch();
  }

  Document save(store::Writer& shard) override {
    if (cluster_.is_root() && own().runaway_row == 0)
      write_learnt(shard, whole_learnt(), feed_.encoder(), shard_suffix());
    state_.input = feed_.bookmark();
    return Document::of(state_);
  }

  [[nodiscard]] Seconds timings() const override { return seconds_; }

  [[nodiscard]] Progress progress() const override {
    const bool is_pipe = feed_.data().is_pipe();
    const std::uint64_t seen =
        state_.epoch * state_.epoch_rows + (is_pipe && state_.epoch > 0 ? 0 : feed_.rows_taken());
    const auto rows = static_cast<double>(is_pipe ? 0 : feed_.table().rows());
    return {static_cast<double>(seen), rows * static_cast<double>(settings_.epochs),
            fmt::format("{}, {}", counted(seen, "row"),
                        counted(own().categories, "category", "categories"))};
  }

  [[nodiscard]] Report report() const override {
    Result result = result_;
    if (!result.vigilance) result.epochs = state_.epoch;
    return report_of(result);
  }

 private:
  [[nodiscard]] const NetworkState& own() const { return state_.networks[0]; }
  [[nodiscard]] Learnt whole_learnt() const {
    return {categories_.value().templates(), learnt_.founded, learnt_.rows};
  }
  [[nodiscard]] int width() const { return feed_.encoder().width(); }
  [[nodiscard]] std::uint64_t earlier_rows() const {
    return settings_.earlier ? settings_.earlier->rows_seen : 0;
  }

  [[nodiscard]] std::size_t rows_in_a_step() {
    const double categories = 256.0 + (categories_ ? categories_->count() : 0);
    const kernels::Device& device = context_.device();
    const double work =
        compared_pairs * (device.gpu ? cores_in_a_gpu : device.threads) / (width() + 40);
    // Each row may found a category.
    const double rows =
        std::min({work / categories, std::sqrt(work), encoded_pairs / (width() + 16)});
    std::array blocks{static_cast<std::uint64_t>(rows) / 256 + 1};
    cluster_.all_reduce(host_view(blocks), Reduction::min);
    return 256 * blocks[0];
  }

  // The limit may change on a resume, as long as it would not have changed the past.
  void require_limit_to_fit() const {
    const bool ran_away = own().runaway_row > 0;
    if (ran_away ? std::cmp_equal(own().categories, settings_.max_categories)
                 : std::cmp_less_equal(own().categories, settings_.max_categories))
      return;
    throw InputError(
        fmt::format("at a vigilance of {} the checkpoint {} {}; go on with --max-categories {}{}",
                    settings_.vigilance, ran_away ? "has run away past" : "already has",
                    counted(own().categories, "category", "categories"), own().categories,
                    ran_away ? ", and train that vigilance again by itself" : " or more"));
  }

  // A category has its template, of which there may be a spare and a copy, and its overlaps.
  void require_room(std::uint64_t categories) const {
    categories = std::min<std::uint64_t>(categories, settings_.max_categories);
    context_.require_memory(static_cast<double>(categories) * (12.0 * width() + 2048),
                            "room for " + counted(categories, "category", "categories"),
                            "lower --vigilance or --max-categories, or raise --memory");
  }

  void learn(kernel::Categories& categories, NetworkState& network, const EncodedBatch& encoded) {
    require_room(categories.count() + encoded.numbers.size());
    if (network.epochs == state_.epoch) {
      network = {network.categories, state_.epoch + 1};
      learnt_.rows.clear();
      if (settings_.earlier) learnt_.rows = settings_.earlier->learnt.rows;
    }
    const Stopwatch taken;
    const kernel::Update update = categories.learn(encoded.rows.rows(), settings_.max_categories);
    seconds_["learn"] += taken.seconds();
    for (std::size_t i = 0; i < update.chosen.size(); ++i) {
      if (std::cmp_equal(update.chosen[i], learnt_.founded.size()))
        learnt_.founded.push_back(earlier_rows() + state_.epoch * state_.epoch_rows +
                                  encoded.numbers[i]);
      ++learnt_.rows[{update.chosen[i], encoded.classes[i]}];
    }
    network.categories = learnt_.founded.size();
    network.changed |= update.changed ? 1 : 0;
    if (update.chosen.size() < encoded.numbers.size())
      network.runaway_row = encoded.numbers[update.chosen.size()];
  }

  void close_epoch() {
    state_.epoch_rows = feed_.rows_taken();
    feed_.rewind(state_.epoch++ == 0);
    if (own().categories == 0)
      throw InputError(feed_.table().path() + ": no row is left to learn from");
  }

  // Where classes overlap, a box has grown over rows of other classes, which may outnumber its own.
  [[nodiscard]] RowCounts count_wins(const Network& network) const {
    kernel::Categories categories(context_.device(), width(), network.parameters,
                                  network.learnt.templates.rows());
    RowCounts wins =
        settings_.earlier && cluster_.is_root() ? settings_.earlier->wins : RowCounts();
    feed_.revisit([&](const kernel::Rows& rows) {
      if (rows.count() == 0) return;
      const std::vector<kernel::Candidate> chosen = categories.predict(rows);
      for (std::size_t row = 0; row < chosen.size(); ++row)
        ++wins[{chosen[row].category, rows.labels[row]}];
    });
    return sum_over_ranks(cluster_, wins);
  }

  bool finish(const ModelWriter& writer) override {
    result_.vigilance = settings_.vigilance;
    result_.categories = own().categories;
    result_.runaway_row = own().runaway_row;
    if (own().runaway_row > 0) return true;
    Network network{feed_.schema(),
                    feed_.encoder(),
                    settings_.parameters(),
                    settings_.supervised,
                    feed_.classes(),
                    earlier_rows() + own().epochs * state_.epoch_rows,
                    cluster_.is_root() ? whole_learnt() : Learnt{}};
    broadcast(cluster_, network.learnt, 0);
    if (settings_.relabels) network.wins = count_wins(network);
    result_.digest = network.digest();
    result_.epochs = own().epochs;
    result_.is_stable = own().changed == 0;
    result_.inputs = network.encoder.inputs();
    result_.rows_read = state_.epoch_rows;
    result_.omissions = feed_.data().omissions();
    if (settings_.supervised) {
      feed_.data().complete(*make_model(network, "", context_.device()), result_);
    } else {
      result_.purity = purity_of(network.learnt);
    }
    writer.write(format, Document::of(result_),
                 [&](store::Writer& file) { write_network(file, network); });
    return true;
  }

  Context& context_;
  Cluster& cluster_;
  Settings settings_;
  Feed feed_;
  TrainingState state_;  // Its bookmark is brought up to date only by `save`.
  std::optional<kernel::Categories> categories_;  // Only the root has them.
  Learnt learnt_;                                 // Its templates are in `categories_`.
  Seconds seconds_;
  Result result_;
};

template <bool Supervised>
struct TrainerOf : Trainer {
  using Trainer::Trainer;
  using Parameters = ParametersOf<Supervised>;
};

template <bool Supervised>
LearnerKind kind_of(const CommandHelp& help) {
  return learner_kind<TrainerOf<Supervised>>(
      help,
      {{"setup", "read", "learn", "score"}, "the vigilances, by adding some that are very near"},
      load_model);
}

}  // namespace

LearnerKind kind() {
  return kind_of<false>(
      {"train art",
       "Cluster rows online into boxes, with Fuzzy ART or ART1 (adaptive resonance theory).",
       "tessera train art rows.csv --label none --vigilance 0.8 -o art.h5"});
}

LearnerKind artmap_kind() {
  return kind_of<true>(
      {"train artmap", "Train a Fuzzy ARTMAP classifier, which learns boxes for each class online.",
       "tessera train artmap train.csv --test test.csv -o artmap.h5"});
}

}  // namespace tessera::art
