// One query, whose boxes all the ranks share.
#include <fmt/core.h>

#include "prove/verify/job.hpp"

namespace tessera::prove::verify {
namespace {

class QueryJob final : public Job {
 public:
  QueryJob(Context& context, const VerifyParameters& given, NetworkCache cache)
      : context_(context),
        given_(given),
        task_(given.query, given.networks, cache),
        search_(context.cluster(), context, task_.take_query()) {}

  void start(const Document& /*record*/, Segments& /*segments*/, const Saved* saved) override {
    context_.notices(task_.notices);
    working_.lap();
    if (saved == nullptr) return search_.start();
    auto state = saved->state.as<State>();
    earlier_seconds_ = state.seconds;
    search_.resume(state.search,
                   SavedSearch::read(saved->shards, "boxes", state.search, context_.cluster()));
  }

  [[nodiscard]] bool in_lockstep() const override { return false; }
  [[nodiscard]] bool is_interruptible() const override { return true; }
  void step() override {
    const InterruptScope scope = also_interrupt([this] { return is_overdue(); });
    search_.step();
  }

  // The root's clock decides.
  std::vector<std::uint64_t> contribution() override {
    Words votes = search_.contribution();
    votes.push_back(context_.cluster().is_root() && is_overdue() ? 1 : 0);
    votes.push_back(wishes_for_gpu(context_, working_));
    return votes;
  }

  Next on_reduced(std::span<const std::uint64_t> sums) override {
    search_.advance(sums);
    const bool has_ended = search_.state().verdict.has_value();
    is_timed_out_ = !has_ended && sums[sums.size() - 2] > 0;
    if (!has_ended && !is_timed_out_) {
      if (sums.back() > 0) context_.offer_gpu();
      return Next::go_on;
    }
    search_.pause();
    ended_at_ = seconds();
    answer_ = task_.answer(search_, is_timed_out_);
    if (!given_.output.empty() && context_.cluster().is_root()) {
      std::vector<std::string> lines = answer_->assignment();
      lines.insert(lines.begin(), is_timed_out_ ? "timeout" : answer_->word());
      store::write_file(given_.output, join(lines, "\n") + "\n");
    }
    return Next::finish;
  }

  Document save(store::Writer& shard) override {
    search_.save().write(shard, "boxes");
    return Document::of(State{search_.state(), ended_at_.value_or(seconds())});
  }

  [[nodiscard]] std::string phase() const override { return "search"; }

  [[nodiscard]] Progress progress() const override {
    const SearchState& state = search_.state();
    return {static_cast<double>(search_.evaluated()), 0,
            fmt::format("depth {}, {} boxes evaluated, {} open", state.leader().depth,
                        format_count(search_.evaluated()), format_count(state.leader().open())),
            static_cast<double>(search_.kept())};
  }

  [[nodiscard]] Report report() const override {
    return report_of(VerifyResult{answer_ ? answer_ : task_.answer(search_, false), {}});
  }

 private:
  struct State {
    void fields(Archive& a) { a("search", search)("seconds", seconds); }
    SearchState search;
    double seconds = 0;
  };

  [[nodiscard]] double seconds() const { return earlier_seconds_ + since_launch_.seconds(); }

  [[nodiscard]] bool is_overdue() const { return given_.timeout && seconds() >= *given_.timeout; }

  Stopwatch since_launch_, working_;
  Context& context_;
  VerifyParameters given_;
  Task task_;
  Search search_;
  double earlier_seconds_ = 0;
  bool is_timed_out_ = false;
  std::optional<double> ended_at_;
  std::optional<Answer> answer_;
};

}  // namespace

std::unique_ptr<Job> make_query_job(Context& context, const VerifyParameters& given) {
  return std::make_unique<QueryJob>(context, given, NetworkCache(given.is_float32));
}

}  // namespace tessera::prove::verify
