#include "tsetlin/train.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "datasets/table.hpp"
#include "tsetlin/run.hpp"
#include "tsetlin/seeds.hpp"

namespace tessera::tsetlin {
namespace {

std::string describe_bits(const Json& result) {
  const std::string bits = counted(result.at("bits"), "bit");
  if (!result.contains("image"))
    return fmt::format("{} as {}", counted(result.at("columns"), "column"), bits);
  const std::array<int, 3> size = result.at("image").at("size");
  const std::array<int, 2> patch = result.at("image").at("patch");
  const bool is_whole = patch[0] == size[0] && patch[1] == size[1];
  return fmt::format(
      "images of {}x{}{} as {}{}", size[0], size[1], size[2] > 1 ? fmt::format("x{}", size[2]) : "",
      is_whole ? "" : fmt::format("patches of {}x{}, each ", patch[0], patch[1]), bits);
}

void describe_machine(const Json& result, Report& report) {
  const Settings settings = settings_from(result.at("settings"));
  const std::string metric = metric_of(result);
  describe_scores(result, metric, report);
  report.say("data", fmt::format("{}; {}", describe_bits(result), task_of(result)));
  report.say(
      "machine",
      fmt::format("{}{}{}, T = {}, s = {:g}, after {}",
                  counted(settings.clauses, settings.weighted ? "weighted clause" : "clause"),
                  metric == "rmse" ? "" : " a class",
                  settings.fuzzy > 0 ? fmt::format(", fuzzy up to {}", settings.fuzzy) : "",
                  settings.threshold, result.at("specificity").get<double>(),
                  counted(result.at("epochs"), "epoch")));
  if (!result.at("digest").is_null()) report.say("digest", result.at("digest"));
}

void describe(const Json& result, Report& report) {
  (result.contains("seeds") ? describe_seeds : describe_machine)(result, report);
}

Data prepare(Context& context, const Options& options) {
  Cluster& cluster = context.cluster();
  Data data =
      load_data(datasets::readers_of(context), options, std::nullopt, context.host_memory());
  context.notices(data.notices);
  const int classes = data.machine.classes();
  if (cluster.size() > classes) {
    context.notice(fmt::format(
        "{} only {} of the {} ranks can train; the others speed up reading and scoring, but not "
        "training. More --threads or a GPU can, and --seeds uses every rank",
        classes == 1 ? "in regression" : "each class trains on one rank, so", classes,
        cluster.size()));
  }
  context.offer_gpu(gpu_pays(data, options, cluster.size(), 1, context.device().threads),
                    bytes_needed(data, cluster.size(), true, 1));
  return data;
}

class TrainJob final : public Job {
 public:
  TrainJob(Context& context, const Options& options)
      : context_(context),
        output_(options.text_or("output")),
        epochs_(options.integer("epochs")),
        goes_on_(options.has("from")),
        data_(prepare(context, options)),
        run_(context, data_, options) {}

  void start(const Json& record, Segments& /*segments*/, const Saved* saved) override {
    record_ = record;
    if (saved == nullptr) return run_.begin();
    run_.restore(saved->state);
    for (const SavedRun& part : SavedRun::all_in(*saved))
      part.visit([&](int number) { return run_.owns(number); },
                 [&](const SavedClass& one) { run_.load(one); });
    run_.end_loading();
  }

  [[nodiscard]] Json resolved() const override { return resolved_options(data_.machine, goes_on_); }
  void end_early() override { run_.end_early(); }

  [[nodiscard]] bool in_lockstep() const override { return run_.is_scoring() || run_.finished(); }

  void step() override {
    if (!run_.finished()) return run_.step();
    digest_ = run_.digest();
    if (!output_.empty()) write_model();
  }

  std::vector<std::uint64_t> ballot() override { return {run_.ballot()}; }

  Next agree(std::span<const std::uint64_t> sums) override {
    run_.agree(sums[0]);
    return digest_.empty() ? Next::go_on : Next::finish;
  }

  Json save(store::Writer& file) override {
    saved_work_ = run_.work_done();
    ShardWriter shard(file);
    shard.begin_run(data_.machine.settings.seed, data_.machine.shape(), nullptr);
    run_.save_classes(shard);
    shard.finish();
    return run_.standing();
  }

  [[nodiscard]] std::string phase() const override {
    return run_.finished() ? "store" : run_.is_scoring() ? "score" : "train";
  }

