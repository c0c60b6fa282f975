#include "prove/goal.hpp"

#include <fmt/core.h>
#include <algorithm>
#include <ranges>

namespace tessera::prove {
namespace {

// Sixteen times the boxes took under 1% off the gap. A relative gap cannot shrink while the lower
// bound is 0, which it long is for a small set and always for a curve; that gets more patience.
bool has_stalled(const Goal& goal, const std::vector<Round>& rounds) {
  const Round& last = rounds.back();
  if (last.boxes < goal.patience) return false;
  if (goal.gap == 0 && last.relative_gap >= 1 && last.boxes / 16 >= goal.patience) return true;
  for (const Round& earlier : rounds | std::views::reverse) {
    if (earlier.boxes <= last.boxes / 16) return last.gap > 0.99 * earlier.gap;
  }
  return false;
}

InputError looser_goal(const std::string& why) {
  return InputError(
      fmt::format("the checkpoint's job can go on only to a tighter goal, but {}. Give its own "
                  "goal or a tighter one, or start this job with another --checkpoint",
                  why));
}

}  // namespace

Goal::Goal(const Settings& settings)
    : gap(settings.gap),
      relative_gap(settings.relative_gap),
      seeks_verdict(settings.seeks_verdict),
      verifies(settings.verifies),
      stops_at_eps(settings.stops_at_eps),
      exact(settings.exact),
      single(settings.single),
      patience(settings.patience),
      max_boxes(settings.max_boxes),
      halvings(settings.halvings),
      eps(settings.eps_text) {}

void Goal::fields(Archive& a) {
  a("gap", gap)("relative_gap", relative_gap)("verdict", seeks_verdict)("single", single);
  a.optional("verifies", verifies);
  a("patience", patience)("halvings", halvings)("eps", eps);
}

bool Goal::is_met(const Round& round) const {
  return (gap > 0 && round.gap <= gap) || (relative_gap > 0 && round.relative_gap <= relative_gap);
}

std::optional<Ending> Goal::ending(const std::vector<Round>& rounds) const {
  if (rounds.empty()) return std::nullopt;
  const Round& last = rounds.back();
  if (is_met(last) && (last.decided || !seeks_verdict)) return Ending::gap;
  if (last.open == 0 && exact && stops_at_eps) return Ending::exact;
  if (last.open == 0) return stops_at_eps ? Ending::eps : Ending::depth;
  if (last.boxes >= max_boxes) return Ending::stalled;
  if (seeks_gap() && (has_stalled(*this, rounds) || (is_met(last) && last.boxes / 16 >= patience)))
    return Ending::stalled;
  return std::nullopt;
}

// The bounds close in on about their middle, which says nothing while the lower one is 0.
double Goal::gap_to_reach(Enclosed share) const {
  const double relative = std::min(relative_gap, 1.0);
  return std::max(gap, share.lo > 0 ? relative * (share.lo + share.hi) / (2 - relative) : 0);
}

GoalChange Goal::change_from(const Goal& earlier, const Round& so_far) const {
  const auto require_tighter = [](const char* flag, double now, double then, double reached) {
    if (then > 0 && now > then)
      throw looser_goal(fmt::format("{} was {}, and is now {}", flag, then, now));
    if (then == 0 && now >= reached && now > 0)
      throw looser_goal(fmt::format("its bounds already meet {} {}", flag, now));
  };
  require_tighter("--gap", gap, earlier.gap, so_far.gap);
  require_tighter("--relative-gap", relative_gap, earlier.relative_gap, so_far.relative_gap);
  if (!std::ranges::equal(halvings, earlier.halvings, std::greater_equal()))
    throw looser_goal(eps == earlier.eps
                          ? "--max-depth now allows fewer bisections"
                          : fmt::format("--eps was {}, and is now {}", earlier.eps, eps));
  if ((earlier.seeks_verdict || earlier.verifies) && !seeks_verdict && !verifies)
    throw looser_goal("it was given --verdict");
  if (patience < earlier.patience)
    throw looser_goal(fmt::format("--patience was {}, and is now {}", earlier.patience, patience));
  if (halvings != earlier.halvings || single != earlier.single ||
      seeks_gap() != earlier.seeks_gap() || seeks_verdict != earlier.seeks_verdict ||
      verifies != earlier.verifies)
    return GoalChange::boxes;
  if (gap != earlier.gap || relative_gap != earlier.relative_gap) return GoalChange::gap;
  return patience != earlier.patience ? GoalChange::patience : GoalChange::none;
}

}  // namespace tessera::prove
