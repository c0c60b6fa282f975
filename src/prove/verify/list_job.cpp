// A list of queries. Each rank searches one at a time by itself, and steals more when it has none.
#include <fmt/core.h>

#include <deque>
#include <utility>

#include "formats/instances.hpp"
#include "prove/verify/job.hpp"
#include "store/damage.hpp"

namespace tessera::prove::verify {
namespace {

// A spreadsheet would take a cell that begins with one of these signs for a formula.
std::string csv_cell(std::string text) {
  if (text.find_first_of("=+-@") == 0) text.insert(0, "./");
  return text.find_first_of(",\"\n") == std::string::npos
             ? text
             : '"' + replaced(text, "\"", "\"\"") + '"';
}

class ListJob final : public Job {
 public:
  ListJob(Context& context, const VerifyParameters& given)
      : context_(context),
        cluster_(context.cluster()),
        given_(given),
        instances_(read_instances(given.query)),
        stealing_(cluster_),
        cache_(given.is_float32) {
    if (!given.networks.empty())
      throw InputError(given.query + " names its networks itself, so it takes no --network");
    for (Instance& instance : instances_) {
      instance.timeout = given.timeout.value_or(instance.timeout);
      results_.push_back({instance.network, instance.property, {}, {}, 0});
    }
  }

  void start(const Document& /*record*/, Segments& /*segments*/, const Saved* saved) override {
    State state = saved != nullptr ? saved->state.as<State>() : State{results_, {}};
    store::expect(state.results.size() == results_.size());
    results_ = std::move(state.results);
    std::vector<bool> is_begun(results_.size());
    for (std::size_t turn = 0; turn < state.begun.size(); ++turn) {
      const Begun& begun = state.begun[turn];
      store::expect(begun.number < results_.size() && !has_ended(begun.number) &&
                    !is_begun[begun.number]);
      is_begun[begun.number] = true;
      if (saved != nullptr && std::cmp_equal(turn % cluster_.size(), cluster_.rank()))
        paused_.emplace_back(
            begun, SavedSearch::read(saved->shards, table_of(begun.number), begun.search, alone_));
    }
    // An instance that timed out starts again if it now has longer.
    std::vector<std::uint64_t> waiting;
    for (std::size_t number = 0; number < results_.size(); ++number) {
      std::optional<Answer>& answer = results_[number].answer;
      if (answer && answer->verdict == Verdict::timed_out &&
          results_[number].seconds < instances_[number].timeout)
        answer.reset();
      if (!has_ended(number) && !is_begun[number]) waiting.push_back(number);
    }
    waiting_.assign(
        waiting.begin() + std::ssize(waiting) * cluster_.rank() / cluster_.size(),
        waiting.begin() + std::ssize(waiting) * (cluster_.rank() + 1) / cluster_.size());
    working_.lap();
  }

  [[nodiscard]] bool in_lockstep() const override { return false; }
  [[nodiscard]] bool is_interruptible() const override { return true; }

  void step() override {
    const bool is_idle = !running_ && paused_.empty();
    receive(stealing_.exchange(is_idle && waiting_.empty(), [&] {
      const auto count = std::ssize(waiting_) / 2 + (is_idle ? 0 : std::ssize(waiting_) % 2);
      Words given(waiting_.end() - count, waiting_.end());
      waiting_.erase(waiting_.end() - count, waiting_.end());
      return given;
    }));
    if (!running_) return begin_next();
    Search& search = running_->search;
    const auto is_overdue = [this] {
      return running_->seconds() >= instances_[running_->number].timeout;
    };
    if (!is_overdue()) {
      const InterruptScope scope = also_interrupt(is_overdue);
      search.step();
    }
    search.advance(search.contribution());
    if (!search.state().verdict && !is_overdue()) return;
    const double seconds = running_->seconds();
    search.pause();
    Ended ended{running_->number, results_[running_->number]};
    ended.result.answer = running_->task.answer(search, true);
    ended.result.seconds = seconds;
    news_.push_back(std::move(ended));
    running_.reset();
  }

  std::vector<std::uint64_t> contribution() override {
    return {news_.size(), wishes_for_gpu(context_, working_)};
  }

  Next on_reduced(std::span<const std::uint64_t> sums) override {
    if (sums[0] > 0) share_news();
    if (ended() < results_.size()) {
      if (sums[1] > 0) context_.offer_gpu();
      return Next::go_on;
    }
    stealing_.land();
    if (!given_.output.empty() && cluster_.is_root()) store::write_file(given_.output, table());
    return Next::finish;
  }

  Document save(store::Writer& shard) override {
    receive(stealing_.land());
    share_news();
    std::vector<std::pair<Begun, SavedSearch>> own(paused_.begin(), paused_.end());
    if (running_) {
      SavedSearch rows = running_->search.save();
      own.emplace_back(Begun{running_->number, running_->search.state(), running_->seconds()},
                       std::move(rows));
    }
    std::vector<Begun> begun(own.size());
    std::ranges::transform(own, begun.begin(), [](const auto& one) { return one.first; });
    State state{results_, {}};
    for (const std::string& text : cluster_.all_gather(Document::of(begun).dump()))
      std::ranges::move(Document::parse(text).as<std::vector<Begun>>(),
                        std::back_inserter(state.begun));
    for (const auto& [one, rows] : own) rows.write(shard, table_of(one.number));
    return Document::of(state);
  }

