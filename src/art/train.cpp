#include "art/train.hpp"

#include <fmt/core.h>

#include "art/feed.hpp"
#include "art/model.hpp"
#include "core/digest.hpp"
#include "core/text.hpp"
#include "datasets/learner_options.hpp"
#include "jobs/runner.hpp"
#include "model/metrics.hpp"
#include "model/scores.hpp"

namespace tessera::art {
namespace {

// In a step: the pairs that a core compares, and those that are encoded.
constexpr double compared_pairs = 4e9;
constexpr double encoded_pairs = 1 << 23;
constexpr double cores_in_a_gpu = 300;

std::string summary_of(const Json& network) {
  if (network.at("digest").is_null())
    return fmt::format("ran away, past {}",
                       counted(network.at("categories"), "category", "categories"));
  std::string text = fmt::format(
      "{} after {}{}", counted(network.at("categories"), "category", "categories"),
      counted(network.at("epochs"), "epoch"), network.at("stable") == true ? ", and stable" : "");
  if (network.contains("purity")) text += ", purity " + format_score("accuracy", network["purity"]);
  return text;
}

void describe_result(const Json& result, Report& report) {
  if (result.at("digest").is_null())
    return report.say("network",
                      fmt::format("training; in epoch {}", result.at("epochs").get<int>() + 1));
  result.contains("accuracy") ? describe_scores(result, "accuracy", report)
                              : describe_left_out(result, report);
  if (!result.contains("sweep"))
    report.say("network", fmt::format("{}, at a vigilance of {}", summary_of(result),
                                      result.at("vigilance").get<double>()));
  for (const Json& network : result.value("sweep", Json::array())) {
    report.say(fmt::format("vigilance {}", network.at("vigilance").get<double>()),
               summary_of(network) +
                   (network.contains("accuracy")
                        ? ", accuracy " + format_score("accuracy", network["accuracy"]) +
                              baseline_text(network, "baseline")
                        : "") +
                   (network.contains("file") ? "; in " + network["file"].get<std::string>() : ""));
  }
  report.say("digest", result.at("digest"));
}

// The share of the labelled rows that have their category's commonest label.
std::optional<double> purity_of(const Learnt& learnt) {
  std::vector<std::uint64_t> commonest(learnt.founded.size());
  std::uint64_t labelled = 0, agreeing = 0;
  for (const auto& entry : learnt.rows) {
    if (entry.first.second < 0) continue;
    labelled += entry.second;
    commonest[entry.first.first] = std::max(commonest[entry.first.first], entry.second);
  }
  for (const std::uint64_t rows : commonest) agreeing += rows;
  return labelled > 0 ? std::optional(static_cast<double>(agreeing) / static_cast<double>(labelled))
                      : std::nullopt;
}

// All networks go through the rows together, so that these are read once.
class TrainJob final : public Job {
 public:
  TrainJob(Context& context, const Options& options, bool supervised)
      : context_(context),
        cluster_(context.cluster()),
        output_(options.text_or("output")),
        settings_(options, supervised),
        feed_(context, options, settings_),
        tests_(datasets::open_tests(datasets::readers_of(context), options, feed_.schema())),
        standings_(settings_.vigilances.size()) {
    if (tests_) context.notices(tests_->notices());
    const auto rows = static_cast<double>(settings_.from_pipe ? 100 * settings_.batch_rows
                                                              : feed_.table().rows());
    const double each = std::ceil(1.0 * count() / cluster_.size());
    // Categories are rarely more than a tenth of the rows, and narrow rows leave a GPU's lanes
    // idle.
    const double seconds = 2e-11 * each * rows * static_cast<double>(settings_.epochs) *
                           std::min(rows / 10, 1.0 * settings_.most_categories) * width();
    context.offer_gpu(width() >= 64 &&
                      seconds / context.device().threads > kernels::gpu_start_seconds);
    for (std::size_t network = 0;
         network < standings_.size() && cluster_.is_root() && !output_.empty(); ++network) {
      Options own = options;
      require_new_output(own.set("output", file_of(network)), Written::hdf5);
    }
  }

