#include "learn/tsetlin/seeds.hpp"

#include <fmt/core.h>

#include <deque>
#include <set>
#include <thread>

#include "core/digest.hpp"
#include "core/stopwatch.hpp"
#include "core/text.hpp"
#include "learn/tsetlin/result.hpp"
#include "learn/tsetlin/run.hpp"
#include "store/damage.hpp"

namespace tessera::tsetlin {
namespace {

// A step lasts this long, so that short epochs do not each wait for a non-blocking allreduce.
constexpr double turn_seconds = 0.02;
constexpr double units_per_seed = 1000;

// A run from a checkpoint, until its turn comes.
struct Waiting {
  Document state;
  kernel::Shape shape;
  std::vector<SavedClass> classes;
};

struct State {
  void fields(Archive& a) { a("data", data)("runs", runs); }
  std::string data;
  std::vector<SeedResult> runs;
};

class SeedsLearner final : public Learner {
 public:
  SeedsLearner(Context& context, Parameters& given)
      : context_(context),
        given_(given),
        seeds_(given.seeds.value_or(SeedRange{})),
        own_(std::make_unique<Context>(alone_, context, true)),
        first_(load_data(*own_, given, seeds_.first)) {
    const int ranks = context.cluster().size();
    const int count = static_cast<int>(seeds_.count);
    tell_of_ranks_without_seeds(context, seeds_, ranks);
    context.offer_gpu(
        gpu_pays(first_, given, 1, (count + ranks - 1) / ranks, context.device().threads),
        bytes_needed(first_, 1, true, 1));
    own_ = std::make_unique<Context>(alone_, context, false);
    first_.resolve(given);
  }

  // Runs that were under way are assigned first, so that few have to wait.
  void start(const Saved* saved, Segments& /*segments*/) override {
    const Cluster& cluster = context_.cluster();
    std::size_t assigned = 0;
    const auto is_own = [&] {
      return static_cast<int>(assigned++ % cluster.size()) == cluster.rank();
    };
    std::set<std::uint64_t> left;
    while (left.size() < seeds_.count) left.insert(seeds_.first + left.size());
    if (saved != nullptr) {
      const auto state = saved->state.as<State>();
      if (state.data != first_.digest()) throw rows_changed();
      for (const SeedResult& one : state.runs) results_[one.seed] = one;
      for (const auto& done : results_) left.erase(done.first);
      for (const SavedRun& run : SavedRun::all_in(*saved)) {
        left.erase(run.entry.seed);
        if (!is_own()) continue;
        queue_.push_back(run.entry.seed);
        Waiting& waiting = waiting_[run.entry.seed] = {run.entry.state, run.shape(), {}};
        run.visit([](int /*number*/) { return true; },
                  [&](const SavedClass& one) { waiting.classes.push_back(one); });
      }
    }
    for (const std::uint64_t seed : left) {
      if (is_own()) queue_.push_back(seed);
    }
    done_ = static_cast<double>(results_.size());
  }

  [[nodiscard]] bool is_trained() const override { return is_trained_; }
  [[nodiscard]] bool in_lockstep() const override { return false; }

  void step() override {
    if (queue_.empty()) return std::this_thread::sleep_for(std::chrono::microseconds(200));
    if (!run_) begin_run(queue_.front());
    for (const Stopwatch taken; !run_->finished() && taken.seconds() < turn_seconds;) {
      run_->step();
      run_->on_reduced(run_->contribution());
    }
    if (!run_->finished()) return;
    fresh_.push_back({queue_.front(), run_->digest(), data_.machine.search.centre, data_.scores()});
    run_.reset();
    queue_.pop_front();
  }

  std::vector<std::uint64_t> contribution() override {
    const double part = run_ ? run_->epochs_done() / static_cast<double>(given_.epochs) : 0;
    return {queue_.size(), static_cast<std::uint64_t>(part * units_per_seed)};
  }