  [[nodiscard]] std::string phase() const override { return "search"; }

  // An instance's time counts too, as it ends at its timeout.
  [[nodiscard]] Progress progress() const override {
    const auto done = static_cast<double>(ended());
    return {done, static_cast<double>(results_.size()),
            fmt::format("{} of {} instances", ended(), results_.size()), done + kept_seconds()};
  }

  [[nodiscard]] Report report() const override {
    Report made = report_of(VerifyResult{std::nullopt, results_});
    if (std::ranges::any_of(results_, [](const InstanceResult& one) { return !one.error.empty(); }))
      made.status = Status::bad_input;
    return made;
  }

 private:
  struct Begun {
    void fields(Archive& a) { a("number", number)("search", search)("seconds", seconds); }
    std::uint64_t number = 0;
    SearchState search;
    double seconds = 0;
  };

  struct State {
    void fields(Archive& a) { a("results", results)("begun", begun); }
    std::vector<InstanceResult> results;
    std::vector<Begun> begun;
  };

  struct Ended {
    void fields(Archive& a) { a("number", number)("result", result); }
    std::uint64_t number = 0;
    InstanceResult result;
  };

  struct Running {
    Running(ListJob& job, std::uint64_t own)
        : number(own),
          task(job.instances_[own].property_file, job.instances_[own].network_files, job.cache_),
          search(job.alone_, job.context_, task.take_query()) {}
    [[nodiscard]] double seconds() const { return earlier_seconds + since_start.seconds(); }

    Stopwatch since_start;
    std::uint64_t number;
    Task task;
    Search search;
    double earlier_seconds = 0;
  };

  static std::string table_of(std::uint64_t number) { return fmt::format("boxes-{}", number); }

  [[nodiscard]] bool has_ended(std::size_t number) const {
    return results_[number].answer || !results_[number].error.empty();
  }
  [[nodiscard]] std::size_t ended() const {
    std::size_t count = 0;
    for (std::size_t number = 0; number < results_.size(); ++number)
      count += has_ended(number) ? 1 : 0;
    return count;
  }
  [[nodiscard]] double kept_seconds() const {
    double total = running_ ? running_->seconds() : 0;
    for (const InstanceResult& one : results_) total += one.answer ? one.seconds : 0;
    for (const auto& [begun, rows] : paused_) total += begun.seconds;
    return total;
  }

  void receive(const Words& numbers) {
    waiting_.insert(waiting_.end(), numbers.begin(), numbers.end());
  }

  // An instance whose files are refused does not end the list.
  void begin_next() {
    if (paused_.empty() && waiting_.empty()) return;
    const bool is_paused = !paused_.empty();
    const std::uint64_t number = is_paused ? paused_.front().first.number : waiting_.front();
    try {
      running_.emplace(*this, number);
    } catch (const InputError& error) {
      news_.push_back({number, results_[number]});
      news_.back().result.error = error.what();
    }
    if (running_ && is_paused) {
      running_->earlier_seconds = paused_.front().first.seconds;
      running_->search.resume(paused_.front().first.search, paused_.front().second);
    } else if (running_) {
      running_->search.start();
    }
    is_paused ? paused_.pop_front() : waiting_.pop_front();
  }

  void share_news() {
    for (const std::string& text :
         cluster_.all_gather(Document::of(std::exchange(news_, {})).dump())) {
      for (Ended& one : Document::parse(text).as<std::vector<Ended>>())
        results_[one.number] = std::move(one.result);
    }
  }

  // Each line has the category, the two files, the time to prepare, the verdict and the time to
  // run.
  [[nodiscard]] std::string table() const {
    const std::string category =
        std::filesystem::absolute(given_.query).lexically_normal().parent_path().filename();
    std::string text;
    for (const InstanceResult& one : results_) {
      const char* word = !one.answer                                 ? "error"
                         : one.answer->verdict == Verdict::timed_out ? "timeout"
                                                                     : one.answer->word();
      text += fmt::format("{},{},{},0,{},{:.6f}\n", csv_cell(category), csv_cell(one.network),
                          csv_cell(one.property), word, one.seconds);
    }
    return text;
  }

  Context& context_;
  Cluster& cluster_;
  Cluster alone_;
  VerifyParameters given_;
  std::vector<Instance> instances_;
  WorkStealing stealing_;
  NetworkCache cache_;
  std::vector<InstanceResult> results_;  // the same on all ranks
  std::vector<Ended> news_;              // what the other ranks have yet to hear
  std::deque<std::uint64_t> waiting_;
  std::deque<std::pair<Begun, SavedSearch>> paused_;
  std::optional<Running> running_;
  Stopwatch working_;
};

}  // namespace

std::unique_ptr<Job> make_list_job(Context& context, const VerifyParameters& given) {
  return std::make_unique<ListJob>(context, given);
}

}  // namespace tessera::prove::verify
