// `tessera train art` and `train artmap` train a network for each vigilance, shared among the
// ranks.
#include <fmt/core.h>

#include "core/digest.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "jobs/runner.hpp"
#include "learn/art/feed.hpp"
#include "learn/art/model.hpp"
#include "learn/art/result.hpp"
#include "learn/train_job.hpp"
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

// All networks go through the rows together, so that these are read once.
class Trainer : public Learner {
 public:
  using Result = art::Result;
  static constexpr store::Format format = model_format;

  static void check(Context& context, const Parameters& given) {
    const Settings settings(given);
    const Feed feed(context, settings);
  }

  Trainer(Context& context, const Parameters& given)
      : context_(context),
        cluster_(context.cluster()),
        settings_(given),
        feed_(context, settings_) {
    state_.networks.resize(settings_.vigilances.size());
    const auto rows = static_cast<double>(feed_.data().is_pipe() ? 100 * settings_.batch_rows
                                                                 : feed_.table().rows());
    const double each = std::ceil(1.0 * count() / cluster_.size());
    // Categories are rarely more than a tenth of the rows, and narrow rows leave a GPU's lanes
    // idle.
    const double seconds = 2e-11 * each * rows * static_cast<double>(settings_.epochs) *
                           std::min(rows / 10, 1.0 * settings_.max_categories) * width();
    context.offer_gpu(width() >= 64 &&
                      seconds / context.device().threads > kernels::gpu_start_seconds);
    if (!cluster_.is_root() || given.output.empty()) return;
    for (int network = 0; network < count(); ++network)
      require_new_output(file_of(network), given.input_files(), Written::hdf5);
  }

  void start(const Saved* saved, Segments& /*segments*/) override {
    if (saved != nullptr) {
      state_ = saved->state.as<State>();
      feed_.seek(state_.input);
      store::expect(state_.networks.size() == settings_.vigilances.size());
      for (int network = 0; network < count(); ++network) require_limit_to_fit(network);
    }
    for (int network = cluster_.rank(); network < count(); network += cluster_.size()) {
      Learnt learnt = settings_.earlier ? settings_.earlier->learnt : Learnt{};
      for (const auto& path : saved != nullptr ? saved->shards : std::vector<store::Location>()) {
        const store::Reader shard(path, shard_format);
        if (shard.has("templates" + suffix(network)))
          learnt = read_learnt(shard, feed_.encoder(), suffix(network));
      }
      require_classes(learnt, feed_.classes().size(), settings_.supervised);
      kernel::Categories categories(context_.device(), width(), settings_.parameters(network),
                                    learnt.templates.rows());
      learnt.templates = {};
      local_networks_.emplace(network, LocalNetwork{std::move(categories), std::move(learnt)});
    }
  }

  bool end_early() override {
    settings_.epochs = static_cast<std::int64_t>(state_.epoch);
    if (state_.epoch == 0) state_.epoch_rows = feed_.rows_taken();
    return state_.networks[0].categories > 0;
  }

  [[nodiscard]] bool is_trained() const override {
    return std::cmp_greater_equal(state_.epoch, settings_.epochs) ||
           std::ranges::none_of(state_.networks,
                                [&](const NetworkState& own) { return goes_on(own); });
  }

  void step() override {
    Stopwatch taken;
    const EncodedBatch encoded = feed_.take(rows_in_a_step());
    seconds_["read"] += taken.lap();
    require_room(encoded.numbers.size());
    for (auto& [number, local] : local_networks_) {
      if (goes_on(state_.networks[number]) && !encoded.numbers.empty())
        learn(local, state_.networks[number], encoded);
    }
    share_states();
    if (feed_.has_ended()) close_epoch();
  }

  Document save(store::Writer& shard) override {
    for (const auto& entry : local_networks_) {
      if (state_.networks[entry.first].runaway_row == 0)
        write_learnt(shard, learnt_of(entry.second), feed_.encoder(), suffix(entry.first));
    }
    state_.input = feed_.bookmark();
    return Document::of(state_);
  }

  [[nodiscard]] Seconds timings() const override { return seconds_; }

  [[nodiscard]] Progress progress() const override {
    const bool is_pipe = feed_.data().is_pipe();
    const std::uint64_t seen =
        state_.epoch * state_.epoch_rows + (is_pipe && state_.epoch > 0 ? 0 : feed_.rows_taken());
    const std::uint64_t most =
        std::ranges::max(state_.networks, {}, &NetworkState::categories).categories;
    const auto rows = static_cast<double>(is_pipe ? 0 : feed_.table().rows());
    return {static_cast<double>(seen), rows * static_cast<double>(settings_.epochs),
            fmt::format("{}, {}", counted(seen, "row"), counted(most, "category", "categories")),
            static_cast<double>(seen + state_.scores.size())};
  }