  void on_reduced(std::span<const std::uint64_t> sums) override {
    done_ =
        static_cast<double>(seeds_.count - sums[0]) + static_cast<double>(sums[1]) / units_per_seed;
    is_trained_ = sums[0] == 0;
  }

  bool finish(const ModelWriter& /*writer*/) override {
    gather();
    return true;
  }

  Document save(store::Writer& file) override {
    gather();
    ShardWriter shard(file);
    if (run_) {
      shard.begin_run(queue_.front(), data_.machine.shape(), run_->state());
      run_->save_classes(shard);
    }
    for (const auto& [seed, waiting] : waiting_) {
      shard.begin_run(seed, waiting.shape, waiting.state);
      for (const SavedClass& one : waiting.classes) shard.add(one);
    }
    shard.finish();
    return Document::of(State{first_.digest(), runs()});
  }

  [[nodiscard]] std::string phase() const override { return "train"; }

  [[nodiscard]] Progress progress() const override {
    return {done_, static_cast<double>(seeds_.count),
            fmt::format("{:.1f} of {}", done_, counted(seeds_.count, "seed"))};
  }

  [[nodiscard]] Report report() const override {
    Result result;
    Digest digest;
    for (const auto& [seed, one] : results_) {
      digest.add(one.digest);
      for (const auto& [name, rows] : one.scores.unseen_labels)
        result.scores.unseen_labels[name] += rows;
    }
    if (results_.size() == seeds_.count) result.digest = digest.hex();
    result.omissions = first_.omissions;
    result.settings = first_.machine.settings;
    result.seeds = runs();
    result.scored_on = first_.rows(Set::test).size() > 0      ? Set::test
                       : first_.rows(Set::holdout).size() > 0 ? Set::holdout
                                                              : Set::training;
    return report_of(result);
  }

 private:
  void begin_run(std::uint64_t seed) {
    data_ = first_.follows_seed() ? load_data(*own_, given_, seed) : first_;
    data_.machine.settings.seed = seed;
    run_ = std::make_unique<Run>(*own_, data_, given_);
    const auto waiting = waiting_.extract(seed);
    if (waiting.empty()) return run_->begin();
    store::check_intact("the checkpoint", [&] {
      run_->restore(waiting.mapped().state);
      for (const SavedClass& one : waiting.mapped().classes) run_->load(one);
      run_->end_loading();
    });
  }

  void gather() {
    for (const std::string& text :
         context_.cluster().all_gather(Document::of(std::exchange(fresh_, {})).dump())) {
      for (const SeedResult& one : Document::parse(text).as<std::vector<SeedResult>>())
        results_[one.seed] = one;
    }
  }

  [[nodiscard]] std::vector<SeedResult> runs() const {
    std::vector<SeedResult> list;
    list.reserve(results_.size());
    for (const auto& done : results_) list.push_back(done.second);
    return list;
  }

  Context& context_;
  const Parameters& given_;
  SeedRange seeds_;
  Cluster alone_;
  std::unique_ptr<Context> own_;
  Data first_;
  bool is_trained_ = false;
  std::map<std::uint64_t, SeedResult> results_;  // All ranks know of these.
  std::vector<SeedResult> fresh_;                // This rank has finished these since.
  std::deque<std::uint64_t> queue_;
  std::map<std::uint64_t, Waiting> waiting_;
  Data data_;
  std::unique_ptr<Run> run_;  // It trains the first seed in the queue.
  double done_ = 0;
};

}  // namespace

void tell_of_ranks_without_seeds(const Context& context, const SeedRange& seeds,
                                 std::int64_t ranks) {
  if (std::cmp_greater(ranks, seeds.count))
    context.notice(fmt::format("each seed trains on one rank, so only {} of the {} ranks have work",
                               seeds.count, ranks));
}

std::unique_ptr<Learner> make_seeds_learner(Context& context, Parameters& given) {
  return std::make_unique<SeedsLearner>(context, given);
}

}  // namespace tessera::tsetlin
