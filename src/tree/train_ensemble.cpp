#include <fmt/core.h>

#include "core/text.hpp"
#include "datasets/learner_options.hpp"
#include "model/metrics.hpp"
#include "model/scores.hpp"
#include "store/damage.hpp"
#include "tree/files.hpp"
#include "tree/grove.hpp"
#include "tree/grown.hpp"
#include "tree/model.hpp"
#include "tree/result.hpp"
#include "tree/train.hpp"

namespace tessera::tree {
namespace {

constexpr store::Format segment_format{"trees segment", 1};

void describe_ensemble(const Json& result, Report& report) {
  if (result.at("digest").is_null())
    return report.say("trees", fmt::format("growing; {} so far", format_count(result.at("trees"))));
  describe_data(result, report);
  std::string trees =
      fmt::format("{}, with {} in all, up to {} deep", format_count(result.at("trees")),
                  counted(result.at("leaves"), "leaf", "leaves"), result.at("depth").get<int>());
  if (result.contains("rounds") && result.at("kept_rounds") != result.at("rounds"))
    trees += fmt::format("; round {} of {} was the best", format_count(result.at("kept_rounds")),
                         format_count(result.at("rounds")));
  report.say("trees", trees);
  report.say("digest", result.at("digest"));
}

// A checkpoint keeps the trees in segments, and the rows' scores in its shards. Growing needs only
// the scores, so a resume costs the same at any round, and the earlier trees are read at the end.
class EnsembleJob final : public Job {
 public:
  EnsembleJob(Context& context, const Options& options, Kind kind)
      : context_(context),
        output_(options.text_or("output")),
        settings_(options, kind),
        input_(context, options, settings_, seconds_),
        tests_(open_tests(context, options, input_)) {
    const datasets::Target& target = input_.target();
    const double trees = settings_.rounds * (kind == Kind::boost && target.classes.size() > 2
                                                 ? static_cast<double>(target.classes.size())
                                                 : 1);
    const double levels = trees * std::min(settings_.max_depth, 20);
    const double cells = static_cast<double>(input_.table().cells() + 20 * input_.table().rows()) /
                         context.cluster().size();
    // Some of a level's work does not shrink with threads, and a GPU has a cost for each.
    context.offer_gpu(levels * ((4e-10 / context.device().threads + 6e-11) * cells - 1e-4) >
                          kernels::gpu_start_seconds,
                      least_score_bytes(context, settings_, target, input_.table().rows()));
    at_once_ = trees_at_once(context, settings_, target, input_.table().rows());
    const Binning& binning = input_.binning();
    backend_ = kernel::make_backend(
        context.device(),
        binning.places(settings_.picks_among(binning.features().size(), target.is_regression())));
    store_ = std::make_unique<RowStore>(context.device(), *backend_, binning, input_.form(),
                                        input_.table().rows(), context.memory() / 4 * 3,
                                        settings_.scratch, at_once_);
  }

  void start(const Json& record, Segments& segments, const Saved* saved) override {
    record_ = record;
    segments_ = &segments;
    if (saved == nullptr || saved->state.at("sums").is_null()) return;
    store::expect(std::cmp_equal(saved->state["sums"].size(), input_.scale().sums.width()));
    begin(saved->state["sums"]);
    saved->state.at("history").get_to(ensemble_->history);
    unread_segments_ = segments.gather();
    for (const SealedFile& segment : unread_segments_)
      sealed_trees_ += store::Reader(segments.path_of(segment), segment_format).shape("sizes").rows;
    store::expect(sealed_trees_ <=
                  std::size_t{1} * settings_.rounds * ensemble_->trees_in_a_round());
    ensemble_->trees.resize(sealed_trees_);
    if (!saved->result.at("digest").is_null()) {
      earlier_result_ = saved->result;
      earlier_result_.erase("scratch_bytes");
      return end_growing(earlier_result_.value("kept_rounds", rounds()));
    }
    if (saved->state.contains("kept_rounds")) {
      for (std::size_t set = 0; set < standings_.size(); ++set) {
        const Json& own = saved->state.at("standings").at(set);
        standings_.at(set) = {own.at(0), own.at(1), own.at(2)};
      }
      saved->state.at("baselines").get_to(baselines_);
      return end_growing(saved->state["kept_rounds"]);
    }
    // Tessera 0.1.0 kept no scores, so those are found from the trees.
    scored_trees_ = saved->state.value("scored_trees", 0);
    store::expect(scored_trees_ >= 0 && std::cmp_less_equal(scored_trees_, sealed_trees_));
    if (std::cmp_less(scored_trees_, sealed_trees_)) read_earlier_trees();
    shards_ = saved->shards;
  }

  [[nodiscard]] Json resolved() const override {
    return {{"task", input_.target().is_regression() ? "regression" : "classification"},
            {"row-share", settings_.row_share}};
  }

  void end_early() override {
    if (!ensemble_ || rounds() == 0) throw no_model_yet();
    settings_.rounds = static_cast<int>(rounds());
  }