  [[nodiscard]] Report report() const override {
    const bool is_whole = std::cmp_equal(results_.size(), count());
    if (is_whole && count() == 1) return report_of(results_[0]);
    Result all;
    all.epochs = state_.epoch;
    if (!is_whole) return report_of(all);
    Digest digest;
    for (const Result& own : results_) digest.add(Document::of(own.digest).dump());
    all.digest = digest.hex();
    all.rows_read = state_.epoch_rows;
    all.sweep = results_;
    return report_of(all);
  }

 private:
  // What all ranks know of a network.
  struct NetworkState {
    void fields(Archive& a) {
      a("categories", categories)("epochs", epochs)("changed", changed)("runaway_row", runaway_row);
    }

    std::uint64_t categories = 0, epochs = 0;
    std::uint64_t changed = 0;      // whether its latest epoch changed it
    std::uint64_t runaway_row = 0;  // It counts from 1, and is 0 within --max-categories.
  };

  struct State {
    void fields(Archive& a) {
      a("input", input)("epoch", epoch)("epoch_rows", epoch_rows);
      a.optional("scores", scores)("networks", networks);
    }
    Feed::Bookmark input;  // It is brought up to date only by `save`.
    std::uint64_t epoch = 0, epoch_rows = 0;
    std::map<std::string, Scores> scores;  // Each scored network's, by its number.
    std::vector<NetworkState> networks;
  };
  struct LocalNetwork {
    kernel::Categories categories;
    Learnt learnt;  // Its templates are in `categories`.
  };

  static std::string suffix(int network) { return fmt::format(" {}", network); }
  static Learnt learnt_of(const LocalNetwork& local) {
    return {local.categories.templates(), local.learnt.founded, local.learnt.rows};
  }

  [[nodiscard]] int count() const { return static_cast<int>(state_.networks.size()); }
  [[nodiscard]] int width() const { return feed_.encoder().width(); }
  [[nodiscard]] std::uint64_t earlier_rows() const {
    return settings_.earlier ? settings_.earlier->rows_seen : 0;
  }
  // A network that an epoch left as it was falls behind the count.
  [[nodiscard]] bool goes_on(const NetworkState& own) const {
    return own.runaway_row == 0 && (own.epochs > state_.epoch || state_.epoch == 0 ||
                                    (own.epochs == state_.epoch && own.changed != 0));
  }

  [[nodiscard]] std::string file_of(std::size_t network) const {
    const std::filesystem::path path = settings_.given.output;
    if (count() == 1) return path;
    if (is_memory_file(path))
      throw InputError("with these options the job makes no single file, so there is none to keep");
    return path.parent_path() / fmt::format("{}-{}{}", path.stem().string(),
                                            settings_.vigilances[network],
                                            path.extension().string());
  }

