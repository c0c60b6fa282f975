#include "learn/art/vigilances.hpp"

#include <fmt/core.h>

#include "core/digest.hpp"
#include "core/text.hpp"
#include "learn/art/network.hpp"
#include "learn/art/result.hpp"
#include "learn/art/state.hpp"
#include "store/damage.hpp"

namespace tessera::art {
namespace {

// Collective.
std::shared_ptr<const MemoryFile> copy_of_pipe(Cluster& cluster, const std::string& path) {
  const std::string bytes =
      cluster.broadcast(cluster.is_root() ? read_file(path == "-" ? "/dev/stdin" : path) : "");
  return std::make_shared<MemoryFile>(path == "-" ? "standard input" : file_name_of(path), bytes);
}

class VigilanceList final : public TrialSource {
 public:
  VigilanceList(Context& context, Parameters given, MakeTrial<Parameters> train)
      : context_(context),
        given_(std::move(given)),
        list_(given_.vigilances.values),
        train_(train) {
    for (std::size_t i = 0; context.cluster().is_root() && i < list_.size(); ++i)
      require_new_output(file_of(i), given_.input_files(), Written::hdf5);
    if (given_.reads_pipe())
      given_.copy_of_pipe = copy_of_pipe(context.cluster(), given_.paths()[0]);
    given_.is_listed = true;
    given_.trial = {std::make_shared<TeamTables>()};
  }

  [[nodiscard]] Plan plan() const override {
    return {.count = list_.size(),
            .unit = "network",
            .starts_from_last = list_.back() > list_.front(),
            .may_end_early = true,
            .gives_notices = true};
  }

  std::unique_ptr<Job> make(std::size_t number, Context& team, Document& /*resolved*/) override {
    auto own = std::make_shared<Parameters>(given_);
    own->vigilances = {{list_[number]}};
    own->output = file_of(number);
    return train_(team, own);
  }
  void forget_team() override { *given_.trial.value().tables = {}; }

  [[nodiscard]] Document summary(std::size_t /*number*/, const Document& result) const override {
    return result;
  }

  // A network is trained again if its file is not there, or if --max-categories has moved past it.
  [[nodiscard]] bool keeps(const TrialOutcome& outcome) const override {
    const auto result = outcome.result.as<Result>();
    if (result.runaway_row > 0) return std::cmp_equal(result.categories, given_.max_categories);
    if (std::cmp_greater(result.categories, given_.max_categories)) return false;
    try {
      return given_.output.empty() ||
             read_network(file_of(outcome.number)).digest() == result.digest;
    } catch (const InputError&) {
      return false;
    }
  }

  void conclude(const TrialOutcomes& outcomes) const override {
    if (outcomes.empty()) throw no_model_yet();
    const std::vector<Result> all = results_in(outcomes);
    if (std::ranges::count(all, 0, &Result::runaway_row) > 0) return;
    const Result lowest = std::ranges::min(all, {}, &Result::vigilance);
    throw runaway_error(lowest.vigilance.value_or(0), lowest.runaway_row, lowest.categories);
  }

  [[nodiscard]] Report report(const TrialOutcomes& outcomes, bool is_over) const override {
    Result all;
    Digest digest;
    all.sweep = results_in(outcomes);
    for (const Result& own : all.sweep) {
      digest.add(Document::of(own.digest).dump());
      all.epochs = std::max(all.epochs, own.epochs);
      all.rows_read = std::max(all.rows_read, own.rows_read);
    }
    if (is_over) all.digest = digest.hex();
    return report_of(all);
  }

  // All networks stood at one place in the rows, and any shard may hold several.
  [[nodiscard]] SavedTrials migrate(const Saved& saved) const override {
    const auto whole = saved.state.as<TrainingState>();
    store::expect(whole.networks.size() == list_.size());
    const Settings settings(given_);
    const Feed feed(context_, settings);
    SavedTrials trials;
    for (std::size_t number = 0; number < list_.size(); ++number) {
      TrainingState state = whole;
      state.networks = {whole.networks[number]};
      SuspendedTrial& trial = trials.suspended.emplace_back(number, Document::of(state));
      trial.shards = {SuspendedTrial::shard_of([&](store::Writer& file) {
        for (const store::Location& place : saved.shards) {
          const store::Reader shard(place, shard_format);
          if (shard.has("templates" + shard_suffix(number)))
            write_learnt(file, read_learnt(shard, feed.encoder(), shard_suffix(number)),
                         feed.encoder(), shard_suffix());
        }
      })};
    }
    return trials;
  }

 private:
  [[nodiscard]] std::string file_of(std::size_t number) const {
    const std::filesystem::path path = given_.output;
    if (path.empty()) return {};
    if (is_memory_file(path))
      throw InputError("with these options the job makes no single file, so there is none to keep");
    return path.parent_path() /
           fmt::format("{}-{}{}", path.stem().string(), list_[number], path.extension().string());
  }

  [[nodiscard]] std::vector<Result> results_in(const TrialOutcomes& outcomes) const {
    std::vector<Result> all;
    for (const auto& [number, outcome] : outcomes) {
      all.push_back(outcome.result.as<Result>());
      if (all.back().digest) all.back().file = file_of(number);
    }
    return all;
  }

  Context& context_;
  Parameters given_;
  std::vector<double> list_;
  MakeTrial<Parameters> train_;
};

}  // namespace

std::unique_ptr<Job> make_vigilances_job(Context& context, const Parameters& given,
                                         MakeTrial<Parameters> train) {
  return std::make_unique<TrialPool>(context,
                                     std::make_shared<VigilanceList>(context, given, train));
}

InputError runaway_error(double vigilance, std::uint64_t row, std::uint64_t categories) {
  return InputError(fmt::format(
      "the categories ran away: at a vigilance of {}, row {} would found one more than the {} of "
      "--max-categories. {}, or raise that limit",
      vigilance, format_count(row), format_count(categories),
      vigilance > 0 ? "Lower --vigilance" : "The classes overlap, so use fewer rows or --epochs"));
}

}  // namespace tessera::art