  [[nodiscard]] Stage stage() const override {
    return shards_.empty() ? Stage::working : Stage::restoring;
  }

  [[nodiscard]] bool in_lockstep() const override { return !grove_; }

  void step() override {
    if (!store_) return finish();
    if (!grove_) return load();
    count_for_a_while(*grove_, context_.cluster());
  }

  std::vector<std::uint64_t> ballot() override {
    return {!grove_ || grove_->is_counting() ? 1U : 0U};
  }

  Next agree(std::span<const std::uint64_t> sums) override {
    if (!result_.is_null()) return Next::finish;
    if (!grove_ || sums[0] > 0) return Next::go_on;
    grove_->settle();
    if (!grove_->done()) return Next::go_on;
    standings_ = grove_->standings();
    spilled_ = store_->spilled_bytes();
    end_growing(grove_->rounds_to_keep());
    return Next::go_on;
  }

  Json save(store::Writer& shard) override {
    if (!ensemble_) return {{"sums", nullptr}};
    if (context_.cluster().is_root()) seal_trees();
    Json state{{"sums", sums_}, {"history", ensemble_->history}};
    if (grove_) {
      grove_->save(shard);
      state["scored_trees"] = grove_->scored_trees();
    } else if (!store_) {
      state["kept_rounds"] = kept_rounds_;
      state["baselines"] = baselines_;
      for (const Standing& set : standings_)
        state["standings"].push_back({set.loss, set.score, set.rows});
    }
    return state;
  }

  [[nodiscard]] std::string phase() const override {
    return grove_ ? "grow" : store_ ? "load" : "score";
  }
  [[nodiscard]] Json timings() const override { return seconds_; }

  [[nodiscard]] Progress progress() const override {
    Progress progress{input_.loaded_share() + static_cast<double>(ensemble_ ? rounds() : 0),
                      settings_.rounds + 1.0, "reading the rows", 0};
    if (!ensemble_) return progress;
    const auto trees = static_cast<double>(ensemble_->trees.size());
    progress.kept = trees + (store_ ? 0 : 1);
    if (!grove_) return progress;
    const auto searched = static_cast<double>(grove_->searched_nodes());
    progress.text = counted(ensemble_->trees.size(), "tree");
    progress.kept =
        trees + ((grove_->scored_trees() + 1) / (trees + 1) + searched / (searched + 1000)) / 2;
    return progress;
  }

  [[nodiscard]] Report report() const override {
    Report report{result_.is_null() ? Json{{"digest", nullptr},
                                           {"trees", ensemble_ ? ensemble_->trees.size() : 0}}
                                    : result_,
                  {}};
    report.values["scratch_bytes"] = spilled_;
    describe_ensemble(report.values, report);
    return report;
  }

 private:
  void begin(const std::vector<Sum>& sums) {
    sums_ = sums;
    ensemble_ = std::make_shared<Ensemble>(
        begin_ensemble(settings_, input_.table().schema(), input_.target(), input_.scale(), sums));
    ensemble_->had_missing = input_.had_missing();
  }

  void load() {
    if (!input_.load(*store_)) return;
    if (!ensemble_) begin(input_.sums());
    input_.require_sums(sums_);
    baselines_ = {input_.baseline(false), settings_.tuning_share > 0 ? input_.baseline(true) : 0};
    grove_ = std::make_unique<Grove>(context_, settings_, input_.scale(), input_.binning(),
                                     *backend_, *store_, input_.numbers(), at_once_, *ensemble_,
                                     scored_trees_, seconds_);
    if (!shards_.empty()) store::blame(shards_[0].parent_path(), [&] { grove_->load(shards_); });
    shards_.clear();
  }

  [[nodiscard]] std::size_t rounds() const {
    return ensemble_->trees.size() / ensemble_->trees_in_a_round();
  }

  void end_growing(std::size_t kept_rounds) {
    store::expect(kept_rounds > 0 && kept_rounds <= rounds() &&
                  (ensemble_->is_forest() || kept_rounds <= ensemble_->history.size()));
    kept_rounds_ = kept_rounds;
    grove_.reset();
    store_.reset();
  }

  // They take the places that were left empty for them.
  void read_earlier_trees() {
    std::vector<std::vector<Node>> all = std::exchange(ensemble_->trees, {});
    for (const SealedFile& segment : std::exchange(unread_segments_, {})) {
      const std::filesystem::path path = segments_->path_of(segment);
      store::blame(path,
                   [&] { read_trees(path, store::Reader(path, segment_format), *ensemble_); });
    }
    std::ranges::move(std::exchange(ensemble_->trees, {}), all.begin());
    ensemble_->trees = std::move(all);
  }

  void seal_trees() {
    if (sealed_trees_ == ensemble_->trees.size()) return;
    const std::filesystem::path path = segments_->next_path();
    store::Writer segment(path, segment_format, context_.device().threads);
    write_trees(segment, std::span(ensemble_->trees).subspan(sealed_trees_));
    segment.commit();
    segments_->seal(path);
    sealed_trees_ = ensemble_->trees.size();
  }

