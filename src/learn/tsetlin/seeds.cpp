#include "learn/tsetlin/seeds.hpp"

#include <fmt/core.h>

#include "core/digest.hpp"
#include "core/text.hpp"
#include "learn/tsetlin/cost.hpp"
#include "learn/tsetlin/result.hpp"
#include "learn/tsetlin/run.hpp"
#include "store/damage.hpp"

namespace tessera::tsetlin {
namespace {

class Seeds final : public TrialSource {
 public:
  // The first seed's rows show any fault of the table, and settle the defaults and the device.
  Seeds(Context& context, Parameters& given, MakeTrial<Parameters> train)
      : range_(given.seeds.value_or(SeedRange{})), train_(train) {
    const int ranks = context.cluster().size(), count = static_cast<int>(range_.count);
    const Data first =
        load_data(context, given, range_.first, [&](const Machine& machine, RowCounts rows) {
          context.offer_gpu(gpu_pays(machine, rows, given.epochs, 1, (count + ranks - 1) / ranks,
                                     context.device().threads),
                            bytes_needed(machine, rows, 1, true, 1));
        });
    tell_of_ranks_without_seeds(context, range_, ranks);
    first.resolve(given);
    given_ = given;
    given_.seeds.reset();
    given_.trial = {std::make_shared<TeamTables>()};
    data_digest_ = first.digest();
    common_.omissions = first.omissions;
    common_.settings = first.machine.settings;
    for (const Set set : {Set::validation, Set::holdout, Set::test})
      common_.scored_on = first.rows(set).size() > 0 ? set : common_.scored_on;
  }

  [[nodiscard]] Plan plan() const override { return {.count = range_.count, .unit = "seed"}; }

  std::unique_ptr<Job> make(std::size_t number, Context& team, Document& /*resolved*/) override {
    auto own = std::make_shared<Parameters>(given_);
    own->seed = range_.first + number;
    return train_(team, own);
  }
  void forget_team() override { *given_.trial.value().tables = {}; }

  [[nodiscard]] Document summary(std::size_t number, const Document& result) const override {
    const auto whole = result.as<Result>();
    return Document::of(SeedResult{range_.first + number, whole.digest.value_or(""),
                                   whole.specificity, whole.scores});
  }

  [[nodiscard]] Report report(const TrialOutcomes& outcomes, bool is_over) const override {
    Result result = common_;
    Digest digest;
    std::vector<SeedResult>& seeds = result.seeds.emplace();
    for (const auto& [number, outcome] : outcomes) {
      seeds.push_back(outcome.result.as<SeedResult>());
      digest.add(seeds.back().digest);
      for (const auto& [name, rows] : seeds.back().scores.unseen_labels)
        result.scores.unseen_labels[name] += rows;
    }
    if (is_over) result.digest = digest.hex();
    return report_of(result);
  }

  // Its state lists the finished seeds, and each shard holds some whole runs.
  [[nodiscard]] SavedTrials migrate(const Saved& saved) const override {
    struct State {
      void fields(Archive& a) { a("data", data)("runs", runs); }
      std::string data;
      std::vector<SeedResult> runs;
    };
    const auto state = saved.state.as<State>();
    if (state.data != data_digest_) throw rows_changed();
    SavedTrials trials;
    for (const SeedResult& one : state.runs)
      trials.outcomes.push_back({one.seed - range_.first, Document::of(one)});
    for (const SavedRun& run : SavedRun::all_in(saved)) {
      SuspendedTrial& trial =
          trials.suspended.emplace_back(run.entry.seed - range_.first, run.entry.state);
      trial.shards = {SuspendedTrial::shard_of([&](store::Writer& file) {
        ShardWriter shard(file);
        shard.begin_run(run.entry.seed, run.shape());
        run.visit([](int /*number*/) { return true; },
                  [&](const SavedClass& one) { shard.add(one); });
        shard.finish();
      })};
    }
    return trials;
  }

 private:
  SeedRange range_;
  MakeTrial<Parameters> train_;
  Parameters given_;
  std::string data_digest_;
  Result common_;
};

}  // namespace

void tell_of_ranks_without_seeds(const Context& context, const SeedRange& seeds,
                                 std::int64_t ranks) {
  if (std::cmp_greater(ranks, seeds.count))
    context.notice(fmt::format("each seed trains on one rank, so only {} of the {} ranks have work",
                               seeds.count, ranks));
}

std::unique_ptr<Job> make_seeds_job(Context& context, Parameters& given,
                                    MakeTrial<Parameters> train) {
  return std::make_unique<TrialPool>(context, std::make_shared<Seeds>(context, given, train));
}

}  // namespace tessera::tsetlin
