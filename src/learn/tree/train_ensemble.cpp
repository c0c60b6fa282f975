#include <fmt/core.h>

#include "core/files.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "learn/metrics.hpp"
#include "learn/train_job.hpp"
#include "learn/tree/ensemble_trainer.hpp"
#include "learn/tree/files.hpp"
#include "learn/tree/model.hpp"
#include "learn/tree/result.hpp"
#include "store/damage.hpp"

namespace tessera::tree {
namespace {

constexpr store::Format segment_format{"trees segment", 1};

Loss loss_for(const Settings& settings, const datasets::Target& target) {
  if (settings.kind == Kind::forest) return Loss::none;
  if (target.is_regression()) return settings.given.loss.value_or(Loss::squared);
  if (settings.given.loss == Loss::logistic && target.classes.size() != 2)
    throw InputError(
        fmt::format("--loss logistic is for two classes, and there are {}; use softmax",
                    target.classes.size()));
  return target.classes.size() == 2 && settings.given.loss != Loss::softmax ? Loss::logistic
                                                                            : Loss::softmax;
}

struct State {
  void fields(Archive& a) {
    a("sums", sums);
    if (!sums) return;
    a("history", history)
        .optional("scored_trees", scored_trees)
        .optional("kept_rounds", kept_rounds);
    a.optional("whole_history", whole_history);
    if (kept_rounds > 0) a("baselines", baselines)("standings", set_metrics);
  }

  std::optional<std::vector<Sum>> sums = {};
  std::vector<std::vector<double>> history = {};
  int scored_trees = 0;         // The shards' scores are of so many trees; the rest are replayed.
  std::size_t kept_rounds = 0;  // It is set once growing has ended, like the next two.
  std::array<double, 2> baselines = {};
  std::array<SetMetrics, 2> set_metrics = {};
  std::optional<History> whole_history = {};
};

// A checkpoint keeps the trees in segments, and the rows' scores in its shards. Growing needs only
// the scores, so a resume costs the same at any round, and the earlier trees are read at the end.
class EnsembleLearner : public Learner {
 public:
  using Result = tree::Result;

  static void check(Context& context, const Parameters& given, JobCheck how) {
    check_input(context, given, how);
  }

  EnsembleLearner(Context& context, Parameters& given)
      : context_(context), settings_(given), input_(context, settings_, seconds_) {
    const datasets::Target& target = input_.target();
    const TrainedTrees shape({}, target, loss_for(settings_, target), 0);
    context.offer_gpu(
        input_.gpu_pays_for(settings_.rounds * static_cast<double>(shape.trees_in_a_round())),
        score_bytes(shape, shape.trees_in_a_round()));
    at_once_ = trees_at_once(shape, static_cast<double>(input_.table().rows()), 2);
    is_local_ = LocalForest::suits(context, settings_, input_, shape, at_once_);
    if (!is_local_)
      at_once_ = trees_at_once(shape, own_rows(), context.cluster().size() > 1 ? 8 : 2);
    backend_ = kernel::make_backend(context.device(), input_.binning().places(input_.picks()));
    store_ = std::make_unique<RowStore>(context.device(), *backend_, input_.binning(),
                                        input_.form(), input_.max_own_rows(),
                                        context.memory() / 4 * 3, given.scratch, at_once_);
    given.task = target.task();
    given.row_share = settings_.row_share;
    if (given.loss == Loss::quantile) given.quantile = settings_.quantile;
  }

  // One thread would take a while to free the millions of nodes of a deep forest.
  ~EnsembleLearner() override {
    if (!ensemble_ || !ensemble_->is_forest()) return;
    std::vector<Tree>& trees = ensemble_->trees;
#pragma omp parallel for num_threads(context_.device().threads)
    for (Tree& tree : trees) Tree().swap(tree);
  }

