#include "prove/state.hpp"

#include "prove/result.hpp"
#include "store/damage.hpp"

namespace tessera::prove {

void State::Pass::fields(Archive& a) {
  a("settled", settled).optional("end", end);
  if (end > 0) a("split", split)("left", left);
}

void State::Walk::fields(Archive& a) {
  a("depth", depth)("passes_root", passes_root)("end", end);
  a("enters_regions", enters_regions)("takes_shares", takes_shares);
}

void State::Stored::fields(Archive& a) {
  a("choice", choice)("boxes", boxes)("depth", depth).optional("inherited", is_inherited);
  a.optional("cell_bits", cell_bits)
      .optional("capturing", is_capturing)
      .optional("end", end)
      .optional("whole", is_whole);
  if (!a.reads() || a.has("join")) a("join", join);
}

// A state that comes from Tessera 0.1.0 has no goal, and none of what follows it.
void State::fields(Archive& a) {
  a.word("phase", phase,
         std::array{"single", "deepen", "sweep", "witness", "list", "store", "write"});
  a("quadratic", quadratic).optional("is_migrated", is_migrated)("schedule", schedule);
  a.optional("single", single)
      .optional("pass", pass)("evaluated", evaluated)
      .optional("goal", goal);
  if (goal) {
    a("level", level)("key", key)("batch", batch)("walk", walk)("anytime", anytime);
    a("seconds", seconds)("searched", searched)("walked", walked);
    a.optional("witness", witness)("witness_tried_at", witness_tried_at);
    a.optional("verification", verification);
    a("listed", listed)("largest", largest);
  }
  if (goal || a.has("stored")) a("stored", stored);
  store::expect(level >= 0 && key <= Keys::all && walk.end <= Keys::all && stored.end <= Keys::all);
  store::expect(!pass || pass->end == 0 || (pass->end > key && pass->end <= Keys::all));
  store::expect(stored.cell_bits >= (stored.is_capturing ? 1 : 0) &&
                stored.cell_bits <= kernels::cell_bits);
  store::expect(phase != Phase::single || single);
  store::expect(phase != Phase::sweep ||
                (pass && pass->end > 0 && schedule.sweep.batch < schedule.batches.size()));
  store::expect(pass || (phase != Phase::list && phase != Phase::store));
  store::expect(!schedule.rounds.empty() || phase == Phase::witness || (pass && is_searching()));
}

GoalChange goal_change(const Goal& goal, const State& state, const Domain& domain) {
  if (!state.goal) return GoalChange::none;
  const Bounds bounds(state.anytime.bounds(), domain);
  return goal.change_from(*state.goal, {.gap = bounds.gap, .relative_gap = bounds.relative_gap});
}

}  // namespace tessera::prove
