#include "prove/invert.hpp"

#include <fmt/core.h>
#include <utility>
#include "prove/solver.hpp"
#include "prove/trees/measure.hpp"
#include "prove/verify/job.hpp"

namespace tessera::prove {
namespace {

using Phase = State::Phase;

// A trial searches for this long, or much longer if the gap shows no trend yet.
constexpr double trial_seconds = 1;
constexpr double patient_trial_seconds = 10;
constexpr double warm_up_seconds = 0.1;  // The pace of work counts only after this long.

// What the root asks of all ranks, at the end of its contribution.
enum class Wish : std::uint8_t { none, gpu, end_trial };

class InvertJob final : public Inversion {
 public:
  InvertJob(Context& context, const SearchParameters& given, Problem problem)
      : context_(context),
        problem_(std::move(problem)),
        settings_(given, problem_),
        solver_(context, problem_, settings_) {
    if (context.cluster().is_root() && !settings_.stored_choice().empty() && problem_.source)
      source_ = problem_.source();
    if (settings_.verifies && !settings_.estimate)
      verification_.emplace(context.cluster(), context, make_query(*problem_.statement),
                            16 * std::min<std::uint64_t>(settings_.patience, UINT64_MAX / 16));
    if (given.grid && given.contracts == true)
      problem_.notices.emplace_back("--narrow on does nothing with --strategy grid");
    const double goal = std::max(settings_.gap, settings_.relative_gap);
    if (goal > 0 && goal < 1e-15 && !has_distribution(problem_.domain))
      problem_.notices.emplace_back(
          "the bounds are doubles, so a gap under 1e-15 may never be reached");
    if (goal >= 1)
      problem_.notices.emplace_back(
          "a gap is a share, so any bounds meet one of 1 or more; 5% is 0.05");
  }

  void start(const Document& record, Segments& segments, const Saved* saved) override {
    record_ = record;
    segments_ = &segments;
    if (const auto& earlier = settings_.earlier) earlier->require_same_set(record, problem_);
    context_.notices(problem_.notices);
    if (saved == nullptr) {
      solver_.start(segments);
      if (verification_) verification_->start();
      if (settings_.estimate) offer_gpu();
    } else {
      problem_.require_same_reading(saved->revision, "the checkpoint");
      auto state = saved->state.as<State>();
      const Document earlier = state.verification;
      problem_.is_refuted =
          !earlier.is_null() && earlier.as<verify::SearchState>().verdict == verify::Verdict::unsat;
      require_same_domain(saved->result, state);
      solver_.resume(segments, std::move(state), *saved);
      if (verification_ && earlier.is_null()) {
        verification_->start();
      } else if (verification_) {
        const auto search = earlier.as<verify::SearchState>();
        verification_->resume(search, verify::SavedSearch::read(saved->shards, "verification",
                                                                search, context_.cluster()));
      }
    }
    had_ended_ = saved != nullptr && solver_.state().has_ended();
    done_at_start_ = solver_.searched();
    since_start_.lap();
  }

  [[nodiscard]] bool in_lockstep() const override { return false; }
  [[nodiscard]] bool is_interruptible() const override { return true; }

  void step() override {
    if (verification_) return verification_->step();
    if (state().phase != Phase::write) solver_.step();
  }

  std::vector<std::uint64_t> contribution() override {
    if (verification_) {
      Counts votes = verification_->contribution();
      votes.push_back(verify::wishes_for_gpu(context_, since_start_));
      return votes;
    }
    if (state().phase == Phase::write) return {};
    Counts votes = solver_.contribution();
    const Wish wish = !context_.cluster().is_root()           ? Wish::none
                      : settings_.estimate && trial_is_over() ? Wish::end_trial
                      : context_.may_move() && gpu_pays()     ? Wish::gpu
                                                              : Wish::none;
    votes.push_back(static_cast<std::uint64_t>(wish));
    return votes;
  }

  Next on_reduced(std::span<const std::uint64_t> sums) override {
    if (verification_) return go_on_verifying(sums);
    if (state().phase == Phase::write) return write();
    const auto wish = static_cast<Wish>(sums.back());
    if (wish == Wish::end_trial) return end_trial();
    if (wish == Wish::gpu && offer_gpu()) return Next::go_on;
    solver_.advance(sums.first(sums.size() - 1));
    follow_pace();
    if (state().has_ended() && !std::exchange(had_ended_, true) && !problem_.amend &&
        !problem_.is_part) {
      if (const std::string missed = result().shortfall(); !missed.empty()) context_.notice(missed);
    }
    if (state().phase != Phase::write)
      return solver_.has_begun_to_store() ? Next::checkpoint : Next::go_on;
    if (settings_.estimate) return end_trial();
    // The file is opened only after a checkpoint, as it may fill the disk.
    return settings_.output.empty()       ? Next::finish
           : state().stored.cell_bits > 0 ? Next::checkpoint
                                          : Next::go_on;
  }