  void start(const Saved* saved, Segments& segments) override {
    segments_ = &segments;
    if (saved == nullptr) return;
    const auto state = saved->state.as<State>();
    if (!state.sums) return;
    store::expect(std::cmp_equal(state.sums->size(), input_.scale().sums.width()));
    begin(*state.sums);
    ensemble_->history = state.whole_history.value_or(history_of(state.history, input_.target()));
    // A segment's tag is its number of trees. Those of Tessera 0.1.0 have none.
    for (SegmentCursor cursor = segments.cursor(); const auto segment = cursor.next();)
      sealed_trees_ +=
          segment->tag > 0
              ? segment->tag
              : store::Reader(cursor.path_of(segment->file), segment_format).shape("sizes").rows;
    unread_trees_ = sealed_trees_;
    store::expect(sealed_trees_ <=
                  std::size_t{1} * settings_.rounds * ensemble_->trees_in_a_round());
    ensemble_->trees.resize(sealed_trees_);
    if (const auto earlier = saved->result.as<Result>(); earlier.digest) {
      result_ = earlier;
      result_.scratch_bytes.reset();
      return end_growing(ensemble_->is_forest() ? rounds() : earlier.kept_rounds);
    }
    set_metrics_ = state.set_metrics;
    baselines_ = state.baselines;
    if (state.kept_rounds > 0) return end_growing(state.kept_rounds);
    scored_trees_ = state.scored_trees;
    store::expect(scored_trees_ >= 0 && std::cmp_less_equal(scored_trees_, sealed_trees_));
    if (std::cmp_less(scored_trees_, sealed_trees_) || validates_on_host(settings_))
      read_earlier_trees();
    shards_ = saved->shards;
  }

  bool end_early() override {
    return ensemble_ && (settings_.rounds = static_cast<int>(rounds())) > 0;
  }
  [[nodiscard]] bool is_restoring() const override { return !shards_.empty(); }
  [[nodiscard]] bool is_trained() const override { return !store_; }
  [[nodiscard]] bool in_lockstep() const override { return !trainer_ || !trainer_->is_counting(); }

  void step() override {
    if (!trainer_) return load();
    count_for_a_while(*trainer_);
  }

  std::vector<std::uint64_t> contribution() override {
    return {
        !trainer_ || trainer_->is_counting() ? 1U : 0U,
        trainer_ && is_local_ && !context_.cluster().is_root() ? trainer_->searched_nodes() : 0};
  }

  void on_reduced(std::span<const std::uint64_t> sums) override {
    searched_elsewhere_ = sums[1];
    if (!trainer_ || sums[0] > 0) return;
    const std::size_t trees = ensemble_->trees.size();
    trainer_->settle();
    if (ensemble_->trees.size() > trees) searched_elsewhere_ = 0;
    if (!trainer_->done()) return count_for_a_while(*trainer_);
    set_metrics_ = trainer_->set_metrics();
    spilled_ = store_->spilled_bytes();
    end_growing(trainer_->rounds_to_keep());
  }

  Document save(store::Writer& shard) override {
    if (!ensemble_) return Document::of(State{});
    if (context_.cluster().is_root()) seal_trees();
    if (trainer_) trainer_->save(shard);
    return Document::of(State{sums_, rows_of(ensemble_->history),
                              trainer_ ? trainer_->scored_trees() : 0, kept_rounds_, baselines_,
                              set_metrics_, whole_if_richer(ensemble_->history)});
  }

  [[nodiscard]] std::string phase() const override {
    return trainer_ ? "grow" : store_ ? "load" : "score";
  }
  [[nodiscard]] Seconds timings() const override { return seconds_; }

  [[nodiscard]] Progress progress() const override {
    Progress progress{input_.loaded_share() + static_cast<double>(ensemble_ ? rounds() : 0),
                      settings_.rounds + 1.0, "reading the rows", 0};
    if (!ensemble_) return progress;
    const auto trees = static_cast<double>(ensemble_->trees.size());
    progress.kept = trees + (store_ ? 0 : 1);
    if (!trainer_) return progress;
    const auto searched = static_cast<double>(trainer_->searched_nodes() + searched_elsewhere_);
    progress.text = counted(ensemble_->trees.size(), "tree");
    progress.kept =
        trees + ((trainer_->scored_trees() + 1) / (trees + 1) + searched / (searched + 1000)) / 2;
    return progress;
  }

  [[nodiscard]] Report report() const override {
    Result result = result_;
    if (!result.digest) result.trees = ensemble_ ? ensemble_->trees.size() : 0;
    result.scratch_bytes = spilled_;
    return report_of(result);
  }

