#include "prove/verify/attack.hpp"

#include <cfloat>

#include "core/random.hpp"
#include "ir/graph_builder.hpp"

namespace tessera::prove::verify {
namespace {

// Each step moves every input by this share of its range, and is shorter than the last.
constexpr double first_stride = 0.25, stride_decay = 0.8;

bool holds(const std::vector<Clause>& clauses, int place, const Constants& outputs) {
  const Clause& clause = clauses[place];
  if (!clause.is_gate()) {
    const double value =
        clause.sign() > 0 ? outputs[clause.output()].hi : -outputs[clause.output()].lo;
    return !is_empty(outputs[clause.output()]) &&
           (clause.strict ? value < clause.limit.lo : value <= clause.limit.lo);
  }
  int failures = 0;
  for (int member = place + 1; member < clause.end; member = clauses[member].end)
    failures += holds(clauses, member, outputs) ? 0 : 1;
  return failures <= clause.spare;
}

double float_within(double value, Enclosed range) {
  if (std::abs(value) > FLT_MAX) return value;
  const auto nearest = static_cast<float>(value);
  const double inside = nearest < range.lo   ? kernels::narrow_up<float>(range.lo)
                        : nearest > range.hi ? kernels::narrow_down<float>(range.hi)
                                             : nearest;
  return inside >= range.lo && inside <= range.hi ? inside : value;
}

}  // namespace

std::pair<double, int> Attacker::miss(const std::vector<Clause>& clauses, int place,
                                      std::size_t column) {
  const Clause& clause = clauses[place];
  if (!clause.is_gate()) {
    const double excess =
        clause.sign() * outputs_[clause.output() * columns_ + column] - clause.limit.lo;
    return {std::isnan(excess) ? HUGE_VAL : excess == 0 && clause.strict ? DBL_MIN : excess, place};
  }
  const std::size_t first = misses_.size();
  for (int member = place + 1; member < clause.end; member = clauses[member].end) {
    const std::pair<double, int> own = miss(clauses, member, column);
    misses_.push_back(own);
  }
  const std::span members = std::span(misses_).subspan(first);
  std::pair<double, int> decisive{-HUGE_VAL, -1};
  if (clause.spare < std::ssize(members)) {
    std::ranges::nth_element(members, members.begin() + clause.spare, std::greater());
    decisive = members[clause.spare];
  }
  misses_.resize(first);
  return decisive;
}

void Attacker::rank(std::span<std::uint64_t> words) {
  const int inputs = query_.graph.inputs();
  const Boxes boxes(words, inputs);
  if (boxes.size() == 0) return;
  columns_ = kernels::padded_columns(static_cast<int>(boxes.size()));
  points_.assign(inputs * columns_, 0);
  for (std::size_t column = 0; column < boxes.size(); ++column) {
    for (int i = 0; i < inputs; ++i)
      points_[i * columns_ + column] = midpoint(boxes[column].side(i));
  }
  evaluator_.evaluate(points_, static_cast<int>(boxes.size()), outputs_);
  for (std::size_t column = 0; column < boxes.size(); ++column) {
    const double excess =
        miss(query_.cases[boxes[column][BoxWord::origin]].clauses, 0, column).first;
    words[column * boxes.width + BoxWord::miss] = std::bit_cast<std::uint64_t>(excess + 0.0);
  }
}

void Attacker::evaluate(Boxes boxes, bool descends) {
  for (std::size_t column = 0; column < boxes.size(); ++column) {
    const std::vector<Side>& sides = query_.cases[boxes[column][BoxWord::origin]].sides;
    for (std::size_t i = 0; i < sides.size(); ++i) {
      if (sides[i].is_integer)
        points_[i * columns_ + column] = std::rint(points_[i * columns_ + column]);
    }
  }
  evaluator_.evaluate(points_, static_cast<int>(boxes.size()), outputs_, descends);
  weights_.assign(outputs_.size(), 0);
  for (std::size_t column = 0; column < boxes.size(); ++column) {
    const std::vector<Clause>& clauses = query_.cases[boxes[column][BoxWord::origin]].clauses;
    const auto [excess, place] = miss(clauses, 0, column);
    if (place >= 0) weights_[clauses[place].output() * columns_ + column] = clauses[place].sign();
    if (excess >= best_misses_[column]) continue;
    best_misses_[column] = excess;
    for (std::size_t at = column; at < points_.size(); at += columns_)
      best_points_[at] = points_[at];
  }
  if (descends) evaluator_.gradients(weights_, gradients_);
}

// The first sample is the box's centre. Extremes often lie on its faces, so in every other sample
// each input is as likely to be at an end as between them.
void Attacker::sample(Boxes boxes, int number) {
  const std::size_t inputs = query_.graph.inputs();
  for (std::size_t column = 0; column < boxes.size(); ++column) {
    const std::uint32_t key = Random{}(Purpose::attack, number, boxes[column][BoxWord::id]).v[0];
    for (std::uint32_t i = 0; i < inputs; ++i) {
      const Enclosed range = ranges_[i * columns_ + column];
      const double drawn = spread(key, i) * 0x1p-32,
                   share = number == 0       ? 0.5
                           : number % 2 == 1 ? std::clamp(2 * drawn - 0.5, 0.0, 1.0)
                                             : drawn;
      points_[i * columns_ + column] = std::min(range.lo + share * (range.hi - range.lo), range.hi);
    }
  }
  evaluate(boxes, false);
  if (number == 0) best_points_ = points_;
}

void Attacker::attack(Boxes boxes, Start start, const volatile int* halt,
                      std::vector<Candidate>& found) {
  const std::size_t inputs = query_.graph.inputs();
  columns_ = kernels::padded_columns(static_cast<int>(boxes.size()));
  ranges_.assign(inputs * columns_, {0, 0});
  points_.assign(ranges_.size(), 0);
  for (std::size_t column = 0; column < boxes.size(); ++column) {
    for (std::size_t i = 0; i < inputs; ++i) {
      const Side& side = query_.cases[boxes[column][BoxWord::origin]].sides[i];
      const Enclosed given = boxes[column].side(static_cast<int>(i)),
                     own = intersect(given, side.inner);
      const Enclosed range = start == Start::samples && !is_empty(own) ? own
                             : is_empty(side.inner)                    ? side.outer
                                                                       : side.inner;
      ranges_[i * columns_ + column] = range;
      points_[i * columns_ + column] = std::clamp(given.lo, range.lo, range.hi);
    }
  }
  best_points_ = points_;
  best_misses_.assign(columns_, HUGE_VAL);
  const auto is_halted = [&] { return halt != nullptr && *halt != 0; };

  for (int number = 0; start == Start::samples && number < samples && !is_halted(); ++number)
    sample(boxes, number);
  points_ = best_points_;
  double stride = first_stride;
  for (int step = 0; step < descents && !is_halted(); ++step, stride *= stride_decay) {
    evaluate(boxes, true);
    for (std::size_t at = 0; at < points_.size(); ++at) {
      const double direction = gradients_[at] > 0 ? -1 : gradients_[at] < 0 ? 1 : 0;
      points_[at] = std::clamp(points_[at] + direction * stride * (ranges_[at].hi - ranges_[at].lo),
                               ranges_[at].lo, ranges_[at].hi);
    }
  }
  for (std::size_t column = 0; column < boxes.size(); ++column) {
    if (best_misses_[column] > 0) continue;
    Candidate& candidate = found.emplace_back(
        Candidate{boxes[column][BoxWord::id], boxes[column][BoxWord::origin], {}});
    for (std::size_t at = column; at < points_.size(); at += columns_)
      candidate.point.push_back(best_points_[at] + 0.0);
  }
}

std::optional<std::vector<Enclosed>> proved_point(const Query& query, const Candidate& candidate) {
  const Case& own = query.cases[candidate.origin];
  for (const bool takes_floats : {true, false}) {
    std::vector<Enclosed> point;
    Constants inputs;
    for (std::size_t i = 0; i < own.sides.size(); ++i) {
      const Side& side = own.sides[i];
      const double value = takes_floats && !side.is_integer
                               ? float_within(candidate.point[i], side.inner)
                               : candidate.point[i];
      if (!side.is_pinned && !(value >= side.inner.lo && value <= side.inner.hi))
        return std::nullopt;
      inputs.push_back(point.emplace_back(side.is_pinned ? side.outer : kernels::point(value)));
    }
    if (holds(own.clauses, 0, evaluate(query.graph, std::move(inputs)))) return point;
  }
  return std::nullopt;
}

}  // namespace tessera::prove::verify
