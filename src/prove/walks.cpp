// The solver's walks over a paving that is known: for a witness, for --list, and to store it.
#include "prove/listing.hpp"
#include "prove/solver.hpp"

namespace tessera::prove {
namespace {

// A list is made by joining at most this many inner boxes.
constexpr std::size_t max_joined = 4096;

// A walk may always have so many leaves that their operations take a core about a second.
constexpr double operations_to_spare = 4e9;
constexpr double search_to_walk = 16;

}  // namespace

double Solver::affordable_boxes(double leaves) const {
  constexpr auto most = static_cast<double>(default_stored_boxes);
  if (leaves <= most) return leaves;
  return std::min(
      most, std::max(leaves / search_to_walk, operations_to_spare / (search_.operations() + 1)));
}

// It is cut off at the greatest depth that gives no more leaves than are affordable. If that is
// little more than the base paving, it is the base paving, which costs nothing.
State::Walk Solver::affordable_walk() const {
  const Schedule& schedule = state_.schedule;
  const Tally total = schedule.total();
  const auto most =
      static_cast<std::uint64_t>(affordable_boxes(static_cast<double>(total.total_leaves())));
  if (!state_.single && most < std::min(total.total_leaves(), 2 * schedule.base.total_leaves()))
    return {.depth = schedule.base.depth(), .end = Keys::all, .enters_regions = false};
  const Counts boxes = total.leaves_if_cut_off();
  const auto depth = static_cast<int>(std::ranges::upper_bound(boxes, most) - boxes.begin()) - 1;
  return {.depth = std::max(depth, settings_.min_depth()), .end = Keys::all};
}

void Solver::begin_walk(State::Phase phase, std::uint64_t key, State::Walk walk) {
  if (state_.single) {
    walk.passes_root = key < Keys::all;
    walk.end = 0;
  }
  state_.phase = phase;
  state_.key = key;
  state_.walk = walk;
  walk.passes_root ? begin_root_pass() : go_on_walking();
}

void Solver::go_on_walking() {
  if (state_.key < state_.walk.end) return begin_slice();
  if (state_.phase == State::Phase::store) {
    state_.stored.boxes += storage_->seal(state_.stored.cell_bits, true);
    state_.phase = State::Phase::write;
    return;
  }
  gather_largest();
  if (state_.phase == State::Phase::list) return begin_storing();
  // The sweep goes on from the end of its last batch.
  const Schedule& schedule = state_.schedule;
  state_.key = schedule.sweep.batch > 0 ? keys_of(schedule.sweep.batch - 1).end : 0;
}

// It walks only the first part of the paving that proves a share of the set, and only as deep as
// its largest inner box, or else its largest box with such a share.
void Solver::begin_witness() {
  const Schedule& schedule = state_.schedule;
  const Domain& domain = problem_.domain;
  const bool is_first_attempt = state_.witness_tried_at == 0;
  state_.witness_tried_at = schedule.total().total_leaves();
  const Tally* part = &schedule.base;
  Keys keys{0, 0};
  for (std::size_t batch = 0; batch < schedule.batches.size(); ++batch) {
    if (part->first_proved_depth(domain) && (is_first_attempt || keys.end > 0)) break;
    if (!schedule.batches[batch].tally.first_proved_depth(domain)) continue;
    part = &schedule.batches[batch].tally;
    keys = keys_of(batch);
  }
  const int depth =
      part->first_inner_depth().value_or(part->first_proved_depth(domain).value_or(0));
  begin_walk(State::Phase::witness, keys.first,
             {.depth = std::max(depth, settings_.min_depth()),
              .passes_root = keys.end == 0,
              .end = keys.end,
              .takes_shares = !part->first_inner_depth()});
}

// Every rank finds the same point.
void Solver::seek_point() {
  if (point_) return;
  const kernels::Cells& box = state_.largest;
  const kernels::Cells inner =
      !box.empty() && state_.walk.takes_shares ? inner_box_within(problem_, settings_, box) : box;
  std::optional<Witness> found;
  if (!inner.empty()) found = witness_in(problem_, inner);
  if (!found && !box.empty()) found = witness_across(problem_, box);
  point_ = std::move(found);
}

void Solver::consider(std::span<const std::uint64_t> boxes) {
  keep_largest(problem_.domain,
               state_.phase == State::Phase::list ? std::max(settings_.listed, max_joined) : 1,
               boxes, state_.largest);
}

void Solver::gather_largest() {
  for (const std::string& other :
       context_.cluster().all_gather(Document::of(state_.largest).dump()))
    consider(Document::parse(other).as<kernels::Cells>());
}

void Solver::begin_output() {
  state_.stored.is_capturing = false;
  const std::optional<int> depth = state_.schedule.total().first_inner_depth();
  if (!depth || settings_.listed == 0 || settings_.estimate) return begin_storing();
  State::Walk walk = affordable_walk();
  if (walk.depth < *depth || (!walk.enters_regions && !state_.schedule.base.first_inner_depth()))
    walk = {.depth = std::max(*depth, settings_.min_depth()), .end = Keys::all};
  begin_walk(State::Phase::list, 0, walk);
}

bool Solver::stores_whole(double leaves, int depth) const {
  return settings_.store.kind == StoreChoice::Kind::to_depth ? settings_.store.depth >= depth
                                                             : leaves <= default_stored_boxes;
}

// A round that is likely to be the last, and to be kept whole, stores its leaves as it goes.
void Solver::capture_if_last(double leaves, int depth) {
  if (state_.stored.choice.empty() || !stores_whole(leaves, depth)) return;
  state_.stored.cell_bits = settings_.cell_bits(depth);
  state_.stored.is_capturing = has_begun_to_store_ = true;
}

void Solver::forget_stored() {
  state_.stored = {.choice = state_.stored.choice};
  storage_->clear();
}

void Solver::begin_storing() {
  State::Stored& stored = state_.stored;
  if (stored.choice.empty()) {
    state_.phase = State::Phase::write;
    return;
  }
  const Schedule& schedule = state_.schedule;
  const Tally total = schedule.total();
  if (stored.is_inherited) {
    stored.cell_bits = settings_.cell_bits(stored.depth);
    stored.is_whole = stored.boxes == total.total_leaves();
    state_.phase = State::Phase::write;
    return;
  }
  const bool is_whole = stores_whole(static_cast<double>(total.total_leaves()), total.depth());
  State::Walk walk =
      is_whole || settings_.store.kind == StoreChoice::Kind::to_depth
          ? State::Walk{.depth = std::max(std::min(settings_.store.depth, total.depth()),
                                          settings_.min_depth()),
                        .end = Keys::all}
          : affordable_walk();
  walk.passes_root = walk.depth < schedule.base.depth();
  if (!is_whole || stored.cell_bits < settings_.cell_bits(total.depth())) forget_stored();
  if (stored.cell_bits == 0) {
    stored.cell_bits = settings_.cell_bits(walk.depth);
    has_begun_to_store_ = true;
  }
  stored.depth = walk.depth;
  stored.is_whole = walk.enters_regions && walk.depth >= total.depth();
  begin_walk(State::Phase::store, stored.end, walk);
}

}  // namespace tessera::prove