 private:
  [[nodiscard]] double own_rows() const {
    return std::ceil(static_cast<double>(input_.table().rows()) / context_.cluster().size());
  }
  // The --memory that a rank needs to grow so many trees at once.
  [[nodiscard]] double score_bytes(const TrainedTrees& shape, int trees) const {
    return 4 * own_rows() * GradientStore::bytes_for_a_row(shape, trees);
  }

  // Collective. Throws InputError if a rank's rows do not fit.
  int trees_at_once(const TrainedTrees& shape, double rows, int on_cpu) {
    const auto memory = static_cast<double>(context_.memory());
    // A GPU needs many rows to be full, and ranks that share trees gain from fewer messages.
    // The host's threads take a GPU's trees over, within a step.
    const double items = std::min(0x1p23, 0x1p20 * context_.device().threads);
    const double usual = context_.device().gpu ? std::clamp(items / rows, 4.0, 50.0) : on_cpu;
    const int wanted = settings_.given.at_once.value_or(static_cast<int>(usual));
    std::array trees{shape.is_forest() ? std::min({wanted, 1024, settings_.rounds})
                                       : shape.trees_in_a_round()};
    while (shape.is_forest() && trees[0] > 1 && score_bytes(shape, trees[0]) > memory)
      trees[0] /= 2;
    context_.cluster().all_reduce(host_view(trees), Reduction::min);
    if (const double bytes = score_bytes(shape, trees[0]); bytes > memory)
      throw InputError(fmt::format(
          "the scores of a rank's {} need --memory {:.0f}M, and {} is allowed; raise that, or use "
          "more ranks",
          counted(std::llround(own_rows()), "row"), std::ceil(bytes / (1 << 20)),
          format_size(memory)));
    return trees[0];
  }

  // The constant with the least loss.
  [[nodiscard]] double base_of_regression(const std::vector<Sum>& sums) const {
    const Scale& scale = input_.scale();
    const double mean = scale.mean(sums.data());
    if (!scale.floats) return mean;
    if (settings_.given.loss == Loss::quantile) return scale.floats->origin;
    // The rounding of the sums may hide a few labels above 0.
    return kernel::logarithm(std::max(mean, input_.target().most * 0x1p-30));
  }

  // Makes the ensemble, without trees, from the sums of all rows.
  void begin(const std::vector<Sum>& sums) {
    sums_ = sums;
    const datasets::Target& target = input_.target();
    const double all = input_.scale().weight(sums.data());
    require(all != 0, "all training rows have the weight 0");
    if (const double range = target.most - target.least;
        target.is_regression() && (range > 1e150 || (range > 0 && range < 1e-150)))
      throw InputError(
          fmt::format("the labels span {:g}, whose square no double holds; rescale them", range));
    ensemble_ =
        std::make_shared<TrainedTrees>(input_.table().schema(), target, loss_for(settings_, target),
                                       target.is_regression() ? base_of_regression(sums) : 0);
    ensemble_->history.metric = metric_of(target);
    if (ensemble_->loss == Loss::quantile) ensemble_->quantile = settings_.quantile;
    ensemble_->had_missing = input_.had_missing();
    const auto share = [&](int k) { return std::max(static_cast<double>(sums[k]) / all, 1e-12); };
    for (int k = 1; ensemble_->has_softmax() && k < ensemble_->outputs(); ++k)
      ensemble_->bases[k] = ensemble_->rounded(kernel::logarithm(share(k) / share(0)));
  }

  void load() {
    if (!input_.load(*store_)) return;
    if (!ensemble_) begin(input_.sums());
    if (input_.sums() != sums_) throw rows_changed();
    baselines_ = {input_.baseline(false),
                  settings_.kind == Kind::boost && settings_.given.validation.fraction() > 0
                      ? input_.baseline(true)
                      : 0};
    trainer_ =
        std::make_unique<EnsembleTrainer>(context_, settings_, input_, *backend_, *store_, at_once_,
                                          is_local_, *ensemble_, scored_trees_, seconds_);
    if (!shards_.empty())
      store::check_intact(shards_[0].file.parent_path(), [&] { trainer_->load(shards_); });
    shards_.clear();
  }