  [[nodiscard]] bool writes_segments() const override {
    return !state().stored.choice.empty() && state().phase != Phase::write;
  }

  void seal_segments() override {
    if (join_) join_->sync();
    solver_.seal_segments();
  }

  Document save(store::Writer& shard) override {
    if (join_) solver_.state().stored.join = join_->state();
    const verify::SavedSearch open = verification_ ? verification_->save() : verify::SavedSearch();
    if (verification_) solver_.state().verification = Document::of(verification_->state());
    solver_.save(shard);
    open.write(shard, "verification");
    return Document::of(state());
  }

  [[nodiscard]] std::string phase() const override {
    return state().phase < Phase::store ? "search" : "store";
  }

  [[nodiscard]] Progress progress() const override {
    const double done = solver_.searched();
    const double total = shown_share_ > 0 ? done / shown_share_ : 0;
    const double verified = verification_ ? static_cast<double>(verification_->kept()) : verified_;
    double kept = done + solver_.walked() + verified;
    if (verification_)
      return {done, 0, fmt::format("seeking a verdict, {:.3g} boxes", verified), kept};
    switch (state().phase) {
      case Phase::witness: return {done, total, "finding a point", kept};
      case Phase::list: return {done, done, "listing the largest boxes", kept};
      case Phase::store:
        return {done, done,
                fmt::format("storing the paving, {:.0f}%", 100 * Keys{0, state().key}.share()),
                kept};
      case Phase::write: {
        const JoinState& joined = join_ ? join_->state() : state().stored.join;
        kept += 1 + static_cast<double>(joined.bytes);
        return {done, done,
                fmt::format("writing {}, {}", settings_.output,
                            format_size(static_cast<double>(joined.bytes))),
                kept};
      }
      default:
        const Enclosed share = state().anytime.bounds();
        return {done, total,
                fmt::format("round {}, gap {:.3g}, {:.3g} boxes",
                            state().schedule.rounds.size() + 1, share.hi - share.lo, done),
                kept};
    }
  }

  [[nodiscard]] Report report() const override {
    const InversionResult own = result();
    return {Document::of(own), own.describe(problem_.is_comparison)};
  }

 private:
  [[nodiscard]] const State& state() const { return solver_.state(); }

  [[nodiscard]] InversionResult result() const override {
    InversionResult own(problem_, settings_, state());
    if (settings_.estimate) own.estimate.emplace(estimate_);
    return own;
  }

  // The same options have not always given the same domain. A result's digest covers its ends, and
  // on a model's own grid a fixed value is a double too.
  void require_same_domain(const Document& saved, const State& state) const {
    if (saved.is_null()) return;
    const auto then = saved.as<InversionResult>();
    const InversionResult now(problem_, settings_, state);
    if (then.digest != now.digest ||
        (!now.probability && then.domain_volume != now.domain_volume) ||
        (settings_.own_grid && Document::of(then.fixed).dump() != Document::of(now.fixed).dump()))
      throw InputError(
          "the checkpoint is of another domain than these options give; start in another folder");
  }

  // No one can tell beforehand how many boxes a goal takes, so a job starts on the CPU. Without a
  // forecast, or past one, the time so far is the guide.
  [[nodiscard]] bool gpu_pays() const {
    const double spent = since_start_.seconds();
    if (spent < warm_up_seconds) return false;
    const Progress now = progress();
    const double left = now.total > 0 && now.done > done_at_start_
                            ? spent * (now.total - now.done) / (now.done - done_at_start_)
                            : 2 * spent;
    return std::max(left, spent / 2) > kernels::gpu_start_seconds;
  }

  // A set that is proved empty leaves the paving nothing to do but call its first box outer.
  Next go_on_verifying(std::span<const std::uint64_t> sums) {
    verification_->advance(sums);
    const verify::SearchState& found = verification_->state();
    if (!found.verdict) {
      if (sums.back() > 0) offer_gpu();
      return Next::go_on;
    }
    solver_.state().verification = Document::of(found);
    verified_ = static_cast<double>(verification_->kept());
    if (found.verdict == verify::Verdict::sat) {
      const std::vector<Enclosed> inputs = verification_->witness()[0];
      std::vector<std::optional<double>> values;
      for (std::size_t i = 0; i < inputs.size(); ++i) {
        if (!problem_.inputs[i].is_fixed()) values.emplace_back(verify::simplest_within(inputs[i]));
      }
      solver_.state().witness = witness_at(problem_, problem_.inputs_with(values));
    }
    if (found.verdict == verify::Verdict::unsat && !std::exchange(problem_.is_refuted, true))
      solver_.move();
    verification_.reset();
    since_start_.lap();
    return Next::go_on;
  }

  // Returns whether that was still to be decided.
  bool offer_gpu() {
    if (!context_.may_move()) return false;
    context_.offer_gpu();
    if (context_.device().gpu) solver_.move();
    return true;
  }

