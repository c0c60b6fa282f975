#include "tsetlin/seeds.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>
#include <set>
#include <thread>

#include "core/digest.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "store/damage.hpp"
#include "tsetlin/run.hpp"

namespace tessera::tsetlin {
namespace {

constexpr double step_seconds = 0.02;  // so that short epochs do not each wait for a ballot
constexpr double units_per_seed = 1000;

// A run from a checkpoint, until its turn comes.
struct Waiting {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
  Json standing;
  kernel::Shape shape;
  std::vector<SavedClass> classes;
};

class SeedsJob final : public Job {
 public:
  SeedsJob(Context& context, const Options& options)
      : context_(context),
        options_(options),
        seeds_(seeds_of(options)),
        first_(load(seeds_.front())) {
    const int ranks = context.cluster().size();
    const int count = static_cast<int>(seeds_.size());
    context.notices(first_.notices);
    if (ranks > count)
      context.notice(fmt::format(
          "each seed trains on one rank, so only {} of the {} ranks have work", count, ranks));
    context.offer_gpu(
        gpu_pays(first_, options, 1, (count + ranks - 1) / ranks, context.device().threads),
        bytes_needed(first_, 1, true, 1));
    own_ = std::make_unique<Context>(alone_, context);
  }

  // Runs that were under way are dealt first, so that few have to wait.
  void start(const Json& /*record*/, Segments& /*segments*/, const Saved* saved) override {
    const Cluster& cluster = context_.cluster();
    std::size_t dealt = 0;
    const auto is_own = [&] {
      return static_cast<int>(dealt++ % cluster.size()) == cluster.rank();
    };
    std::set<std::uint64_t> left(seeds_.begin(), seeds_.end());
    if (saved != nullptr) {
      if (saved->state.at("data") != first_.digest()) throw rows_changed();
      for (const Json& result : saved->state.at("runs")) results_[result.at("seed")] = result;
      for (const auto& done : results_) left.erase(done.first);
      for (const SavedRun& run : SavedRun::all_in(*saved)) {
        left.erase(run.seed());
        if (!is_own()) continue;
        queue_.push_back(run.seed());
        Waiting& waiting = waiting_[run.seed()] = {run.standing(), run.shape(), {}};
        run.visit([](int /*number*/) { return true; },
                  [&](const SavedClass& one) { waiting.classes.push_back(one); });
      }
    }
    for (const std::uint64_t seed : left) {
      if (is_own()) queue_.push_back(seed);
    }
    done_ = static_cast<double>(results_.size());
  }

  [[nodiscard]] Json resolved() const override {
    return resolved_options(first_.machine, options_.has("from"));
  }

  [[nodiscard]] bool in_lockstep() const override { return false; }

  void step() override {
    if (queue_.empty()) return std::this_thread::sleep_for(std::chrono::microseconds(200));
    if (!run_) begin_run(queue_.front());
    for (const Stopwatch taken; !run_->finished() && taken.seconds() < step_seconds;) {
      run_->step();
      run_->agree(run_->ballot());
    }
    if (!run_->finished()) return;
    const Machine& machine = data_.machine;
    fresh_.push_back({{"seed", queue_.front()},
                      {"digest", run_->digest()},
                      {"specificity", machine.search.centre}});
    fresh_.back().update(to_json(machine.history.back(), machine.metric()));
    fresh_.back().update(data_.baselines());
    fresh_.back()["unseen_labels"] = data_.unseen_labels;
    run_.reset();
    queue_.pop_front();
  }

  std::vector<std::uint64_t> ballot() override {
    const double part =
        run_ ? run_->epochs_done() / static_cast<double>(options_.integer("epochs")) : 0;
    return {queue_.size(), static_cast<std::uint64_t>(part * units_per_seed)};
  }

  Next agree(std::span<const std::uint64_t> sums) override {
    done_ = static_cast<double>(seeds_.size() - sums[0]) +
            static_cast<double>(sums[1]) / units_per_seed;
    if (sums[0] > 0) return Next::go_on;
    gather();
    return Next::finish;
  }

  Json save(store::Writer& file) override {
    gather();
    ShardWriter shard(file);
    if (run_) {
      shard.begin_run(queue_.front(), data_.machine.shape(), run_->standing());
      run_->save_classes(shard);
    }
    for (const auto& [seed, waiting] : waiting_) {
      shard.begin_run(seed, waiting.shape, waiting.standing);
      for (const SavedClass& one : waiting.classes) shard.add(one);
    }
    shard.finish();
    return {{"data", first_.digest()}, {"runs", runs()}};
  }

  [[nodiscard]] std::string phase() const override { return "train"; }

  [[nodiscard]] Progress progress() const override {
    return {done_, static_cast<double>(seeds_.size()),
            fmt::format("{:.1f} of {}", done_, counted(seeds_.size(), "seed"))};
  }

