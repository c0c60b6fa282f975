// `tessera train tree`.
#include <fmt/core.h>

#include <utility>

#include "core/require.hpp"
#include "core/text.hpp"
#include "learn/metrics.hpp"
#include "learn/train_job.hpp"
#include "learn/tree/files.hpp"
#include "learn/tree/grower.hpp"
#include "learn/tree/model.hpp"
#include "learn/tree/prune.hpp"
#include "learn/tree/result.hpp"
#include "store/damage.hpp"

namespace tessera::tree {
namespace {

constexpr std::uint64_t max_usual_leaves = 100000;
constexpr int usual_levels = 40;  // any beyond these have few rows left

// The score on the training rows comes from the leaves' sums, so it is by weight, and no row is
// read again. A monotone constraint may have clamped a leaf, so the sums are the builder's.
double training_score(const TrainedTrees& tree, const TreeBuilder& builder, const Input& input) {
  const Scale& scale = input.scale();
  double all = 0;
  double explained = 0;
  std::vector<int> built(tree.nodes().size());  // each node's number in the builder
  for (std::size_t i = 0; i < built.size(); ++i) {
    const TreeNode& node = tree.nodes()[i];
    const BuildNode& build_node = builder.nodes()[built[i]];
    if (!node.is_leaf()) {
      for (int side = 0; side < 2; ++side) built[node.left + side] = build_node.left + side;
      continue;
    }
    const TreeNode rows = builder.leaf_with(build_node.sums.data(), {});
    all += rows.weight();
    const double offset = rows.value - scale.centre, miss = node.value - rows.value;
    explained += tree.target.is_regression()
                     ? rows.weight() * offset * offset - rows.weight() * miss * miss
                     : rows.weights[static_cast<std::size_t>(node.value)];
  }
  if (!tree.target.is_regression()) return explained / all;
  const double unit = scale.unit * scale.full_weight;
  return std::sqrt(std::max(input.squares() * scale.weight_unit * unit * unit - explained, 0.0) /
                   all);
}

// Loads the rows, grows, and for a pipe does both again for each batch; then prunes and scores.
// To choose its size, it first does all that with a trial tree.
class Trainer final : public Learner {
 public:
  using Parameters = tree::Parameters;
  using Result = tree::Result;
  static constexpr store::Format format = model_format;

  Trainer(Context& context, Parameters& given)
      : context_(context), settings_(given), input_(context, settings_, seconds_) {
    // Without a limit, a tree on very many rows would have more nodes than fit in memory.
    if (!given.max_depth && !given.max_leaves && !settings_.streaming && given.min_leaf == 1)
      settings_.min_leaf = static_cast<std::int64_t>(input_.table().rows() / max_usual_leaves) + 1;
    input_.tell_of_idle_ranks(context.cluster().size());
    context.offer_gpu(cpu_seconds() > kernels::gpu_start_seconds);
    begin_loading();
    given.min_leaf = settings_.min_leaf;
    if (!settings_.chooses_size) given.max_depth = settings_.max_depth;
    if (!is_pipe()) given.task = input_.target().task();
  }

  static void check(Context& context, const Parameters& given, JobCheck how) {
    check_input(context, given, how);
  }

  void start(const Saved* saved, Segments& /*segments*/) override {
    if (saved == nullptr) return;
    const auto state = saved->state.as<State>();
    store::expect(!state.trial || settings_.chooses_size);
    if (state.trial) take_size(*state.trial);
    if (!state.sums) return;
    saved_sums_ = *state.sums;
    input_.data().seek(state.pipe, [this] { return input_.next_batch(); });
    begin_loading();
    builder_ = std::make_unique<TreeBuilder>(settings_, input_.scale(), input_.binning());
    builder_->load(store::Reader(saved->shards[0], shard_format));
    own_shard_ = saved->shards[context_.cluster().rank() % saved->shards.size()];
  }

  bool end_early() override { return ends_early_ = builder_ != nullptr; }
  [[nodiscard]] bool is_restoring() const override { return own_shard_.has_value(); }
  [[nodiscard]] bool in_lockstep() const override { return !grower_ || !grower_->is_counting(); }
  [[nodiscard]] bool is_trained() const override {
    return !store_ && !awaits_batch_ && (!is_trial() || ends_early_);
  }

  void step() override {
    if (awaits_batch_) return;
    if (!store_) return end_trial();
    if (!grower_) return load();
    count_for_a_while(*grower_);
  }

  // A grower is made within a step, so its first allreduce began before it.
  std::vector<std::uint64_t> contribution() override {
    if (awaits_batch_) return {input_.data().batch_has_come() ? 0U : 1U};
    return {!grower_ || grower_->is_counting() ? 1U : 0U};
  }

