#include "prove/solver.hpp"

#include <numeric>
#include "mpi/network.hpp"
#include "store/damage.hpp"

namespace tessera::prove {
namespace {

// A slice is to take this share of the time so far, within these limits. Its end leaves the device
// idle for a few batches, so it is given at least so many.
constexpr double slice_share = 0.01, min_slice_seconds = 0.2, max_slice_seconds = 120;
constexpr double min_slice_batches = 16;
// Several ranks also wait for each other at its end, in about five exchanges. They never go below
// the shortest time above, and on a slow network a slice lasts for many exchanges.
constexpr double min_slice_exchanges = 600;
constexpr double max_slice_bytes = 1e8;

}  // namespace

Solver::Solver(Context& context, const Problem& problem, Settings& settings)
    : context_(context),
      problem_(problem),
      settings_(settings),
      goal_(settings),
      scheduler_(settings, problem.domain, state_.schedule),
      search_(context, problem, settings),
      base_(problem.domain.size(), weighing_of(problem.domain), settings.deepest(),
            context.host_memory() / 2) {}

void Solver::start(Segments& segments) {
  storage_.emplace(context_, problem_.domain.size(), segments);
  state_.goal = goal_;
  state_.quadratic = settings_.quadratic;
  state_.listed = settings_.listed;
  state_.stored.choice = settings_.stored_choice();
  since_start_.lap();
  since_update_.lap();
  begin_search();
}

void Solver::resume(Segments& segments, State state, const Saved& saved) {
  storage_.emplace(context_, problem_.domain.size(), segments);
  state_ = std::move(state);
  const bool is_first_release = !state_.goal;
  const GoalChange change = goal_change(goal_, state_, problem_.domain);
  state_.goal = goal_;
  // A job ends with the enclosure that it began with, whatever `auto` has come to mean.
  if (std::exchange(settings_.quadratic, state_.quadratic) != state_.quadratic) search_.replan();
  if (is_first_release) {
    state_.searched = state_.evaluated;
    if (!state_.schedule.rounds.empty())
      state_.anytime.tighten(state_.schedule.base.share_of_set(problem_.domain), 0);
  }
  const bool stores_otherwise =
      std::exchange(state_.stored.choice, settings_.stored_choice()) != settings_.stored_choice();
  const bool lists_otherwise = std::exchange(state_.listed, settings_.listed) != settings_.listed;
  const bool starts_anew =
      change == GoalChange::boxes ||
      (change == GoalChange::gap && (state_.single || !state_.schedule.batches.empty()));
  const bool ends_anew =
      state_.has_ended() && (change != GoalChange::none || stores_otherwise || lists_otherwise);
  if (starts_anew || ends_anew) state_.pass.reset();
  if (starts_anew || ends_anew || stores_otherwise ||
      (is_first_release && !state_.stored.is_inherited))
    forget_stored();

  const Cluster& cluster = context_.cluster();
  if (state_.pass) search_.begin(pass());
  for (std::size_t place = cluster.rank(); place < saved.shards.size(); place += cluster.size()) {
    const store::Reader shard(saved.shards[place], shard_format);
    if (change != GoalChange::boxes) base_.load(shard);
    if (state_.pass) search_.load(shard);
    if (state_.stored.cell_bits > 0) storage_->load(shard);
  }
  if (state_.pass) {
    search_.check_pending(state_.pass->settled.leaves(), state_.pass->volume());
    settled_leaves_ = state_.pass->settled.total_leaves();
  }
  since_start_.lap();
  since_update_.lap();
  boxes_at_start_ = searched() + walked();
  if (starts_anew || ends_anew || (is_first_release && !state_.pass)) {
    change_goal(is_first_release ? GoalChange::gap : change);
  } else if (state_.is_searching()) {
    store::expect(state_.pass.has_value());
    update_forecast();
  }
}

std::size_t Solver::batch_at_key() const {
  std::size_t batch = 0;
  while (batch + 1 < batch_ends.size() && keys_of(batch).end <= state_.key) ++batch;
  return batch;
}

bool Solver::hands_over_leaves() const {
  return !state_.is_searching() || state_.stored.is_capturing;
}

kernels::Pass Solver::pass() const {
  const Schedule& schedule = state_.schedule;
  kernels::Pass pass{.level = state_.level, .keeps_boxes = hands_over_leaves()};
  if (state_.phase == State::Phase::sweep) pass.level = schedule.sweep.level;
  if (state_.phase == State::Phase::deepen) pass.keeps_boxes = pass.keeps_regions = true;
  if (!state_.is_searching() && state_.pass->end > 0 && state_.walk.enters_regions &&
      !schedule.batches.empty())
    pass.level = schedule.batches[batch_at_key()].level;
  pass.depth = scheduler_.depth_for(pass.level);
  if (const auto& single = state_.single) {
    pass.level = single->level;
    pass.depth = single->depth;
  }
  if (state_.is_searching()) return pass;
  pass.depth = std::min(pass.depth, state_.walk.depth);
  pass.takes_shares = state_.walk.takes_shares;
  return pass;
}

// Only the root's answer counts, as it goes by the clock.
std::uint64_t Solver::slice_end() const {
  const Schedule& schedule = state_.schedule;
  const bool sweeps = state_.phase == State::Phase::sweep;
  const Keys batch = schedule.batches.empty() ? Keys{} : keys_of(batch_at_key());
  // What a slice takes from the base paving must fit in memory, and take one step little time.
  const double room = std::min(static_cast<double>(context_.host_memory()) / 2, max_slice_bytes);
  const double bytes =
      16.0 * static_cast<double>(schedule.base.total_leaves() * (problem_.domain.size() + 2)) /
      context_.cluster().size();
  const double most = std::min(room / bytes, 1.0) * Keys::all + 1;
  if (!state_.is_searching())
    return std::min({state_.key + static_cast<std::uint64_t>(most), batch.end, state_.walk.end});
  const double pace = (searched() + walked() - boxes_at_start_) / since_start_.seconds();
  const int ranks = context_.cluster().size();
  const double shortest =
      ranks == 1 ? 0
                 : std::max(min_slice_exchanges * exchange_seconds_.value_or(0), min_slice_seconds);
  const double fewest = std::max(min_slice_batches * search_.batch_size() * ranks, pace * shortest);
  const double wanted =
      pace * std::clamp(slice_share * state_.seconds, min_slice_seconds, max_slice_seconds);
  const double in_round = 1 + (sweeps ? scheduler_.batch_boxes() / batch.share()
                                      : static_cast<double>(schedule.base.total_leaves()) / 2);
  double share = wanted / in_round;
  // The next sweep can tighten the bounds only as finely as this one is sliced.
  if (sweeps && !schedule.sweep.is_aimed)
    share = std::min(share, std::max(forecast_ ? wanted / forecast_->boxes : 0, 1.0 / 128));
  const auto keys = static_cast<std::uint64_t>(
      std::clamp(std::max(share, fewest / in_round) * Keys::all, 1.0, most));
  const std::uint64_t end = state_.key + keys * 3 / 2 >= batch.end ? batch.end : state_.key + keys;
  return sweeps ? state_.anytime.aligned_end({state_.key, end}, batch.end) : end;
}

void Solver::begin_root_pass() {
  state_.pass.emplace(State::Pass{});
  search_.begin(pass()) = search_.roots();
}

void Solver::begin_slice() {
  Cluster& cluster = context_.cluster();
  if (!exchange_seconds_) exchange_seconds_ = allreduce_seconds(cluster);
  std::array end{cluster.is_root() ? slice_end() : 0};
  cluster.broadcast(host_view(end));
  State::Pass& own = state_.pass.emplace(State::Pass{});
  own.end = end[0];
  const kernels::Pass plan = pass();
  // A walk that is cut off within the base paving has had its deepest leaves from the root's pass.
  const int deepest_shown = !hands_over_leaves() ? -1
                            : state_.is_searching()
                                ? kernels::deepest_box
                                : state_.walk.depth - (state_.walk.passes_root ? 1 : 0);
  const Selection selection{{state_.key, own.end}, plan.level, plan.depth, deepest_shown};
  kernels::Cells& pending = search_.begin(plan);
  BasePaving::Start start = state_.phase == State::Phase::deepen ? base_.take(selection, pending)
                                                                 : base_.start(selection, pending);

  Tally::all_reduce(cluster, settings_.deepest(),
                    std::array{&start.split, &start.left, &start.peeled});
  own = {own.end, start.split, start.left, start.peeled};
  take(start.leaves());
}

void Solver::take(const kernels::Leaves& leaves) {
  using Phase = State::Phase;
  if (state_.phase == Phase::deepen) return base_.add(leaves);
  if (state_.phase == Phase::witness || state_.phase == Phase::list)
    return consider(leaves[static_cast<int>(kernels::BoxStatus::inner)]);
  if (!hands_over_leaves()) return;
  if (state_.phase != Phase::store || state_.pass->end > 0 || state_.single)
    return storage_->append(leaves, state_.stored.cell_bits);
  // The base paving has the shallower ones.
  const std::size_t width = problem_.domain.size();
  std::array<kernels::Cells, kernels::leaf_statuses> deepest;
  for (int status = 0; status < kernels::leaf_statuses; ++status) {
    for (std::size_t at = 0; at < leaves.at(status).size(); at += width) {
      const auto box = leaves.at(status).subspan(at, width);
      if (depth_of(box) == state_.walk.depth)
        deepest.at(status).insert(deepest.at(status).end(), box.begin(), box.end());
    }
  }
  storage_->append({deepest[0], deepest[1], deepest[2], {}}, state_.stored.cell_bits);
}

void Solver::step() {
  if (seeks_point()) return seek_point();
  take(search_.step());
}

Counts Solver::contribution() const { return seeks_point() ? Counts{} : search_.own_leaves(); }

void Solver::advance(std::span<const std::uint64_t> sums) {
  state_.seconds += since_update_.lap();
  if (seeks_point()) {
    // An interrupt may have cut some rank short.
    std::array is_sought{point_ ? 1 : 0};
    context_.cluster().all_reduce(host_view(is_sought), Reduction::min);
    if (is_sought[0] == 0) return;
    state_.witness = std::exchange(point_, std::nullopt).value();
    state_.largest.clear();
    return decide();
  }
  Counts settled = state_.pass.value().settled.leaves();
  settled.resize(std::max(settled.size(), sums.size()));
  for (std::size_t depth = 0; depth < sums.size(); ++depth) settled[depth] += sums[depth];
  settled_leaves_ = std::reduce(settled.begin(), settled.end());
  if (!have_same_volume(settled, state_.pass->volume())) return;
  end_pass();
  if (!state_.pass) search_.land();
}

// The boxes of its trees, without the regions at their roots.
double Solver::pass_boxes() const {
  if (!state_.pass) return 0;
  return std::max(0.0, (static_cast<double>(settled_leaves_) -
                        static_cast<double>(state_.pass->split.total_leaves())) *
                           (settings_.grid ? 1 : 2));
}

double Solver::searched() const {
  return static_cast<double>(state_.searched) + (state_.is_searching() ? pass_boxes() : 0);
}

double Solver::walked() const {
  return static_cast<double>(state_.walked) + (state_.is_searching() ? 0 : pass_boxes());
}

void Solver::end_pass() {
  state_.pass->settled += search_.gather_at_end();
  const State::Pass pass = std::exchange(state_.pass, std::nullopt).value();
  settled_leaves_ = 0;
  const std::uint64_t leaves = pass.settled.total_leaves();
  const std::uint64_t boxes = settings_.grid  ? leaves
                              : pass.end == 0 ? 2 * leaves - 1
                                              : 2 * (leaves - pass.split.total_leaves());
  if (pass.end > 0) state_.key = pass.end;
  if (!state_.is_searching()) {
    state_.walked += boxes;
    // Today's bounds may give another paving than Tessera 0.1.0 found, and the result describes the
    // file.
    if (state_.is_migrated && state_.single && state_.phase == State::Phase::store &&
        state_.stored.is_whole) {
      state_.schedule.base = pass.settled;
      publish(pass.settled.share_of_set(problem_.domain));
    }
    return go_on_walking();
  }
  state_.searched += boxes;
  state_.evaluated += boxes - pass.settled.spared() -
                      (pass.end == 0 && settings_.earlier ? settings_.earlier->spared : 0);
  end_search_pass(pass);
}

void Solver::move() {
  if (state_.pass) state_.pass->settled += search_.gather();
  search_.replan();
}

void Solver::seal_segments() {
  if (state_.stored.cell_bits > 0)
    state_.stored.boxes += storage_->seal(state_.stored.cell_bits, false);
}

void Solver::save(store::Writer& shard) {
  if (state_.phase == State::Phase::witness || state_.phase == State::Phase::list) gather_largest();
  if (auto& pass = state_.pass) {
    pass->settled += search_.gather();
    search_.check_pending(pass->settled.leaves(), pass->volume());
    if (state_.phase == State::Phase::single && !settings_.own_grid)
      publish(pass->settled.share_of_set_so_far(problem_.domain));
    search_.save(shard);
  }
  base_.save(shard);
  storage_->save(shard);
}

}  // namespace tessera::prove