  [[nodiscard]] std::size_t rows_in_a_step() {
    double categories = 256;
    for (const auto& entry : local_networks_) categories += entry.second.categories.count();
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
  void require_limit_to_fit(int network) const {
    const NetworkState& own = state_.networks[network];
    const bool ran_away = own.runaway_row > 0;
    if (ran_away ? std::cmp_equal(own.categories, settings_.max_categories)
                 : std::cmp_less_equal(own.categories, settings_.max_categories))
      return;
    throw InputError(
        fmt::format("at a vigilance of {} the checkpoint {} {}; go on with --max-categories {}{}",
                    settings_.vigilances[network], ran_away ? "has run away past" : "already has",
                    counted(own.categories, "category", "categories"), own.categories,
                    ran_away ? ", and train that vigilance again by itself" : " or more"));
  }

  // A category has its template, of which there may be a spare and a copy, and its overlaps.
  void require_room(std::size_t rows) const {
    std::uint64_t categories = 0;
    for (const auto& entry : local_networks_)
      categories +=
          std::min<std::uint64_t>(entry.second.categories.count() + rows, settings_.max_categories);
    context_.require_memory(static_cast<double>(categories) * (12.0 * width() + 2048),
                            "room for " + counted(categories, "category", "categories"),
                            "lower --vigilance or --max-categories, or raise --memory");
  }

  void learn(LocalNetwork& local, NetworkState& own, const EncodedBatch& encoded) {
    Learnt& learnt = local.learnt;
    if (own.epochs == state_.epoch) {
      own = {own.categories, state_.epoch + 1};
      learnt.rows.clear();
      if (settings_.earlier) learnt.rows = settings_.earlier->learnt.rows;
    }
    const Stopwatch taken;
    const kernel::Update update =
        local.categories.learn(encoded.rows.rows(), settings_.max_categories);
    seconds_["learn"] += taken.seconds();
    for (std::size_t i = 0; i < update.chosen.size(); ++i) {
      if (std::cmp_equal(update.chosen[i], learnt.founded.size()))
        learnt.founded.push_back(earlier_rows() + state_.epoch * state_.epoch_rows +
                                 encoded.numbers[i]);
      ++learnt.rows[{update.chosen[i], encoded.classes[i]}];
    }
    own.categories = learnt.founded.size();
    own.changed |= update.changed ? 1 : 0;
    if (update.chosen.size() < encoded.numbers.size())
      own.runaway_row = encoded.numbers[update.chosen.size()];
  }

  void share_states() {
    std::vector<std::uint64_t> all(4 * state_.networks.size());
    for (const auto& entry : local_networks_) {
      const NetworkState& own = state_.networks[entry.first];
      std::ranges::copy(std::array{own.categories, own.epochs, own.changed, own.runaway_row},
                        &all[4 * entry.first]);
    }
    cluster_.all_reduce(host_view(all), Reduction::sum);
    for (std::size_t i = 0; i < state_.networks.size(); ++i)
      state_.networks[i] = {all[4 * i], all[4 * i + 1], all[4 * i + 2], all[4 * i + 3]};
    if (std::ranges::count(state_.networks, 0, &NetworkState::runaway_row) > 0) return;
    const auto lowest =
        std::ranges::min_element(settings_.vigilances) - settings_.vigilances.begin();
    throw InputError(fmt::format(
        "the categories ran away: at a vigilance of {}, row {} would found one more than the {} of "
        "--max-categories. {}, or raise that limit",
        settings_.vigilances[lowest], format_count(state_.networks[lowest].runaway_row),
        format_count(state_.networks[lowest].categories),
        settings_.vigilances[lowest] > 0 ? "Lower --vigilance"
                                         : "The classes overlap, so use fewer rows or --epochs"));
  }

  void close_epoch() {
    state_.epoch_rows = feed_.rows_taken();
    feed_.rewind(state_.epoch++ == 0);
    if (state_.networks[0].categories == 0)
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

  // A call scores one network. A resumed job writes those before it again, but has their scores.
  bool finish(const ModelWriter& writer) override {
    for (const std::size_t known = state_.scores.size();
         state_.scores.size() == known && std::cmp_less(results_.size(), count());)
      finish_next(writer);
    return std::cmp_equal(results_.size(), count());
  }

  void finish_next(const ModelWriter& writer) {
    const auto number = static_cast<int>(results_.size());
    const NetworkState& own = state_.networks[number];
    Result& result = results_.emplace_back();
    result.vigilance = settings_.vigilances[number];
    result.categories = own.categories;
    result.runaway_row = own.runaway_row;
    if (own.runaway_row > 0) return;
    Network network{feed_.schema(),
                    feed_.encoder(),
                    settings_.parameters(number),
                    settings_.supervised,
                    feed_.classes(),
                    earlier_rows() + own.epochs * state_.epoch_rows,
                    {}};
    if (local_networks_.contains(number)) network.learnt = learnt_of(local_networks_.at(number));
    broadcast(cluster_, network.learnt, number % cluster_.size());
    if (settings_.relabels) network.wins = count_wins(network);
    result.digest = network.digest();
    result.epochs = own.epochs;
    result.is_stable = own.changed == 0;
    result.inputs = network.encoder.inputs();
    result.rows_read = state_.epoch_rows;
    result.omissions = feed_.data().omissions();
    if (settings_.supervised) {
      const auto [scores, is_new] = state_.scores.try_emplace(std::to_string(number));
      if (is_new) feed_.data().score(*make_model(network, "", context_.device()), scores->second);
      result.classes = network.classes;
      result.scores = scores->second;
    } else {
      result.purity = purity_of(network.learnt);
    }
    writer.write_at(file_of(number), format, Document::of(result),
                    [&](store::Writer& file) { write_network(file, network); });
    if (writer.is_wanted() && count() > 1) result.file = file_of(number);
  }

  Context& context_;
  Cluster& cluster_;
  Settings settings_;
  Feed feed_;
  State state_;
  std::map<int, LocalNetwork> local_networks_;
  Seconds seconds_;
  std::vector<Result> results_;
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
