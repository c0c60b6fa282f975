#include "prove/invert.hpp"

#include <fmt/core.h>

#include <numeric>
#include <utility>

#include "prove/search.hpp"
#include "prove/state.hpp"
#include "prove/storage.hpp"

namespace tessera::prove {
namespace {

using Phase = State::Phase;

// A trial ends with the first round this long, or much longer if the gap shows no trend yet.
constexpr double trial_seconds = 0.5;
constexpr double patient_trial_seconds = 10;
constexpr double warm_up_seconds = 0.1;  // The pace of work counts only after this long.

// A list is made by joining at most this many inner boxes.
constexpr std::size_t max_joined = 4096;

class InvertJob final : public Inversion {
 public:
  InvertJob(Context& context, const SearchParameters& given, Problem problem)
      : context_(context),
        problem_(std::move(problem)),
        settings_(given, problem_),
        goal_(settings_),
        search_(context, problem_, settings_) {}

  void start(const Document& record, Segments& segments, const Saved* saved) override {
    record_ = record;
    storage_.emplace(context_, problem_.domain, settings_, segments);
    if (const auto& earlier = settings_.earlier) earlier->require_same_set(record, problem_);
    context_.notices(problem_.notices);
    const double goal = std::max(settings_.gap, settings_.relative_gap);
    if (goal > 0 && goal < 1e-15)
      context_.notice("the bounds are doubles, so a gap under 1e-15 may never be reached");
    if (goal >= 1)
      context_.notice("a gap is a share, so any bounds meet one of 1 or more; 5% is 0.05");
    if (saved == nullptr) {
      state_.quadratic = settings_.quadratic;
      begin_round();
      return;
    }
    problem_.require_same_reading(saved->revision, "the checkpoint");
    saved->state.read(state_);
    require_same_domain(saved->result);
    // Tessera 0.1.0 kept the witness's box, and not its point.
    if (state_.phase != Phase::witness) take_witness_from_list();
    // A job ends with the enclosure that it began with, whatever `auto` has come to mean.
    if (std::exchange(settings_.quadratic, state_.quadratic) != state_.quadratic)
      search_.plan(problem_);
    settled_leaves_ = state_.settled.total_leaves();
    search_.resume(pass(), state_.settled, saved->shards);
    storage_->begin_pass(state_);
    if (state_.phase == Phase::write) begin_output();
    done_at_start_ = progress().done;
  }

  [[nodiscard]] bool in_lockstep() const override { return false; }

  void step() override {
    if (state_.phase == Phase::write) return storage_->write_some();
    const kernels::Leaves leaves = search_.step();
    if (state_.phase == Phase::witness)
      consider(leaves[static_cast<int>(kernels::BoxStatus::inner)]);
    storage_->append(leaves);
  }

  std::vector<std::uint64_t> contribution() override {
    if (state_.phase == Phase::write) return {storage_->is_writing() ? 1U : 0U};
    Counts votes = search_.own_leaves();
    votes.push_back(context_.may_move() && context_.cluster().is_root() && gpu_pays() ? 1 : 0);
    return votes;
  }

  Next on_reduced(std::span<const std::uint64_t> sums) override {
    if (state_.phase == Phase::write) return sums[0] == 0 ? Next::finish : Next::go_on;
    if (sums.back() > 0) {
      context_.offer_gpu();
      if (context_.device().gpu) search_.move(problem_);
      return Next::go_on;
    }
    const Counts settled = search_.settled(sums);
    settled_leaves_ = std::reduce(settled.begin(), settled.end());
    if (!fills_domain(settled)) return Next::go_on;

    const Tally& tally = search_.gather();
    if (storage_->takes_boxes()) {
      storage_->seal();
      state_.stored_depth = state_.depth;
      state_.stored_boxes = tally.total_leaves();
    }
    if (state_.phase == Phase::search) return end_search(tally);
    state_.walked_again += tally.total_leaves();
    settled_leaves_ = 0;
    if (state_.phase == Phase::witness) gather_largest();
    if (const std::optional<Tally> round = std::exchange(state_.unwitnessed, std::nullopt)) {
      find_witness(*round);
      return end_round(*round);
    }
    take_witness_from_list();
    return begin_output();
  }

  [[nodiscard]] Stage stage() const override {
    return state_.phase == Phase::write ? Stage::publishing : Stage::working;
  }

  [[nodiscard]] bool writes_segments() const override {
    return !settings_.output.empty() && settings_.stores_boxes() && state_.phase != Phase::write;
  }

  void seal_segments() override { storage_->seal(); }

