#include "prove/verify/branching.hpp"

#include "prove/verify/planes.hpp"

namespace tessera::prove::verify {
namespace {

using kernels::graph::PlaneWord;

std::uint64_t bit_of(unsigned place) { return place < 64 ? std::uint64_t{1} << place : 0; }

// Exceeds the rounding of a sum of so many products, whose magnitudes add up to `size`.
double tolerance(int terms, double size) {
  return (terms + 8) * 0x1p-51 * size + kernels::Format<double>::speck;
}

void add_leaf(Box box, std::uint64_t id, int inputs, Outcome& outcome) {
  for (int i = 0; i < 2 * inputs; ++i) id = mixed(id, box[BoxWord::ends + i]);
  outcome.add_leaf(id, box[BoxWord::depth]);
}

}  // namespace

Brancher::Ranges Brancher::scratch(int level) {
  if (level >= std::ssize(scratch_)) scratch_.resize(level + 1, std::vector<Enclosed>(inputs_));
  return scratch_[level];
}

// These return false if the clause is proved to fail on all of `t`.
bool Brancher::clip_by_plane(int place, Ranges t) const {
  const Clause& clause = case_->clauses[place];
  const double *plane = planes_[place], *slopes = plane + PlaneWord::slopes,
               limit = clause.limit.hi;
  if (clause.strict ? plane[PlaneWord::least] >= limit : plane[PlaneWord::least] > limit)
    return false;
  double room = limit - plane[PlaneWord::constant],
         size = std::abs(limit) + std::abs(plane[PlaneWord::constant]);
  for (int i = 0; i < inputs_; ++i) {
    room -= slopes[i] * (slopes[i] > 0 ? t[i].lo : t[i].hi);
    size += std::abs(slopes[i]);
  }
  room += tolerance(inputs_, size);
  if (!std::isfinite(room)) return true;
  if (room < 0) return false;
  for (int i = 0; i < inputs_; ++i) {
    if (room >= 2 * std::abs(slopes[i])) continue;
    const double reach = room / std::abs(slopes[i]) + 0x1p-49;
    t[i] = slopes[i] > 0 ? Enclosed{t[i].lo, std::min(t[i].hi, t[i].lo + reach)}
                         : Enclosed{std::max(t[i].lo, t[i].hi - reach), t[i].hi};
  }
  return true;
}

// The result is the hull of what its members leave.
bool Brancher::clip_by_choice(int place, Ranges t, std::uint64_t& refuted, int level) {
  const std::vector<Clause>& clauses = case_->clauses;
  const Ranges own = scratch(level), whole = scratch(level + 1);
  std::ranges::fill(whole, kernels::empty<double>());
  int failures = 0;
  for (int member = place + 1; member < clauses[place].end; member = clauses[member].end) {
    std::ranges::copy(t, own.begin());
    if (!clip(member, own, refuted, level + 2)) {
      ++failures;
      continue;
    }
    for (int i = 0; i < inputs_; ++i) whole[i] = hull(whole[i], own[i]);
  }
  if (failures > clauses[place].spare) return false;
  std::ranges::copy(whole, t.begin());
  return true;
}

// A clause that fails within `t` does not matter outside it either, as the gates around it fail
// there. So it stays refuted for all of the box's descendants.
bool Brancher::clip(int place, Ranges t, std::uint64_t& refuted, int level) {
  const std::vector<Clause>& clauses = case_->clauses;
  const Clause& clause = clauses[place];
  bool may_hold = (refuted & bit_of(place)) == 0;
  if (may_hold && !clause.is_gate()) {
    may_hold = clip_by_plane(place, t);
  } else if (may_hold && clause.spare > 0) {
    may_hold = clip_by_choice(place, t, refuted, level);
  } else {
    // The gates come between two turns of the constraints, as each may narrow the others down.
    for (const bool takes_gates : {false, true, false}) {
      for (int member = place + 1; may_hold && member < clause.end; member = clauses[member].end)
        may_hold = clauses[member].is_gate() != takes_gates || clip(member, t, refuted, level);
    }
  }
  if (!may_hold) refuted |= bit_of(place);
  return may_hold;
}

// A conjunction needs only its nearest member refuted, and a choice even its furthest.
Brancher::Critical Brancher::critical(int place, Ranges t, std::uint64_t refuted) const {
  const std::vector<Clause>& clauses = case_->clauses;
  const Clause& clause = clauses[place];
  if ((refuted & bit_of(place)) != 0) return {};
  if (!clause.is_gate()) {
    const double* plane = planes_[place];
    double least = plane[PlaneWord::constant],
           range = plane[PlaneWord::unexplained] + kernels::Format<double>::speck;
    for (int i = 0; i < inputs_; ++i) {
      const double slope = plane[PlaneWord::slopes + i];
      least += slope * (slope > 0 ? t[i].lo : t[i].hi);
      range += (std::abs(slope) + plane[PlaneWord::slopes + inputs_ + i]) * (t[i].hi - t[i].lo);
    }
    const double margin = std::max(least, plane[PlaneWord::least]) - clause.limit.hi;
    return margin > 0    ? Critical{}
           : margin <= 0 ? Critical{place, margin / range}
                         : Critical{place, -HUGE_VAL};
  }
  Critical best;
  for (int member = place + 1; member < clause.end; member = clauses[member].end) {
    const Critical own = critical(member, t, refuted);
    if (own.place >= 0 &&
        (best.place < 0 || (clause.spare == 0 ? own.share > best.share : own.share < best.share)))
      best = own;
  }
  return best;
}

// The side with the most effect on that constraint. What no side explains goes to the widest.
// Returns -1 if no side that matters can be halved.
int Brancher::side_to_halve(int place, Ranges t) const {
  const double* plane = place < 0 ? nullptr : planes_[place];
  const bool has_plane = plane != nullptr && std::isfinite(plane[PlaneWord::constant]);
  const double unexplained = has_plane ? plane[PlaneWord::unexplained] : 1;
  int best = -1;
  double best_score = 0;
  for (int i = 0; i < inputs_; ++i) {
    const Enclosed whole = case_->sides[i].outer;
    const double width = sides_[i].hi - sides_[i].lo;
    if (width <= 0x1p-48 * std::max(abs(sides_[i]).hi, whole.hi - whole.lo) || width < 0x1p-1000)
      continue;
    double score = unexplained * width / (whole.hi - whole.lo);
    if (has_plane)
      score += (std::abs(plane[PlaneWord::slopes + i]) + plane[PlaneWord::slopes + inputs_ + i]) *
               (t[i].hi - t[i].lo);
    if (score > best_score) best = i, best_score = score;
  }
  return best;
}

// The centre and the radius are those that the planes were found with.
void Brancher::place_sides(Box box, Ranges t) {
  sides_.resize(inputs_);
  for (int i = 0; i < inputs_; ++i) {
    Enclosed& side = sides_[i] = box.side(i);
    if (t[i].lo <= -1 && t[i].hi >= 1) continue;
    const double centre = midpoint(side), radius = radius_about(side, centre);
    side = intersect(side, Enclosed{kernels::add_down(centre, kernels::mul_down(radius, t[i].lo)),
                                    kernels::add_up(centre, kernels::mul_up(radius, t[i].hi))});
    if (case_->sides[i].is_integer) side = integers_in(side);
  }
}

void Brancher::decide(Box box, const double* planes, Outcome& outcome) {
  case_ = &query_.cases[box[BoxWord::origin]];
  std::uint64_t refuted = box[BoxWord::refuted];
  planes_.resize(case_->clauses.size());
  each_open_constraint(case_->clauses, refuted, [&](int place) {
    planes_[place] = planes;
    planes += PlaneWord::slopes + 2 * inputs_;
  });
  const Ranges t = scratch(0), half = scratch(1);
  const auto is_gone = [&] { return std::ranges::any_of(sides_, kernels::is_empty<double>); };
  std::ranges::fill(t, Enclosed{-1, 1});
  if (!clip(0, t, refuted, 2)) return add_leaf(box, box[BoxWord::id], inputs_, outcome);
  place_sides(box, t);
  if (is_gone()) return add_leaf(box, box[BoxWord::id], inputs_, outcome);
  const int side = side_to_halve(critical(0, t, refuted).place, t);
  // Rounding to integers can leave much less than the planes were found on.
  for (int i = 0; side < 0 && i < inputs_; ++i) {
    if (!case_->sides[i].is_integer ||
        sides_[i].hi - sides_[i].lo >= box.side(i).hi - box.side(i).lo)
      continue;
    outcome.children.insert(
        outcome.children.end(),
        {mixed(box[BoxWord::id], 0), box[BoxWord::origin], box[BoxWord::depth] + 1, refuted, 0});
    return append_ends(sides_, outcome.children);
  }
  if (side < 0) {
    ++outcome.undecided;
    return;
  }
  const bool is_integer = case_->sides[side].is_integer;
  const double last_below = std::floor(sides_[side].lo / 2 + sides_[side].hi / 2);
  for (const int upper : {0, 1}) {
    const std::uint64_t id = mixed(box[BoxWord::id], 2 * side + upper);
    std::uint64_t own = refuted;
    std::ranges::copy(t, half.begin());
    if (!is_integer) (upper == 1 ? half[side].lo : half[side].hi) = (t[side].lo + t[side].hi) / 2;
    const bool is_open = clip(0, half, own, 2);
    if (is_open) place_sides(box, half);
    if (is_integer)
      sides_[side] = intersect(sides_[side], upper == 1 ? Enclosed{last_below + 1, HUGE_VAL}
                                                        : Enclosed{-HUGE_VAL, last_below});
    if (!is_open || is_gone()) {
      add_leaf(box, id, inputs_, outcome);
      continue;
    }
    outcome.children.insert(outcome.children.end(),
                            {id, box[BoxWord::origin], box[BoxWord::depth] + 1, own, 0});
    append_ends(sides_, outcome.children);
  }
}

}  // namespace tessera::prove::verify