  [[nodiscard]] Progress progress() const override {
    const Machine& machine = data_.machine;
    Progress progress{run_.epochs_done(), static_cast<double>(epochs_), "in the first epoch",
                      saved_work_};
    if (machine.history.empty()) return progress;
    const EpochScores& last = machine.history.back();
    progress.text =
        fmt::format("after epoch {}, {} {} {}", machine.history.size(),
                    set_names.at(last.main_set()), machine.metric(),
                    format_score(machine.metric(), last.scores.at(last.main_set()).value_or(0)));
    return progress;
  }

  [[nodiscard]] Report report() const override {
    Report report{result(), {}};
    report.values["history"] = to_json(data_.machine.history, data_.machine.metric());
    describe(report.values, report);
    return report;
  }

 private:
  [[nodiscard]] Json result() const {
    const Machine& machine = data_.machine;
    Json values{{"digest", digest_.empty() ? Json() : Json(digest_)}};
    if (!machine.history.empty()) values.update(to_json(machine.history.back(), machine.metric()));
    for (std::size_t set = 0; set < set_count; ++set)
      values["rows"][set_names.at(set)] = data_.sets.at(set).size();
    values.update(data_.baselines());
    values.update(data_.left_out);
    values.update({{"unseen_labels", data_.unseen_labels},
                   {"classes", machine.target.classes_or_null()},
                   {"columns", machine.schema.features.size()},
                   {"bits", machine.shape().features},
                   {"epochs", machine.history.size()},
                   {"specificity", machine.search.centre},
                   {"settings", to_json(machine.settings)}});
    if (machine.image.is_given()) values["image"] = to_json(machine.image);
    return values;
  }

  void write_model() const {
    const Coverage coverage = run_.coverage();
    if (!context_.cluster().is_root()) return run_.write_classes(nullptr);
    write_model_file(context_, output_, data_.machine.format(), record_, result(),
                     [&](store::Writer& file) {
                       write_machine(file, data_.machine);
                       run_.write_classes(&file);
                       write_coverage(file, coverage);
                     });
  }

  Context& context_;
  std::string output_;
  std::int64_t epochs_;
  bool goes_on_;
  Data data_;
  Run run_;
  Json record_;
  std::string digest_;
  double saved_work_ = 0;
};

void check(Context& context, const Options& options, bool reads_all) {
  const std::string from = options.text_or("from");
  (from.empty() ? Settings() : read_machine(store::Reader(from, model_format), from).settings)
      .apply(options);
  if (from.empty()) Image::declared(options);
  const std::vector<std::uint64_t> seeds = seeds_of(options);
  if (!reads_all)
    return datasets::check_first_lines(options.texts("data"), datasets::Reading(options));
  const Data data =
      load_data(datasets::readers_of(context), options,
                seeds.empty() ? std::nullopt : std::optional(seeds[0]), context.host_memory());
  context.notices(data.notices);
}

// Ranks share seeds, or else classes, of which there cannot be made more.
void enlarge(Options& options, int factor) {
  if (const std::vector<std::uint64_t> seeds = seeds_of(options); !seeds.empty()) {
    options.set("seeds", fmt::format("{}:{}", seeds[0], seeds[0] + seeds.size() * factor - 1));
    return;
  }
  if (!options.has("clauses"))
    throw InputError("to make more work of a Tsetlin machine, give its --clauses or --seeds");
  options.set("clauses", std::to_string(options.integer("clauses") * factor));
}

Scaling::Work work_of(const Json& result) {
  if (result.contains("seeds"))
    return {static_cast<double>(result.at("seeds").size()), result.at("seeds").size()};
  return {result.at("settings").at("clauses"),
          std::max<std::size_t>(result.at("classes").size(), 1)};
}

}  // namespace

JobKind train_kind() {
  return {
      "train tsetlin",
      "Train a Tsetlin machine: clauses that vote for a class or a value",
      "tessera train tsetlin train.csv --test test.csv --label income --clauses 2000 -o tm.h5",
      train_options,
      [](Context& context, const Options& options) -> std::unique_ptr<Job> {
        if (options.has("seeds")) return make_seeds_job(context, options);
        return std::make_unique<TrainJob>(context, options);
      },
      describe,
      check,
      {{"setup", "train", "score", "store"}, "the seeds, or else the clauses", enlarge, work_of}};
}

}  // namespace tessera::tsetlin