  void start(const Json& record, Segments& /*segments*/, const Saved* saved) override {
    record_ = record;
    if (saved != nullptr) {
      feed_.seek(saved->state.at("input"));
      epoch_ = saved->state.at("epoch");
      epoch_rows_ = saved->state.at("epoch_rows");
      saved->state.value("scores", Json::object()).get_to(scores_);
      for (int network = 0; network < count(); ++network) {
        const Json& own = saved->state.at("networks").at(network);
        standings_[network] = {own.at("categories"), own.at("epochs"), own.at("changed"),
                               own.at("runaway_row")};
        require_limit_to_fit(network);
      }
    }
    for (int network = cluster_.rank(); network < count(); network += cluster_.size()) {
      Learnt learnt = settings_.earlier ? settings_.earlier->learnt : Learnt{};
      for (const auto& path :
           saved != nullptr ? saved->shards : std::vector<std::filesystem::path>()) {
        const store::Reader shard(path, shard_format);
        if (shard.has("templates" + suffix(network)))
          learnt = read_learnt(shard, feed_.encoder(), suffix(network));
      }
      require_classes(learnt, feed_.classes().size(), settings_.supervised);
      kernel::Categories categories(context_.device(), width(), settings_.law(network),
                                    learnt.templates.rows());
      learnt.templates = {};
      pupils_.emplace(network, Pupil{std::move(categories), std::move(learnt)});
    }
  }

  void end_early() override {
    if (standings_[0].categories == 0) throw no_model_yet();
    settings_.epochs = static_cast<std::int64_t>(epoch_);
    if (epoch_ == 0) epoch_rows_ = feed_.rows_taken();
  }

  void step() override {
    if (!is_learning()) return finish_some();
    Stopwatch taken;
    const Meal meal = feed_.take(rows_in_a_step());
    seconds_["read"] += taken.lap();
    require_room(meal.numbers.size());
    for (auto& entry : pupils_) {
      if (goes_on(standings_[entry.first]) && !meal.numbers.empty())
        teach(entry.second, standings_[entry.first], meal);
    }
    share_standings();
    if (feed_.has_ended()) close_epoch();
  }

  Next agree(std::span<const std::uint64_t> /*sums*/) override {
    return std::cmp_equal(results_.size(), count()) ? Next::finish : Next::go_on;
  }

  Json save(store::Writer& shard) override {
    for (const auto& entry : pupils_) {
      if (standings_[entry.first].runaway_row == 0)
        write_learnt(shard, learnt_of(entry.second), feed_.encoder(), suffix(entry.first));
    }
    Json state{{"input", feed_.bookmark()},
               {"epoch", epoch_},
               {"epoch_rows", epoch_rows_},
               {"scores", scores_}};
    for (const Standing& own : standings_)
      state["networks"].push_back({{"categories", own.categories},
                                   {"epochs", own.epochs},
                                   {"changed", own.changed},
                                   {"runaway_row", own.runaway_row}});
    return state;
  }

  [[nodiscard]] std::string phase() const override { return is_learning() ? "train" : "score"; }
  [[nodiscard]] Json timings() const override { return seconds_; }

  [[nodiscard]] Progress progress() const override {
    const std::uint64_t seen =
        epoch_ * epoch_rows_ + (settings_.from_pipe && epoch_ > 0 ? 0 : feed_.rows_taken());
    const std::uint64_t most = std::ranges::max(standings_, {}, &Standing::categories).categories;
    return {static_cast<double>(seen),
            settings_.from_pipe
                ? 0
                : static_cast<double>(feed_.table().rows()) * static_cast<double>(settings_.epochs),
            fmt::format("{}, {}", counted(seen, "row"), counted(most, "category", "categories")),
            static_cast<double>(seen + scores_.size())};
  }

  [[nodiscard]] Report report() const override {
    Report report{{{"digest", nullptr}, {"epochs", epoch_}}, {}};
    if (std::cmp_equal(results_.size(), count())) {
      Digest digest;
      for (const Json& result : results_) digest.add(result.at("digest").dump());
      report.values = count() == 1 ? results_[0]
                                   : Json{{"digest", digest.hex()},
                                          {"epochs", epoch_},
                                          {"rows", {{"read", epoch_rows_}}},
                                          {"sweep", results_}};
    }
    describe_result(report.values, report);
    return report;
  }

 private:
  // What all ranks know of a network.
  struct Standing {
    std::uint64_t categories = 0, epochs = 0;
    std::uint64_t changed = 0;      // whether its latest epoch changed it
    std::uint64_t runaway_row = 0;  // from 1
  };

  struct Pupil {
    kernel::Categories categories;
    Learnt learnt;  // but for the templates
  };

  static std::string suffix(int network) { return fmt::format(" {}", network); }
  static Learnt learnt_of(const Pupil& pupil) {
    return {pupil.categories.templates(), pupil.learnt.founded, pupil.learnt.rows};
  }

