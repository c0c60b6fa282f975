#include "tree/train.hpp"

#include <fmt/core.h>

#include <utility>

#include "core/text.hpp"
#include "datasets/learner_options.hpp"
#include "store/damage.hpp"
#include "tree/files.hpp"
#include "tree/grown.hpp"
#include "tree/prune.hpp"
#include "tree/result.hpp"

namespace tessera::tree {
namespace {

constexpr std::uint64_t most_usual_leaves = 100000;
constexpr int usual_levels = 40;  // any beyond these have few rows left

// Loads the rows, grows, and for a pipe does both again for each batch; then prunes and scores.
// To choose its size, it first does all that with a trial tree.
class TrainJob final : public Job {
 public:
  TrainJob(Context& context, const Options& options)
      : context_(context),
        options_(options),
        settings_(options),
        input_(context, options, settings_, seconds_),
        tests_(open_tests(context, options, input_)) {
    // Without a limit, a tree on very many rows would have more nodes than fit in memory.
    if (!options.has("max-depth") && settings_.max_leaves == 0 && !settings_.streaming &&
        !options.is_changed("min-leaf"))
      settings_.min_leaf = static_cast<std::int64_t>(input_.table().rows() / most_usual_leaves) + 1;
    context.offer_gpu(cpu_seconds() > kernels::gpu_start_seconds);
    begin_loading();
  }

  void start(const Json& record, Segments& /*segments*/, const Saved* saved) override {
    record_ = record;
    if (saved != nullptr && saved->state.contains("trial")) {
      store::expect(settings_.chooses_size);
      take_size(saved->state["trial"]);
    }
    if (saved == nullptr || saved->state.at("sums").is_null()) return;
    saved_sums_ = saved->state["sums"].get<std::vector<Sum>>();
    input_.seek(saved->state.at("pipe"));
    begin_loading();
    sapling_ = std::make_unique<Sapling>(settings_, input_.scale(), input_.sums());
    sapling_->load(store::Reader(saved->shards[0], shard_format), input_.binning());
    own_shard_ = saved->shards[context_.cluster().rank() % saved->shards.size()];
  }

  [[nodiscard]] Json resolved() const override {
    Json chosen{{"min-leaf", settings_.min_leaf}};
    if (!settings_.chooses_size) chosen["max-depth"] = settings_.max_depth;
    if (!settings_.from_pipe)
      chosen["task"] = input_.target().is_regression() ? "regression" : "classification";
    return chosen;
  }

  void end_early() override {
    if (!sapling_) throw no_model_yet();
    ends_early_ = true;
  }

  [[nodiscard]] Stage stage() const override {
    return own_shard_.empty() ? Stage::working : Stage::restoring;
  }

  [[nodiscard]] bool in_lockstep() const override { return !grower_; }

  void step() override {
    if (awaits_batch_) return;
    if (!store_) return is_trial() && !ends_early_ ? end_trial() : finish();
    if (!grower_) return load();
    count_for_a_while(*grower_, context_.cluster());
  }

  // A grower is made within a step, so its first ballot was cast before it.
  std::vector<std::uint64_t> ballot() override {
    if (awaits_batch_) return {input_.batch_has_come() ? 0U : 1U};
    return {!grower_ || grower_->is_counting() ? 1U : 0U};
  }

  Next agree(std::span<const std::uint64_t> sums) override {
    if (!result_.is_null()) return Next::finish;
    if (awaits_batch_ && sums[0] == 0) take_batch();
    if (!grower_ || sums[0] > 0) return Next::go_on;
    if (!grower_->done()) grower_->settle();
    if (!grower_->done()) return Next::go_on;
    grower_.reset();
    store_.reset();
    awaits_batch_ = settings_.from_pipe;
    return Next::go_on;
  }

  Json save(store::Writer& shard) override {
    if (sapling_ && context_.cluster().is_root()) sapling_->save(shard);
    if (grower_) grower_->save_pass(shard);
    Json state{{"sums", sapling_ ? Json(saved_sums_) : Json()}, {"pipe", input_.bookmark()}};
    if (!trial_.is_null()) state["trial"] = trial_;
    return state;
  }

  [[nodiscard]] std::string phase() const override {
    return grower_ ? "grow" : store_ || awaits_batch_ ? "load" : "score";
  }
  [[nodiscard]] Json timings() const override { return seconds_; }

  [[nodiscard]] Progress progress() const override {
    const int depth = sapling_ ? sapling_->nodes().back().depth : 0;
    // Reading the rows costs about as much as twenty levels.
    Progress progress{20 * input_.loaded_share() + std::min<double>(depth, usual_levels),
                      settings_.from_pipe ? 0 : 21.0 + std::min(settings_.max_depth, usual_levels),
                      "reading the rows"};
    if (is_trial() || !trial_.is_null()) {
      progress.done = (is_trial() ? 0 : 1) + progress.done / progress.total;
      progress.total = 2;
    }
    if (grower_)
      progress.text = fmt::format("depth {}, {}", depth, counted(sapling_->nodes().size(), "node"));
    progress.kept = static_cast<double>(sapling_ ? sapling_->searched_nodes() : 0) +
                    (grower_ ? grower_->pass_share() : 0) +
                    (trial_.is_null() ? 0 : trial_.at("nodes").get<double>() + 1);
    return progress;
  }

  [[nodiscard]] Report report() const override {
    Report report{result_.is_null() ? Json{{"digest", nullptr},
                                           {"nodes", sapling_ ? sapling_->nodes().size() : 0}}
                                    : result_,
                  {}};
    report.values["scratch_bytes"] = spilled_;
    describe_result(report.values, report);
    if (settings_.from_pipe && result_.is_null())
      report.say("pipe", "to go on, send the same lines again from the start");
    return report;
  }