  [[nodiscard]] std::size_t rounds() const {
    return ensemble_->trees.size() / ensemble_->trees_in_a_round();
  }

  void end_growing(std::size_t kept_rounds) {
    store::expect(kept_rounds > 0 && kept_rounds <= rounds() &&
                  (ensemble_->is_forest() || kept_rounds <= ensemble_->history.size()));
    kept_rounds_ = kept_rounds;
    trainer_.reset();
    store_.reset();
  }

  // The trees take the places that were left empty for them.
  void read_earlier_trees() {
    std::vector<Tree> all = std::exchange(ensemble_->trees, {});
    for (SegmentCursor cursor = segments_->cursor(); ensemble_->trees.size() < unread_trees_;) {
      const Segment segment = cursor.next().value();
      const std::filesystem::path path = cursor.path_of(segment.file);
      const MemoryFile file(path.filename(), cursor.read(segment));
      store::check_intact(path, [&] {
        read_trees(file.path(), store::Reader(file.path(), segment_format), *ensemble_);
        store::expect(ensemble_->trees.size() <= unread_trees_);
      });
    }
    unread_trees_ = 0;
    std::ranges::move(std::exchange(ensemble_->trees, {}), all.begin());
    ensemble_->trees = std::move(all);
  }

  void seal_trees() {
    if (sealed_trees_ == ensemble_->trees.size()) return;
    const MemoryFile file("a segment of trees");
    store::Writer segment(file.path(), segment_format, context_.device().threads);
    write_trees(segment, std::span(ensemble_->trees).subspan(sealed_trees_));
    segment.commit();
    segments_->append(ensemble_->trees.size() - sealed_trees_, read_file(file.path()));
    sealed_trees_ = ensemble_->trees.size();
  }

  void sum_up(const std::shared_ptr<const TrainedTrees>& kept) {
    Scores& scores = result_.scores;
    scores.metric = metric_of(kept->target);
    scores.rows[Set::training] = input_.scale().rows(sums_.data());
    if (!kept->is_forest()) {
      const Epoch& best = kept->history.epochs[kept_rounds_ - 1];
      for (const Set set : {Set::training, Set::validation}) {
        const std::size_t i = set == Set::training ? 0 : 1;
        if (const auto score = best.scores[set]; score && set_metrics_.at(i).rows > 0)
          scores.set(set, *score, set_metrics_.at(i).rows, baselines_.at(i));
      }
      scores.losses[Set::training] = best.loss;
      scores.losses[Set::validation] = best.validation_loss;
      result_.rounds = kept->history.size();
      result_.kept_rounds = kept_rounds_;
    } else if (set_metrics_[0].rows > 0) {
      scores.set(Set::out_of_bag, set_metrics_[0].score, set_metrics_[0].rows, baselines_[0]);
    }
    result_.trees = kept->trees.size();
    result_.complete(context_, input_, kept);
    if (result_.depth == 0)
      context_.notice(
          "no split is worth making within the limits, so every tree is one leaf; see --min-leaf");
  }

  // The learning curve has these sets at a few dozen rounds, and by a sample if they are large.
  void add_curves_of_unseen_rows() {
    constexpr std::size_t max_points = 40, max_rows = 50000;
    std::vector<Epoch>& all = ensemble_->history.epochs;
    for (const auto& [set, loss] :
         {std::pair{Set::holdout, &Epoch::holdout_loss}, {Set::test, &Epoch::test_loss}}) {
      const std::optional<RowSet> rows = input_.data().rows_of(set);
      if (!rows || all.size() > rounds()) continue;
      const double share = set == Set::test ? 1 : settings_.given.holdout.value_or(0);
      const auto count =
          static_cast<std::uint64_t>(share * static_cast<double>(rows->table.rows()));
      StagedRows staged(context_, *ensemble_, *rows, count / max_rows + 1);
      for (std::size_t round = 1; round <= all.size(); ++round) {
        if ((round - 1) % (all.size() / max_points + 1) != 0 && round != all.size() &&
            round != kept_rounds_)
          continue;
        staged.advance(round * ensemble_->trees_in_a_round());
        if (const auto standing = staged.standing()) {
          all[round - 1].*loss = standing->loss;
          all[round - 1].scores[set] = standing->score;
        }
      }
    }
  }