  [[nodiscard]] int count() const { return static_cast<int>(standings_.size()); }
  [[nodiscard]] int width() const { return feed_.encoder().width(); }
  [[nodiscard]] std::uint64_t earlier_rows() const {
    return settings_.earlier ? settings_.earlier->rows_seen : 0;
  }
  // A network that an epoch left as it was falls behind the count.
  [[nodiscard]] bool goes_on(const Standing& standing) const {
    return standing.runaway_row == 0 && (standing.epochs > epoch_ || epoch_ == 0 ||
                                         (standing.epochs == epoch_ && standing.changed != 0));
  }
  [[nodiscard]] bool is_learning() const {
    return std::cmp_less(epoch_, settings_.epochs) &&
           std::ranges::any_of(standings_, [&](const Standing& own) { return goes_on(own); });
  }

  [[nodiscard]] std::string file_of(std::size_t network) const {
    const std::filesystem::path path = output_;
    if (count() == 1) return output_;
    return path.parent_path() / fmt::format("{}-{}{}", path.stem().string(),
                                            settings_.vigilances[network],
                                            path.extension().string());
  }

  [[nodiscard]] std::size_t rows_in_a_step() {
    double categories = 256;
    for (const auto& entry : pupils_) categories += entry.second.categories.count();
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
    const Standing& own = standings_[network];
    const bool ran_away = own.runaway_row > 0;
    if (ran_away ? std::cmp_equal(own.categories, settings_.most_categories)
                 : std::cmp_less_equal(own.categories, settings_.most_categories))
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
    for (const auto& entry : pupils_)
      categories += std::min<std::uint64_t>(entry.second.categories.count() + rows,
                                            settings_.most_categories);
    context_.require_memory(static_cast<double>(categories) * (12.0 * width() + 2048),
                            "room for " + counted(categories, "category", "categories"),
                            "lower --vigilance or --max-categories, or raise --memory");
  }

  void teach(Pupil& pupil, Standing& standing, const Meal& meal) {
    Learnt& learnt = pupil.learnt;
    if (standing.epochs == epoch_) {
      standing = {standing.categories, epoch_ + 1};
      learnt.rows.clear();
      if (settings_.earlier) learnt.rows = settings_.earlier->learnt.rows;
    }
    const Stopwatch taken;
    const kernel::Lesson lesson =
        pupil.categories.learn(meal.rows.rows(), settings_.most_categories);
    seconds_["learn"] += taken.seconds();
    for (std::size_t i = 0; i < lesson.chosen.size(); ++i) {
      if (std::cmp_equal(lesson.chosen[i], learnt.founded.size()))
        learnt.founded.push_back(earlier_rows() + epoch_ * epoch_rows_ + meal.numbers[i]);
      ++learnt.rows[{lesson.chosen[i], meal.classes[i]}];
    }
    standing.categories = learnt.founded.size();
    standing.changed |= lesson.changed ? 1 : 0;
    if (lesson.chosen.size() < meal.numbers.size())
      standing.runaway_row = meal.numbers[lesson.chosen.size()];
  }

  void share_standings() {
    std::vector<std::uint64_t> all(4 * standings_.size());
    for (const auto& entry : pupils_) {
      const Standing& own = standings_[entry.first];
      std::ranges::copy(std::array{own.categories, own.epochs, own.changed, own.runaway_row},
                        &all[4 * entry.first]);
    }
    cluster_.all_reduce(host_view(all), Reduction::sum);
    for (std::size_t i = 0; i < standings_.size(); ++i)
      standings_[i] = {all[4 * i], all[4 * i + 1], all[4 * i + 2], all[4 * i + 3]};
    if (std::ranges::count(standings_, 0, &Standing::runaway_row) > 0) return;
    const auto lowest =
        std::ranges::min_element(settings_.vigilances) - settings_.vigilances.begin();
    throw InputError(fmt::format(
        "the categories ran away: at a vigilance of {}, row {} would found one more than the {} of "
        "--max-categories. {}, or raise that limit",
        settings_.vigilances[lowest], format_count(standings_[lowest].runaway_row),
        format_count(standings_[lowest].categories),
        settings_.vigilances[lowest] > 0 ? "Lower --vigilance"
                                         : "The classes overlap, so use fewer rows or --epochs"));
  }

  void close_epoch() {
    epoch_rows_ = feed_.rows_taken();
    feed_.rewind(epoch_++ == 0);
    if (standings_[0].categories == 0)
      throw InputError(feed_.table().path() + ": no row is left to learn from");
  }