  // The forecast wavers a little with each batch, which the share that is shown does not follow
  // downward. A trial's pace is taken from when the sweeps begin, as they are most of a long job.
  void follow_pace() {
    if (!state().is_searching()) return;
    const auto& forecast = solver_.forecast();
    const double share =
        forecast ? solver_.searched() / (solver_.searched_at_forecast() + forecast->boxes + 1) : 0;
    if (share > shown_share_ || share < shown_share_ - 0.1) shown_share_ = share;
    if (state().phase == Phase::deepen)
      before_sweeps_ = {since_start_.seconds(), solver_.searched()};
  }

  [[nodiscard]] bool trial_is_over() const {
    return since_start_.seconds() >= (solver_.forecast() ? trial_seconds : patient_trial_seconds);
  }

  Next end_trial() {
    const bool has_ended = state().has_ended();
    const Tally so_far = state().schedule.total();
    const double done = solver_.searched(), seconds = since_start_.seconds();
    if (!has_ended && !solver_.forecast()) return Next::finish;
    const double left =
        has_ended
            ? 0
            : std::max(solver_.searched_at_forecast() + solver_.forecast()->boxes - done, 0.0);
    const double leaves =
        has_ended ? static_cast<double>(so_far.total_leaves()) : solver_.forecast()->leaves;
    const bool has_swept =
        seconds - before_sweeps_[0] > warm_up_seconds && done > before_sweeps_[1];
    const double each = has_swept ? (seconds - before_sweeps_[0]) / (done - before_sweeps_[1])
                                  : seconds / (done + 1);
    const double evaluated_share =
        static_cast<double>(state().evaluated + 1) / static_cast<double>(state().searched + 1);
    const double stored = !settings_.stores_boxes() ? 0
                          : settings_.store.kind == StoreChoice::Kind::automatic
                              ? solver_.affordable_boxes(leaves)
                          : settings_.grid ? std::min(leaves, std::exp2(settings_.store.depth))
                                           : boxes_to_depth(settings_.store.depth, so_far, leaves);
    estimate_ = {seconds + left * each, (done + left) * evaluated_share,
                 bytes_for(stored, settings_), bytes_for(leaves, settings_)};
    return Next::finish;
  }

  Next write() {
    if (settings_.output.empty()) return Next::finish;
    const State::Stored& stored = state().stored;
    if (!join_) {
      segments_->gather();
      join_.emplace(context_, settings_.output,
                    PavingHeader{record_, Document::of(result()), problem_.domain, source_,
                                 std::max(stored.cell_bits, 1)},
                    *segments_, stored.join);
    }
    const PavingJoin::Next next = join_->next_wave();
    return next == PavingJoin::Next::done   ? Next::finish
           : next == PavingJoin::Next::save ? Next::checkpoint
                                            : Next::go_on;
  }

  Context& context_;
  Problem problem_;
  Settings settings_;
  Solver solver_;
  std::optional<verify::Search> verification_;  // until it has ended
  double verified_ = 0;                         // the boxes that it took
  std::optional<ProblemSource> source_;
  Document record_;
  Segments* segments_ = nullptr;
  std::optional<PavingJoin> join_;
  bool had_ended_ = false;
  Stopwatch since_start_;
  double done_at_start_ = 0, shown_share_ = 0;
  std::array<double, 2> before_sweeps_{};  // the seconds and the boxes
  std::optional<Estimate> estimate_;
};

}  // namespace

std::unique_ptr<Inversion> make_inversion(Context& context, const SearchParameters& given,
                                          Problem problem) {
  return std::make_unique<InvertJob>(context, given, std::move(problem));
}

std::unique_ptr<Inversion> make_search(Context& context, const SearchParameters& given,
                                       Problem problem) {
  return trees::suits_search(given, problem)
             ? trees::make_measure_job(context, given, std::move(problem))
             : make_inversion(context, given, std::move(problem));
}

void check_search(const SearchParameters& given, const Problem& problem) {
  refuse_verdict_on_tails(given, problem);
  if (!trees::suits_search(given, problem) || problem.unpaved.empty())
    static_cast<void>(Settings(given, problem));
}

std::vector<double> inner_shares_at(const Problem& problem, const SearchParameters& given,
                                    const std::vector<double>& points) {
  const Domain& domain = problem.domain;
  kernels::Cells codes(points.size());
  for (std::size_t at = 0; at < points.size(); ++at)
    codes[at] = static_cast<std::uint64_t>(
        std::min(domain[at % domain.size()].code_of(points[at]).lo, 0x1p52 - 1));
  const auto boxes = inner_boxes_at(problem, Settings(given, problem), codes);
  std::vector<double> shares(boxes.size());
  std::ranges::transform(boxes, shares.begin(), [&](const kernels::Cells& box) {
    return box.empty() ? 0 : share_of(domain, box);
  });
  return shares;
}

}  // namespace tessera::prove