  Json measure(const std::shared_ptr<const Ensemble>& kept) {
    const auto model = make_model(kept, "", context_.device());
    Scores scores(context_.cluster(), *model);
    scores.values["rows"]["training"] = input_.scale().sums.rows(kernel::Stored{sums_.data()});
    if (kept->is_forest() && standings_[0].rows > 0)
      scores.set("out_of_bag", standings_[0].score, standings_[0].rows, baselines_[0]);
    for (std::size_t set = 0; !kept->is_forest() && set < kept->history[0].size() / 2; ++set) {
      const std::string name = set == 0 ? "training" : "validation";
      scores.set(name, kept->history[kept_rounds_ - 1][2 * set + 1], standings_.at(set).rows,
                 baselines_.at(set));
      scores.values[name + "_loss"] = kept->history[kept_rounds_ - 1][2 * set];
    }
    return score_on_others(context_, scores, input_, settings_, tests_.get());
  }

  Json sum_up(const std::shared_ptr<const Ensemble>& kept) {
    std::size_t leaves = 0;
    int depth = 0;
    for (const std::vector<Node>& nodes : kept->trees) {
      leaves += (nodes.size() + 1) / 2;
      depth = std::max(depth, depth_of(nodes));
    }
    if (depth == 0)
      context_.notice(
          "no split is worth making within the limits, so every tree is one leaf; see --min-leaf");
    Json result{{"digest", kept->digest()}};
    result.update(measure(kept));
    result.update({{"trees", kept->trees.size()}, {"leaves", leaves}, {"depth", depth}});
    if (!kept->is_forest())
      result.update({{"rounds", kept->history.size()}, {"kept_rounds", kept_rounds_}});
    return result;
  }

  // The checkpoint goes on holding the rounds that are not kept.
  void finish() {
    read_earlier_trees();
    const std::size_t trees = kept_rounds_ * ensemble_->trees_in_a_round();
    const auto kept =
        trees == ensemble_->trees.size() ? ensemble_ : std::make_shared<Ensemble>(*ensemble_);
    kept->trees.resize(trees);
    for (const std::vector<Node>& nodes : kept->trees)
      mark_blurred_columns(nodes, input_.binning(), kept->schema);
    result_ = earlier_result_.is_null() ? sum_up(kept) : earlier_result_;
    write_model_file(context_, output_, kept->is_forest() ? forest_format : boosted_format, record_,
                     result_, [&](store::Writer& file) { write_ensemble(file, *kept); });
  }

  Context& context_;
  std::string output_;
  Settings settings_;
  Seconds seconds_{{"read", 0},  {"bin", 0},   {"weigh", 0},     {"compress", 0},
                   {"merge", 0}, {"split", 0}, {"broadcast", 0}, {"harvest", 0}};
  Input input_;
  std::unique_ptr<datasets::Table> tests_;
  int at_once_ = 1;
  std::unique_ptr<kernel::Backend> backend_;
  std::unique_ptr<RowStore> store_;  // until the last tree is grown
  std::shared_ptr<Ensemble> ensemble_;
  std::unique_ptr<Grove> grove_;
  std::vector<std::filesystem::path> shards_;  // a checkpoint's, until the rows are loaded
  int scored_trees_ = 0;                       // in those shards
  std::vector<SealedFile> unread_segments_;
  Segments* segments_ = nullptr;
  std::vector<Sum> sums_;
  std::array<Standing, 2> standings_;
  std::array<double, 2> baselines_{};  // of the same rows
  std::size_t sealed_trees_ = 0, kept_rounds_ = 0;
  std::uint64_t spilled_ = 0;
  Json record_, result_;
  Json earlier_result_;  // of a finished checkpoint
};

template <Kind Own>
JobKind kind_of(const char* command, const char* summary, const char* example) {
  return {command,
          summary,
          example,
          [] { return train_options(Own); },
          [](Context& context, const Options& options) -> std::unique_ptr<Job> {
            return std::make_unique<EnsembleJob>(context, options, Own);
          },
          describe_ensemble,
          [](Context& context, const Options& options, bool reads_all) {
            check_input(context, options, Settings(options, Own), reads_all);
          },
          {{"read", "bin", "weigh", "compress", "merge", "split", "broadcast", "harvest", "score"},
           "the rows, by reading the files several times over",
           datasets::repeat_files,
           [](const Json& result) { return Scaling::Work{result.at("rows").at("training")}; }}};
}

}  // namespace

JobKind forest_kind() {
  return kind_of<Kind::forest>(
      "train forest", "Grow a random forest",
      "tessera train forest train.csv --test test.csv --trees 200 -o forest.h5");
}

JobKind boost_kind() {
  return kind_of<Kind::boost>(
      "train boost", "Grow gradient-boosted trees",
      "tessera train boost train.csv --test test.csv --trees 1000 --patience 20 -o boost.h5");
}

}  // namespace tessera::tree