  // The checkpoint goes on holding the rounds that are not kept.
  bool finish(const ModelWriter& writer) override {
    read_earlier_trees();
    if (writer.is_wanted() && !ensemble_->is_forest()) add_curves_of_unseen_rows();
    const std::size_t trees = kept_rounds_ * ensemble_->trees_in_a_round();
    const auto kept =
        trees == ensemble_->trees.size() ? ensemble_ : std::make_shared<TrainedTrees>(*ensemble_);
    kept->trees.resize(trees);
    // Of trees that grew locally, only the root has all, and others need them only to score rows.
    Cluster& cluster = context_.cluster();
    const bool is_alone =
        is_local_ && !input_.data().has_unseen_rows() && !settings_.given.validation.threshold;
    if (is_local_ && !is_alone) share_trees(cluster, *kept);
    if (writer.is_wanted() && cluster.is_root()) {
      input_.binning().mark_blurred_columns(*kept, context_.device().threads);
      if (kept->is_forest()) input_.binning().prepare_rules(*kept);
    }
    if (settings_.given.validation.threshold) choose_decision(context_, input_, kept);
    // A finished checkpoint has brought its result.
    if (!result_.digest && (cluster.is_root() || !is_alone)) sum_up(kept);
    if (is_alone)
      result_ = Document::parse(cluster.broadcast(Document::of(result_).dump())).as<Result>();
    writer.write(kept->format(), Document::of(result_),
                 [&](store::Writer& file) { write_model(file, *kept); });
    return true;
  }

  Context& context_;
  Settings settings_;
  Seconds seconds_{{"read", 0},  {"bin", 0},   {"weigh", 0},     {"compress", 0},
                   {"merge", 0}, {"split", 0}, {"broadcast", 0}, {"harvest", 0}};
  Input input_;
  int at_once_ = 1;
  bool is_local_ = false;  // whether each rank grows trees of its own
  std::unique_ptr<kernel::Backend> backend_;
  std::unique_ptr<RowStore> store_;  // until the last tree is grown
  std::shared_ptr<TrainedTrees> ensemble_;
  std::unique_ptr<EnsembleTrainer> trainer_;
  std::vector<store::Location> shards_;  // a checkpoint's, until the rows are loaded
  int scored_trees_ = 0;                 // in those shards
  std::size_t unread_trees_ = 0;         // They are in segments, and not yet in their places.
  Segments* segments_ = nullptr;
  std::vector<Sum> sums_;
  std::array<SetMetrics, 2> set_metrics_;
  std::array<double, 2> baselines_{};  // of the same rows
  std::size_t sealed_trees_ = 0, kept_rounds_ = 0;
  std::uint64_t spilled_ = 0, searched_elsewhere_ = 0;
  Result result_;
};

template <Kind Own>
struct LearnerOf : EnsembleLearner {
  using EnsembleLearner::EnsembleLearner;
  using Parameters = ParametersOf<Own>;
  static constexpr store::Format format = Own == Kind::forest ? forest_format : boosted_format;
};

template <Kind Own>
LearnerKind kind_of(const CommandHelp& help) {
  LearnerKind own = learner_kind<LearnerOf<Own>>(
      help,
      {{"read", "bin", "weigh", "compress", "merge", "split", "broadcast", "harvest", "score"},
       "the rows, by reading the files several times over"});
  own.load_model = load_model;
  return own;
}

}  // namespace

LearnerKind forest_kind() {
  return kind_of<Kind::forest>(
      {"train forest", "Train a random forest.",
       "tessera train forest train.csv --test test.csv --trees 200 -o forest.h5"});
}

LearnerKind boost_kind() {
  return kind_of<Kind::boost>(
      {"train boost", "Train decision trees by gradient boosting, as XGBoost and LightGBM do.",
       "tessera train boost train.csv --test test.csv --trees 1000 --patience 20 -o boost.h5"});
}

}  // namespace tessera::tree