  Document save(store::Writer& shard) override {
    if (state_.phase == Phase::witness) gather_largest();
    state_.settled = search_.save(shard);
    return Document::of(state_);
  }

  [[nodiscard]] std::string phase() const override {
    return state_.phase == Phase::search || state_.phase == Phase::witness ? "search" : "store";
  }

  [[nodiscard]] Progress progress() const override {
    const double per_leaf = settings_.grid ? 1 : 2;
    double before = 0;
    for (const Round& round : state_.rounds) before += static_cast<double>(round.evaluated);
    const std::optional<Tally>& waiting = state_.unwitnessed;
    if (waiting) before += per_leaf * static_cast<double>(waiting->total_leaves());
    const double done = before + per_leaf * static_cast<double>(settled_leaves_);
    const double kept = done + per_leaf * static_cast<double>(state_.walked_again);
    if (state_.phase == Phase::write) return {0, 0, "writing " + settings_.output, kept + 1};
    if (state_.phase != Phase::search) {
      const Counts boxes = (waiting ? *waiting : state_.best).leaves_if_cut_off();
      return {done, before + per_leaf * static_cast<double>(boxes.at(state_.depth)),
              state_.phase == Phase::pave ? "storing the paving" : "finding a point", kept};
    }
    const auto forecast = goal_.forecast(state_.rounds);
    return {done, forecast ? before + forecast->evaluations : 0,
            fmt::format("round {}, gap {:.3g}, {:.3g} boxes", state_.rounds.size() + 1,
                        state_.rounds.empty() ? 1 : state_.rounds.back().gap, done),
            kept};
  }

  [[nodiscard]] Report report() const override {
    const InversionResult own = result();
    return {Document::of(own), own.describe(problem_.is_comparison)};
  }

  [[nodiscard]] std::vector<double> inner_shares_at(
      const std::vector<double>& points) const override {
    const Domain& domain = problem_.domain;
    kernels::Cells codes(points.size());
    for (std::size_t at = 0; at < points.size(); ++at)
      codes[at] = static_cast<std::uint64_t>(
          std::min(domain[at % domain.size()].code_of(points[at]).lo, 0x1p52 - 1));
    const auto boxes = inner_boxes_at(problem_, settings_, codes);
    std::vector<double> shares(boxes.size());
    std::ranges::transform(boxes, shares.begin(), [&](const kernels::Cells& box) {
      return box.empty() ? 0 : share_of(domain, box);
    });
    return shares;
  }

 private:
  [[nodiscard]] kernels::Pass pass() const {
    kernels::Pass pass = goal_.pass_at(state_.level);
    pass.depth = state_.depth;
    pass.keeps_boxes = state_.keeps_boxes || state_.phase == Phase::witness;
    pass.takes_shares = state_.unwitnessed && !state_.unwitnessed->first_inner_depth();
    return pass;
  }

