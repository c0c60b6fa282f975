#include <fmt/core.h>

#include "prove/optimum/job.hpp"

namespace tessera::prove::optimum {
namespace {

constexpr double default_optimum_gap = 1e-6;
constexpr std::size_t max_shown_values = 200;

}  // namespace

void OptimumParameters::declare(Declarer& d) {
  d.group("Goal");
  d("gap", gap, "GAP",
    "Stop when the lower and upper bounds on the optimum differ by at most this. If no goal is "
    "given, this and --relative-gap are both 1e-6.")
      .positive()
      .may_advance()
      .with_role(Option::Role::goal);
  d("relative-gap", relative_gap, "SHARE",
    "Stop when those bounds differ by at most this fraction of the optimum.")
      .positive()
      .may_advance()
      .with_role(Option::Role::goal);
  d("tolerance", tolerance, "EPS",
    "An equality counts as met where its two sides differ by at most this (IbexOpt's eps-h). Both "
    "bounds are for that problem.")
      .positive();
  d("patience", patience, "BOXES",
    "Give up when the gap has stopped shrinking, but not before this many boxes.")
      .may_advance();
}

double OptimumParameters::allowed_gap(Enclosed bounds) const {
  const double unasked = gap || relative_gap ? 0 : default_optimum_gap;
  const double size = std::min(abs(bounds).lo, kernels::Format<double>::largest);
  return std::max(gap.value_or(unasked), std::min(relative_gap.value_or(unasked), 0.5) * size);
}

OptimumResult::OptimumResult(const OptimumParameters& given, const Domain& inputs,
                             bool own_maximises, const Standing& standing,
                             std::optional<Ending> short_of_goal)
    : maximises(own_maximises),
      optimum(OpenRange::of(maximises ? -standing.bounds : standing.bounds)),
      names(names_of(inputs)) {
  const Enclosed bounds = standing.bounds;
  if (const double width = kernels::sub_up(bounds.hi, bounds.lo); std::isfinite(width))
    gap = width + 0.0;
  const bool is_infeasible = bounds.lo == HUGE_VAL;
  reached = is_infeasible || (gap && *gap <= given.allowed_gap(bounds));
  if (short_of_goal)
    ending = is_infeasible ? Ending::infeasible : reached ? Ending::gap : *short_of_goal;
  if (standing.point.empty()) return;
  point.emplace();
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Variable own = inputs[i].is_fixed() ? inputs[i] : inputs[i].fixed_at(standing.point[i]);
    point->push_back({own.nearest_value(), own.is_missing ? "missing" : own.category});
    if (own.calendar == Calendar::none || own.is_missing) continue;
    shown.resize(inputs.size());
    shown[i] = own.spell(own.nearest_value());
  }
}

void OptimumResult::fields(Archive& a) {
  a("digest", digest)
      .word("sense", maximises, std::array{"minimum", "maximum"})("optimum", optimum)("gap", gap)(
          "reached", reached);
  a.word("ending", ending, std::array{"gap", "infeasible", "stalled", "precision"});
  a("names", names)("point", point)
      .optional("shown", shown)
      .optional("tolerance", tolerance)("boxes_evaluated", boxes_evaluated);
}

std::string OptimumResult::shortfall() const {
  if (reached || !ending) return {};
  const std::string why =
      !(maximises ? optimum.upper : optimum.lower)
          ? "the objective may be unbounded, or a part of it is, as 1 / x in sin(x) / x; ranges "
            "that are finite and avoid such points may help"
      : !point && ending != Ending::stalled
          ? "no feasible point was found, but rounding leaves room for one"
      : !point ? "no feasible point was found (raise --patience, or for equalities --tolerance)"
      : ending == Ending::stalled
          ? "the gap has stopped shrinking (raise --patience to go further)"
          : "rounding, a jump or an interval constant keeps the bounds apart";
  return "the goal was not reached: " + why + "; these are the best bounds";
}

Lines OptimumResult::describe() const {
  Lines lines;
  lines.say(maximises ? "maximum" : "minimum", ending == Ending::infeasible
                                                   ? "none, as no point meets the constraints"
                                                   : optimum.text(12));
  if (point) {
    std::vector<std::string> parts;
    for (std::size_t i = 0; i < std::min(point->size(), max_shown_values); ++i)
      parts.push_back(
          names.at(i) + " = " +
          (i < shown.size() && !shown[i].empty() ? shown[i] : Document::of((*point)[i]).dump()));
    if (parts.size() < point->size()) parts.emplace_back("... (--json has all)");
    lines.say("at", join(parts, ", "));
  }
  if (gap) lines.say("gap", format_rounded(*gap, 3, Rounding::up));
  if (tolerance) lines.say("equalities", fmt::format("count as met within {}", *tolerance));
  if (const std::string missed = shortfall(); !missed.empty()) lines.say("note", missed);
  lines.say("boxes", format_count(boxes_evaluated) + " evaluated");
  lines.say("digest", digest);
  return lines;
}

}  // namespace tessera::prove::optimum