  void on_reduced(std::span<const std::uint64_t> sums) override {
    if (awaits_batch_ && sums[0] == 0) take_batch();
    if (!grower_ || sums[0] > 0) return;
    if (!grower_->done()) grower_->settle();
    if (!grower_->done()) return count_for_a_while(*grower_);
    grower_.reset();
    store_.reset();
    awaits_batch_ = is_pipe();
  }

  Document save(store::Writer& shard) override {
    if (builder_ && context_.cluster().is_root()) builder_->save(shard);
    if (grower_) grower_->save_pass(shard);
    return Document::of(State{builder_ ? std::optional(saved_sums_) : std::nullopt,
                              input_.data().bookmark(), trial_});
  }

  [[nodiscard]] std::string phase() const override {
    return grower_ ? "grow" : store_ || awaits_batch_ ? "load" : "score";
  }
  [[nodiscard]] Seconds timings() const override { return seconds_; }

  [[nodiscard]] Progress progress() const override {
    const int depth = builder_ ? builder_->nodes().back().depth : 0;
    // Reading the rows costs about as much as twenty levels.
    Progress progress{20 * input_.loaded_share() + std::min<double>(depth, usual_levels),
                      is_pipe() ? 0 : 21.0 + std::min(settings_.max_depth, usual_levels),
                      "reading the rows"};
    if (is_trial() || trial_) {
      progress.done = (is_trial() ? 0 : 1) + progress.done / progress.total;
      progress.total = 2;
    }
    if (grower_)
      progress.text = fmt::format("depth {}, {}", depth, counted(builder_->nodes().size(), "node"));
    progress.kept = static_cast<double>(builder_ ? builder_->searched_nodes() : 0) +
                    (grower_ ? grower_->pass_share() : 0) +
                    (trial_ ? static_cast<double>(trial_->nodes + 1) : 0);
    return progress;
  }

  [[nodiscard]] Report report() const override {
    Result result = result_;
    result.nodes = builder_ ? builder_->nodes().size() : 0;
    result.scratch_bytes = spilled_;
    Report report = report_of(result);
    if (is_pipe() && !result.digest)
      report.lines.say("pipe", "to go on, send the same lines again from the start");
    return report;
  }

 private:
  // What the trial tree has shown.
  struct Trial {
    void fields(Archive& a) { a("leaf_cost", leaf_cost)("depth", depth)("nodes", nodes); }
    double leaf_cost = 0;
    int depth = 0;
    std::size_t nodes = 0;
  };
  struct State {
    void fields(Archive& a) { a("sums", sums)("pipe", pipe).optional("trial", trial); }
    std::optional<std::vector<Sum>> sums;
    std::optional<datasets::Pipe::Bookmark> pipe;
    std::optional<Trial> trial;
  };

  [[nodiscard]] bool is_pipe() const { return input_.data().is_pipe(); }

  // A core counts a cell in about a nanosecond, sketches it in a hundred, and searches a sum in
  // three.
  [[nodiscard]] double cpu_seconds() const {
    const double cells =
        static_cast<double>(input_.table().cells()) * std::min(settings_.max_depth, 20);
    const double nodes = std::min(std::ldexp(1.0, std::min(settings_.max_depth, 12)),
                                  static_cast<double>(input_.table().rows()) / 8);
    const double sums =
        nodes * static_cast<double>(input_.binning().bins()) * input_.scale().sums.width();
    return (cells * (settings_.streaming ? 1e-7 : 1e-9) + 3e-9 * sums) / context_.cluster().size() /
           context_.device().threads;
  }

  void begin_loading() {
    store_.reset();
    backend_ = kernel::make_backend(context_.device(), input_.binning().places(0));
    store_ = std::make_unique<RowStore>(context_.device(), *backend_, input_.binning(),
                                        input_.form(), input_.max_own_rows(), context_.memory(),
                                        settings_.given.scratch);
  }

  [[nodiscard]] bool is_trial() const { return settings_.chooses_size && input_.has_tuning_rows(); }

  [[nodiscard]] TrainedTrees grown() const {
    const auto [nodes, split] = builder_->grown();
    return TrainedTrees::single(input_.table().schema(), input_.target(), cut_back(nodes, split),
                                input_.had_missing());
  }

  void end_trial() {
    TrainedTrees tree = grown();
    const double cost = choose_leaf_cost(tree, context_.cluster(), input_);
    // A pruned tree from all rows is about as deep as the trial's, and need not be grown much
    // further.
    const int depth =
        cost > 0 ? std::min(depth_of(tree.nodes()) + 3, settings_.max_depth) : settings_.max_depth;
    const std::size_t nodes = builder_->nodes().size();
    builder_.reset();
    take_size({cost, depth, nodes});
  }