  // The same options have not always given the same domain. A result's digest covers its ends, and
  // on a model's own grid a fixed value is a double too.
  void require_same_domain(const Document& saved) const {
    if (saved.is_null()) return;
    const InversionResult then = saved.as<InversionResult>(), now = result();
    if (then.digest != now.digest || then.domain_volume != now.domain_volume ||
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

  void consider(std::span<const std::uint64_t> boxes) {
    const bool lists = settings_.listed > 0 && !state_.unwitnessed;
    keep_largest(problem_.domain, lists ? std::max(settings_.listed, max_joined) : 1, boxes,
                 state_.largest);
  }

  void gather_largest() {
    for (const std::string& other :
         context_.cluster().all_gather(Document::of(state_.largest).dump()))
      consider(Document::parse(other).as<kernels::Cells>());
  }

  [[nodiscard]] bool lacks_witness() const { return settings_.seeks_verdict && !state_.witness; }

  // A round without an inner box has left the largest box with a proved share.
  void find_witness(const Tally& round) {
    const kernels::Cells box = std::exchange(state_.largest, {});
    if (box.empty()) return;
    const kernels::Cells inner =
        round.first_inner_depth() ? box : inner_box_within(problem_, settings_, box);
    if (!inner.empty()) state_.witness = witness_in(problem_, inner);
    if (!state_.witness) state_.witness = witness_across(problem_, box);
  }

  void take_witness_from_list() {
    if (lacks_witness() && state_.largest.size() >= problem_.domain.size())
      state_.witness =
          witness_in(problem_, std::span(state_.largest).first(problem_.domain.size()));
  }

  // Storing may fill the disk, so a checkpoint comes first.
  Next begin_pass(Phase phase, int depth, bool keeps_boxes) {
    state_.phase = phase;
    state_.depth = depth;
    state_.keeps_boxes = keeps_boxes;
    settled_leaves_ = 0;
    search_.begin(pass());
    storage_->begin_pass(state_);
    pass_time_.lap();
    return keeps_boxes ? Next::checkpoint : Next::go_on;
  }

  // A round that is known to be the last, and is to be kept whole, stores its boxes as it goes.
  Next begin_round() {
    state_.level = goal_.next_level(state_.rounds);
    const int depth = goal_.pass_at(state_.level).depth;
    return begin_pass(
        Phase::search, depth,
        !settings_.seeks_gap() && !settings_.estimate &&
            (!state_.rounds.empty() || settings_.earlier) && depth == settings_.deepest() &&
            settings_.store.kind == StoreChoice::Kind::to_depth && settings_.store.depth >= depth);
  }

  Next end_search(const Tally& tally) {
    round_seconds_ = pass_time_.seconds();
    const std::optional<int> proved = tally.first_proved_depth(problem_.domain);
    if (!lacks_witness() || !proved) return end_round(tally);
    state_.unwitnessed = tally;
    const int depth = tally.first_inner_depth().value_or(*proved);
    return begin_pass(Phase::witness, std::max(depth, settings_.min_depth()), false);
  }

  Next end_round(const Tally& tally) {
    const Bounds bounds(tally, problem_.domain);
    const std::uint64_t leaves = tally.total_leaves();
    state_.rounds.push_back({state_.level, settings_.grid ? leaves : 2 * leaves - 1,
                             tally.total(kernels::TallyWord::open), bounds.gap, bounds.relative_gap,
                             tally.spared() + (settings_.earlier ? settings_.earlier->spared : 0),
                             state_.witness || tally.total(kernels::TallyWord::outer) == leaves});
    state_.best = tally;
    settled_leaves_ = 0;
    if (settings_.estimate && end_trial()) return Next::finish;
    if (!goal_.ending(state_.rounds)) return begin_round();
    if (const std::string missed = result().shortfall(); !missed.empty()) context_.notice(missed);
    const auto depth = state_.best.first_inner_depth();
    if (!depth || settings_.listed == 0) return begin_output();
    return begin_pass(
        Phase::witness,
        std::max({*depth, settings_.min_depth(), PavingStorage::affordable_depth(state_.best)}),
        false);
  }

  bool end_trial() {
    std::array seconds{round_seconds_};
    context_.broadcast(host_view(seconds));
    estimate_ = estimate(settings_, state_.rounds, state_.best, seconds[0]);
    return goal_.ending(state_.rounds) ||
           seconds[0] >= (!estimate_ ? patient_trial_seconds : trial_seconds);
  }

  Next begin_output() {
    if (settings_.stores_boxes() && !state_.stored_depth) {
      return begin_pass(Phase::pave,
                        std::max(storage_->depth_to_store(state_.best), settings_.min_depth()),
                        true);
    }
    state_.phase = Phase::write;
    storage_->begin_pass(state_);
    if (settings_.output.empty()) return Next::finish;
    storage_->begin_file(record_, Document::of(result()), state_.stored_depth.value_or(0));
    return state_.stored_depth ? Next::checkpoint : Next::go_on;
  }

  [[nodiscard]] InversionResult result() const override {
    InversionResult own(problem_, settings_, state_.rounds, state_.best, state_.witness);
    if (settings_.listed > 0)
      own.largest = list_boxes(problem_.domain,
                               state_.phase == Phase::witness ? kernels::Cells{} : state_.largest,
                               settings_.listed);
    if (settings_.estimate) own.estimate.emplace(estimate_);
    if (state_.phase == Phase::write && !settings_.output.empty())
      own.stored = {state_.stored_boxes, state_.level, state_.stored_depth.value_or(0),
                    state_.stored_boxes == state_.best.total_leaves()};
    return own;
  }

  Context& context_;
  Problem problem_;
  Settings settings_;
  Goal goal_;
  Search search_;
  State state_;
  std::uint64_t settled_leaves_ = 0;  // in the pass under way, by the last non-blocking allreduce
  Stopwatch pass_time_, since_start_;
  double round_seconds_ = 0, done_at_start_ = 0;
  Document record_;
  std::optional<Estimate> estimate_;
  std::optional<PavingStorage> storage_;
};

}  // namespace

std::unique_ptr<Inversion> make_inversion(Context& context, const SearchParameters& given,
                                          Problem problem) {
  if (given.estimate) context.offer_gpu();
  if (given.grid && given.contracts == true)
    context.notice("--narrow on does nothing with --strategy grid");
  return std::make_unique<InvertJob>(context, given, std::move(problem));
}

}  // namespace tessera::prove