  // Where classes overlap, a box has grown over rows of other classes, which may outnumber its own.
  [[nodiscard]] RowCounts count_wins(const Network& network) const {
    kernel::Categories categories(context_.device(), width(), network.law,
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

  // The ranks share the rows that it is measured on.
  [[nodiscard]] Json measure(const Network& network) const {
    const auto model = make_model(network, "", context_.device());
    Scores scores(cluster_, *model);
    if (settings_.holdout > 0)
      scores.measure(feed_.table(), feed_.partition(), {{datasets::Part::holdout, "holdout"}});
    if (tests_) scores.measure(*tests_);
    if (results_.empty()) context_.notices(scores.notices);
    return scores.values;
  }

  // A step measures one network. A resumed job writes those before it again, but has their scores.
  void finish_some() {
    for (const std::size_t known = scores_.size();
         scores_.size() == known && std::cmp_less(results_.size(), count());)
      finish_next();
  }

  void finish_next() {
    const auto number = static_cast<int>(results_.size());
    const Standing& standing = standings_[number];
    Json result{{"digest", nullptr},
                {"vigilance", settings_.vigilances[number]},
                {"categories", standing.categories}};
    if (standing.runaway_row > 0) {
      result["runaway_row"] = standing.runaway_row;
      return results_.push_back(result);
    }
    Network network{feed_.schema(),
                    feed_.encoder(),
                    settings_.law(number),
                    settings_.supervised,
                    feed_.classes(),
                    earlier_rows() + standing.epochs * epoch_rows_,
                    {}};
    if (pupils_.contains(number)) network.learnt = learnt_of(pupils_.at(number));
    broadcast(cluster_, network.learnt, number % cluster_.size());
    if (settings_.relabels) network.wins = count_wins(network);
    result.update({{"digest", network.digest()},
                   {"epochs", standing.epochs},
                   {"stable", standing.changed == 0},
                   {"inputs", network.encoder.inputs()}});
    if (settings_.supervised) {
      result["classes"] = network.classes;
      const std::string key = std::to_string(number);
      if (!scores_.contains(key)) scores_[key] = measure(network);
      result.update(scores_[key]);
    } else if (const auto purity = purity_of(network.learnt)) {
      result["purity"] = *purity;
    }
    result["rows"]["read"] = epoch_rows_;
    add_left_out(feed_.schema(), feed_.left_out(), tests_.get(), result);
    write_model_file(context_, output_.empty() ? "" : file_of(number), network.format(), record_,
                     result, [&](store::Writer& file) { write_network(file, network); });
    if (!output_.empty() && count() > 1) result["file"] = file_of(number);
    results_.push_back(result);
  }

  Context& context_;
  Cluster& cluster_;
  std::string output_;
  Settings settings_;
  Feed feed_;
  std::unique_ptr<datasets::Table> tests_;
  std::vector<Standing> standings_;
  std::map<int, Pupil> pupils_;  // this rank's networks
  std::uint64_t epoch_ = 0, epoch_rows_ = 0;
  std::map<std::string, double> seconds_;
  std::map<std::string, Json> scores_;  // of the networks that have been measured, by number
  Json record_, results_ = Json::array();
};

template <bool Supervised>
JobKind kind_of(const char* command, const char* summary, const char* example) {
  return {command,
          summary,
          example,
          [] { return train_options(Supervised); },
          [](Context& context, const Options& options) -> std::unique_ptr<Job> {
            return std::make_unique<TrainJob>(context, options, Supervised);
          },
          describe_result,
          [](Context& context, const Options& options, bool reads_all) {
            const Settings settings(options, Supervised);
            if (!reads_all)
              return datasets::check_first_lines(options.texts("data"), datasets::Reading(options));
            datasets::open_tests(datasets::readers_of(context), options,
                                 Feed(context, options, settings).schema());
          },
          {{"setup", "read", "learn", "score"},
           "the vigilances, by adding some that are very near",
           [](Options& options, int factor) {
             std::vector<std::string> all;
             for (const double vigilance : Settings(options, Supervised).vigilances) {
               for (int i = 0; i < factor; ++i)
                 all.push_back(
                     fmt::format("{:.12g}", vigilance + (vigilance < 0.5 ? 1e-9 : -1e-9) * i));
             }
             options.set("vigilance", join(all, ","));
           },
           [](const Json& result) {
             const Json networks = result.value("sweep", Json::array({result}));
             double categories = 0;
             for (const Json& network : networks)
               categories += network.at("categories").get<double>();
             return Scaling::Work{categories * result.at("rows").at("read").get<double>(),
                                  networks.size()};
           }}};
}

}  // namespace

JobKind train_kind() {
  return kind_of<false>("train art",
                        "Cluster rows as they come, into boxes, with Fuzzy ART or ART1",
                        "tessera train art rows.csv --label none --vigilance 0.8 -o art.h5");
}

JobKind map_kind() {
  return kind_of<true>("train artmap",
                       "Learn boxes for each class as the rows come, with Fuzzy ARTMAP",
                       "tessera train artmap train.csv --test test.csv -o artmap.h5");
}

}  // namespace tessera::art