  void take_size(const Trial& trial) {
    trial_ = trial;
    store::expect(trial.depth >= 1 && trial.depth <= settings_.max_depth);
    settings_.max_depth = trial.depth;
    store_.reset();
    input_.take_tuning_rows();
    begin_loading();
  }

  void take_batch() {
    awaits_batch_ = false;
    const int classes = input_.scale().sums.classes;
    if (!input_.next_batch()) return;
    builder_->reopen(classes);
    begin_loading();
  }

  void load() {
    if (!input_.load(*store_)) return;
    spilled_ = std::max(spilled_, store_->spilled_bytes());
    const std::vector<Sum>& sums = input_.sums();
    if (!builder_) {
      const bool has_weight = input_.scale().weight(sums.data()) != 0;
      // The few rows that have a weight may all be among those that were to judge the trial.
      if (!has_weight && is_trial()) return take_size({.depth = settings_.max_depth});
      require(has_weight, "all training rows have the weight 0");
      saved_sums_ = sums;
      builder_ = std::make_unique<TreeBuilder>(settings_, input_.scale(), input_.binning());
      builder_->begin_trees(0, settings_.streaming ? std::vector<Sum>(sums.size()) : sums);
    } else if (!is_pipe() && sums != saved_sums_) {
      throw rows_changed();
    }
    if (ends_early_) return store_.reset();
    grower_ = std::make_unique<Grower>(context_, *builder_, *backend_, *store_,
                                       std::bind_front(&RowStore::fetch, store_.get()), seconds_,
                                       input_.blocks());
    if (const auto shard = std::exchange(own_shard_, {}))
      store::check_intact(shard->file,
                          [&] { grower_->load_pass(store::Reader(*shard, shard_format)); });
  }

  bool finish(const ModelWriter& writer) override {
    TrainedTrees tree = grown();
    const bool has_split = tree.nodes().size() > 1;
    if (input_.has_tuning_rows() || settings_.given.prunes) prune(tree, context_.cluster(), input_);
    if (trial_ && trial_->leaf_cost > 0) prune_at(tree, trial_->leaf_cost);
    input_.binning().mark_blurred_columns(tree, 1);
    input_.binning().prepare_rules(tree);
    if (tree.nodes().size() == 1)
      context_.notice(
          has_split ? "no split does better on the rows kept out, so the tree is pruned to one leaf"
                    : "no split is worth making within the limits, so the tree is one leaf");
    // Later batches may have brought new categories.
    if (is_pipe()) input_.data().open_other_tables(tree.schema, tree.target);
    result_.scores.metric = metric_of(tree.target);
    const std::uint64_t rows = tree.nodes()[0].rows;
    result_.scores.rows[Set::training] = rows;
    // A pipe's earlier rows are not in the leaves that later ones made.
    if (!input_.has_several_batches())
      result_.scores.set(Set::training, training_score(tree, *builder_, input_), rows,
                         input_.baseline(false));
    const auto model = std::make_shared<TrainedTrees>(std::move(tree));
    choose_decision(context_, input_, model);
    result_.complete(context_, input_, model);
    writer.write(format, Document::of(result_),
                 [&](store::Writer& file) { write_model(file, *model); });
    return true;
  }

  Context& context_;
  Settings settings_;
  Seconds seconds_{{"read", 0},  {"bin", 0},   {"compress", 0},
                   {"merge", 0}, {"split", 0}, {"broadcast", 0}};
  Input input_;
  std::unique_ptr<kernel::Backend> backend_;
  std::unique_ptr<RowStore> store_;  // until the last rows have been grown from
  std::unique_ptr<TreeBuilder> builder_;
  std::unique_ptr<Grower> grower_;
  std::vector<Sum> saved_sums_;
  std::optional<store::Location> own_shard_;  // a checkpoint's, until the rows are loaded
  bool awaits_batch_ = false, ends_early_ = false;
  std::uint64_t spilled_ = 0;
  std::optional<Trial> trial_;
  Result result_;
};

}  // namespace

LearnerKind tree_kind() {
  LearnerKind own = learner_kind<Trainer>(
      {"train tree", "Train one decision tree, out of core if the rows do not fit in memory.",
       "tessera train tree train.csv --test test.csv --label income --max-depth 8 --prune -o "
       "tree.h5"},
      {{"read", "bin", "compress", "merge", "split", "broadcast", "score"},
       "the rows, by reading the files several times over"});
  own.load_model = load_model;
  return own;
}

}  // namespace tessera::tree
