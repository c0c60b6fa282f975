// The solver's search, round by round.
#include <climits>
#include "prove/result.hpp"
#include "prove/solver.hpp"
#include "store/damage.hpp"

namespace tessera::prove {

void Solver::begin_search() {
  state_.schedule = {};
  state_.single.reset();
  state_.anytime.forget_regions();
  state_.witness_tried_at = state_.key = 0;
  state_.level = 0;
  state_.phase = State::Phase::deepen;
  base_.clear();
  if (settings_.grid) {
    state_.phase = State::Phase::single;
    state_.single = {settings_.deepest() * kernels::levels_per_bit, settings_.deepest()};
    capture_if_last(kernels::power_of_two<double>(settings_.deepest()), settings_.deepest());
  }
  update_forecast();
  begin_root_pass();
}

// The base paving's last round is judged again, as a fresh run to this goal would judge it.
void Solver::change_goal(GoalChange change) {
  Schedule& schedule = state_.schedule;
  state_.largest.clear();
  if (change == GoalChange::boxes || (change == GoalChange::gap && schedule.rounds.empty()))
    return begin_search();
  if (change != GoalChange::gap)
    return goal_.ending(schedule.rounds) ? begin_output() : begin_round();
  schedule.return_to_base();
  schedule.rounds.pop_back();
  state_.witness_tried_at = 0;
  end_step();
}

// Bounds that prove the set not empty wait for its witness, so a result never has one without the
// other, wherever the job is stopped.
void Solver::publish(Enclosed share) {
  if (share.lo > 0 && lacks_witness() && state_.witness_tried_at == 0) share.lo = 0;
  state_.anytime.tighten(share, state_.seconds);
}

void Solver::update_forecast() {
  forecast_ = state_.single && !settings_.grid ? std::nullopt : scheduler_.forecast();
  // The forecast counts the batch under way, or a grid, in full.
  const Schedule& schedule = state_.schedule;
  searched_at_forecast_ = static_cast<double>(state_.searched);
  if (state_.phase == State::Phase::sweep && forecast_) {
    const Keys batch = keys_of(schedule.sweep.batch);
    forecast_->boxes -=
        scheduler_.batch_boxes() * Keys{batch.first, state_.key}.share() / batch.share();
  }
}

void Solver::end_search_pass(const State::Pass& pass) {
  Schedule& schedule = state_.schedule;
  const Domain& domain = problem_.domain;
  if (pass.end == 0) {
    schedule.base = pass.settled;
    if (state_.stored.is_capturing) state_.stored.end = Keys::all;
    return end_step();
  }
  if (state_.phase == State::Phase::deepen) {
    (schedule.base -= pass.split) += pass.settled;
    if (pass.end == Keys::all) return end_step();
    publish(schedule.base.share_of_set(domain));
    return begin_slice();
  }
  Tally leaves = pass.left, regions = pass.left;
  state_.batch += leaves += pass.settled;
  publish(schedule.closed.share_of_set(domain) +
          state_.anytime.add_slice(pass.end, leaves.share_of_set(domain), regions += pass.split,
                                   domain));
  if (state_.stored.is_capturing) state_.stored.end = pass.end;
  if (pass.end < keys_of(schedule.sweep.batch).end) {
    update_forecast();
    return begin_slice();
  }
  scheduler_.end_batch(std::exchange(state_.batch, Tally()));
  end_step();
}

// A step is a round, or a batch of a sweep. A witness that is not found is sought again once the
// paving has doubled, or can grow no more.
void Solver::end_step() {
  const Tally total = state_.schedule.total();
  const bool is_due = total.total_leaves() >= 2 * state_.witness_tried_at ||
                      total.total(kernels::TallyWord::open) == 0;
  if (lacks_witness() && is_due && total.first_proved_depth(problem_.domain))
    return begin_witness();
  decide();
}

void Solver::decide() {
  Schedule& schedule = state_.schedule;
  const Tally total = schedule.total();
  const Bounds bounds(total.share_of_set(problem_.domain), problem_.domain);
  publish(total.share_of_set(problem_.domain));
  const std::uint64_t leaves = total.total_leaves();
  const bool sweeps = !schedule.batches.empty();
  const Round round{state_.single ? state_.single->level
                    : sweeps      ? scheduler_.mean_level()
                                  : state_.level,
                    settings_.grid ? leaves : 2 * leaves - 1,
                    total.total(kernels::TallyWord::open),
                    bounds.gap,
                    bounds.relative_gap,
                    (state_.witness && total.first_proved_depth(problem_.domain)) ||
                        total.total(kernels::TallyWord::outer) == leaves};
  const bool is_last =
      round.open == 0 || (goal_.is_met(round) && (round.decided || !goal_.seeks_verdict));
  if (sweeps && !is_last && scheduler_.choose_batch()) return go_on_sweeping();
  schedule.rounds.push_back(round);
  if (sweeps) schedule.rounds.back().level = scheduler_.mean_level();
  goal_.ending(schedule.rounds) ? begin_output() : begin_round();
}

void Solver::begin_round() {
  Schedule& schedule = state_.schedule;
  forget_stored();
  if (state_.single) return begin_search();
  state_.key = 0;
  if (schedule.batches.empty()) {
    std::array lowest{base_.lowest_level()};
    context_.cluster().all_reduce(host_view(lowest), Reduction::min);
    store::expect(lowest[0] < INT_MAX);
    if (!scheduler_.is_base_full()) {
      state_.phase = State::Phase::deepen;
      state_.level = scheduler_.level_after(lowest[0]);
      update_forecast();
      return begin_slice();
    }
    // Up to that level, the paving is the same.
    schedule.rounds.back().level = std::max(state_.level, lowest[0]);
    fill_batches();
  }
  Tally regions = schedule.base;
  state_.anytime.begin_sweep(regions -= schedule.closed, problem_.domain);
  state_.batch = Tally();
  scheduler_.begin_sweep();
  if (!scheduler_.choose_batch()) return decide();
  if (const auto forecast = schedule.sweep.is_aimed && schedule.sweep.misses == 0
                                ? scheduler_.forecast()
                                : std::nullopt)
    capture_if_last(forecast->leaves / 3,
                    scheduler_.depth_for(std::max(scheduler_.level_limit(), schedule.sweep.level)));
  go_on_sweeping();
}

void Solver::fill_batches() {
  Schedule& schedule = state_.schedule;
  schedule.base_rounds = schedule.rounds.size();
  schedule.closed = schedule.base;
  std::array<Tally, batch_ends.size()> all;
  std::vector<Tally*> tallies;
  for (Tally& regions : all) {
    regions = base_.regions_in(keys_of(tallies.size()));
    tallies.push_back(&regions);
  }
  Tally::all_reduce(context_.cluster(), settings_.deepest(), tallies);
  for (const Tally& regions : all) {
    schedule.closed -= regions;
    schedule.batches.push_back({schedule.rounds.back().level, regions.total_leaves(), regions});
  }
}

void Solver::go_on_sweeping() {
  Schedule& schedule = state_.schedule;
  const Domain& domain = problem_.domain;
  // The batches that the sweep has passed over keep their leaves.
  for (state_.phase = State::Phase::sweep; batch_at_key() < schedule.sweep.batch;) {
    const std::size_t batch = batch_at_key();
    Tally regions = base_.regions_in(keys_of(batch));
    regions.all_reduce(context_.cluster(), settings_.deepest());
    state_.key = keys_of(batch).end;
    state_.anytime.add_slice(state_.key, schedule.batches[batch].tally.share_of_set(domain),
                             regions, domain);
    state_.stored.is_capturing = false;
  }
  if (!schedule.sweep.is_aimed) state_.stored.is_capturing = false;
  update_forecast();
  // The first forecast may be off by a factor of three, but two batches tell the size quite well.
  if (state_.stored.is_capturing && schedule.sweep.batch >= 2 && forecast_ &&
      !stores_whole(forecast_->leaves / 1.2, 0))
    forget_stored();
  begin_slice();
}

}  // namespace tessera::prove