  [[nodiscard]] Report report() const override {
    Digest digest;
    std::vector<double> scores;
    std::map<std::string, std::uint64_t> unseen;
    const std::string metric = first_.machine.metric();
    for (const auto& [seed, result] : results_) {
      digest.add(result.at("digest").get<std::string>());
      scores.push_back(result.at(metric));
      for (const auto& [name, rows] : result.at("unseen_labels").items())
        unseen[name] += rows.get<std::uint64_t>();
    }
    Report report{{{"digest", results_.size() == seeds_.size() ? Json(digest.hex()) : Json()}}, {}};
    if (!scores.empty()) report.values.update(summary(metric, scores));
    double baseline = 0;
    for (const auto& [seed, result] : results_)
      baseline += result.value("baseline", first_baseline_) / static_cast<double>(results_.size());
    if (baseline > 0) report.values["baseline"] = baseline;
    report.values.update(first_.left_out);
    const Set set = first_.sets[test].size() > 0      ? test
                    : first_.sets[holdout].size() > 0 ? holdout
                                                      : training;
    Json settings = to_json(first_.machine.settings);
    settings.erase("seed");
    report.values.update({{"scored_on", set_names.at(set)},
                          {"unseen_labels", unseen},
                          {"settings", settings},
                          {"seeds", runs()}});
    describe_seeds(report.values, report);
    return report;
  }

 private:
  Data load(std::uint64_t seed) {
    return load_data({alone_, context_.device().threads}, options_, seed, context_.host_memory());
  }

  void begin_run(std::uint64_t seed) {
    data_ = first_.follows_seed() ? load(seed) : first_;
    data_.machine.settings.seed = seed;
    run_ = std::make_unique<Run>(*own_, data_, options_);
    const auto waiting = waiting_.extract(seed);
    if (waiting.empty()) return run_->begin();
    store::blame("the checkpoint", [&] {
      run_->restore(waiting.mapped().standing);
      for (const SavedClass& one : waiting.mapped().classes) run_->load(one);
      run_->end_loading();
    });
  }

  void gather() {
    for (const std::string& text : context_.cluster().all_gather(fresh_.dump())) {
      for (const Json& result : Json::parse(text)) results_[result.at("seed")] = result;
    }
    fresh_ = Json::array();
  }

  [[nodiscard]] Json runs() const {
    Json list = Json::array();
    for (const auto& done : results_) list.push_back(done.second);
    return list;
  }

  static Json summary(const std::string& metric, const std::vector<double>& scores) {
    const auto count = static_cast<double>(scores.size());
    double mean = 0;
    double squares = 0;
    for (const double score : scores) mean += score;
    mean /= count;
    for (const double score : scores) squares += (score - mean) * (score - mean);
    return {{metric, mean},
            {"spread",
             {{"deviation", count > 1 ? std::sqrt(squares / (count - 1)) : 0.0},
              {"least", std::ranges::min(scores)},
              {"most", std::ranges::max(scores)}}}};
  }

  Context& context_;
  Options options_;
  std::vector<std::uint64_t> seeds_;
  Cluster alone_;
  Data first_;
  double first_baseline_ = first_.baselines().value("baseline", 0.0);
  std::unique_ptr<Context> own_;

  std::map<std::uint64_t, Json> results_;  // that all ranks know of
  Json fresh_ = Json::array();             // this rank's since
  std::deque<std::uint64_t> queue_;
  std::map<std::uint64_t, Waiting> waiting_;
  Data data_;
  std::unique_ptr<Run> run_;  // of the first in the queue
  double done_ = 0;
};

}  // namespace

std::unique_ptr<Job> make_seeds_job(Context& context, const Options& options) {
  return std::make_unique<SeedsJob>(context, options);
}

void describe_seeds(const Json& result, Report& report) {
  const std::string metric = result.contains("rmse") ? "rmse" : "accuracy";
  if (!result.contains(metric)) return report.say("seeds", "none is finished");
  const auto spread = [&](const char* key) {
    return format_score(metric, result.at("spread").at(key));
  };
  report.say(
      metric,
      fmt::format("{} on the {} rows, as the mean of {}{}", format_score(metric, result[metric]),
                  result.at("scored_on").get<std::string>(),
                  counted(result.at("seeds").size(), "seed"), baseline_text(result, "baseline")));
  describe_left_out(result, report);
  report.say("spread", fmt::format("standard deviation {}, from {} to {}", spread("deviation"),
                                   spread("least"), spread("most")));
  for (const auto& [name, rows] : result.at("unseen_labels").items())
    report.say("unseen", fmt::format("{}, in {} over all seeds, counted as errors",
                                     quoted_text(name), counted(rows, "row")));
  if (!result.at("digest").is_null()) report.say("digest", result.at("digest"));
}

}  // namespace tessera::tsetlin