 private:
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
    backend_ = kernel::make_backend(context_.device(), input_.binning().features());
    store_ =
        std::make_unique<RowStore>(context_.device(), *backend_, input_.binning(), input_.form(),
                                   input_.table().rows(), context_.memory(), settings_.scratch);
  }

  [[nodiscard]] bool is_trial() const { return settings_.chooses_size && input_.has_tuning_rows(); }

  [[nodiscard]] Tree grown() const {
    return {input_.table().schema(),
            input_.target(),
            nodes_of(*sapling_, input_.binning(), input_.scale(), settings_.streaming),
            input_.had_missing(),
            {}};
  }

  void end_trial() {
    Tree tree = grown();
    const double cost = choose_leaf_cost(tree, context_.cluster(), input_);
    // A pruned tree from all rows is about as deep as the trial's, and need not be grown much
    // further.
    const int depth =
        cost > 0 ? std::min(depth_of(tree.nodes) + 3, settings_.max_depth) : settings_.max_depth;
    const std::size_t nodes = sapling_->nodes().size();
    sapling_.reset();
    take_size({{"leaf_cost", cost}, {"depth", depth}, {"nodes", nodes}});
  }

  void take_size(const Json& trial) {
    trial_ = trial;
    store::expect(trial.at("depth") >= 1 && trial.at("depth") <= settings_.max_depth);
    settings_.max_depth = trial["depth"];
    store_.reset();
    input_.take_tuning_rows();
    begin_loading();
  }

  void take_batch() {
    awaits_batch_ = false;
    const int classes = input_.scale().sums.classes;
    if (!input_.next_batch()) return;
    sapling_->reopen(classes);
    begin_loading();
  }

  void load() {
    if (!input_.load(*store_)) return;
    spilled_ = std::max(spilled_, store_->spilled_bytes());
    const std::vector<Sum>& sums = input_.sums();
    if (!sapling_) {
      if (input_.scale().weight(sums.data()) == 0)
        throw InputError("all training rows have the weight 0");
      saved_sums_ = sums;
      sapling_ = std::make_unique<Sapling>(
          settings_, input_.scale(), settings_.streaming ? std::vector<Sum>(sums.size()) : sums);
    } else if (!settings_.from_pipe) {
      input_.require_sums(saved_sums_);
    }
    if (ends_early_) return store_.reset();
    grower_ = std::make_unique<Grower>(context_, settings_, input_.scale(), input_.binning(),
                                       *backend_, *store_, *sapling_, seconds_);
    if (const std::filesystem::path shard = std::exchange(own_shard_, {}); !shard.empty())
      store::blame(shard, [&] { grower_->load_pass(store::Reader(shard, shard_format)); });
  }

  void finish() {
    Tree tree = grown();
    const bool has_split = tree.nodes.size() > 1;
    if (input_.has_tuning_rows()) prune(tree, context_.cluster(), input_);
    if (!trial_.is_null() && trial_.at("leaf_cost") > 0) prune_at(tree, trial_["leaf_cost"]);
    mark_blurred_columns(tree.nodes, input_.binning(), tree.schema);
    if (tree.nodes.size() == 1)
      context_.notice(
          has_split ? "no split does better on the rows kept out, so the tree is pruned to one leaf"
                    : "no split is worth making within the limits, so the tree is one leaf");
    // Later batches may have brought new categories.
    if (settings_.from_pipe) tests_ = open_tests(context_, options_, input_);
    result_ = score(context_, tree, input_, settings_, tests_.get());
    write_model_file(context_, options_.text_or("output"), model_format, record_, result_,
                     [&](store::Writer& file) { write_tree(file, tree); });
  }

  Context& context_;
  Options options_;
  Settings settings_;
  Seconds seconds_{{"read", 0},  {"bin", 0},   {"compress", 0},
                   {"merge", 0}, {"split", 0}, {"broadcast", 0}};
  Input input_;
  std::unique_ptr<datasets::Table> tests_;
  std::unique_ptr<kernel::Backend> backend_;
  std::unique_ptr<RowStore> store_;  // until the last rows have been grown from
  std::unique_ptr<Sapling> sapling_;
  std::unique_ptr<Grower> grower_;
  std::vector<Sum> saved_sums_;
  std::filesystem::path own_shard_;  // a checkpoint's, until the rows are loaded
  bool awaits_batch_ = false, ends_early_ = false;
  std::uint64_t spilled_ = 0;
  Json record_, result_;
  Json trial_;  // what the trial tree has shown, once it is grown
};

void check(Context& context, const Options& options, bool reads_all) {
  check_input(context, options, Settings(options), reads_all);
}

}  // namespace

JobKind train_kind() {
  return {"train tree",
          "Grow one decision tree, from more rows than fit in memory if need be",
          "tessera train tree train.csv --test test.csv --label income --max-depth 8 --prune -o "
          "tree.h5",
          [] { return train_options(); },
          [](Context& context, const Options& options) -> std::unique_ptr<Job> {
            return std::make_unique<TrainJob>(context, options);
          },
          describe_result,
          check,
          {{"read", "bin", "compress", "merge", "split", "broadcast", "score"},
           "the rows, by reading the files several times over",
           datasets::repeat_files,
           [](const Json& result) { return Scaling::Work{result.at("rows").at("training")}; },
           [](const Options& options) { return Settings(options).streaming; }}};
}

}  // namespace tessera::tree
