// Decides whether a condition holds throughout a box for some, or for all, values of other
// variables, by a nested depth-first search over those. "For all" is the same search with holding
// and failing exchanged. It seeks a value that settles the whole box, or else proves that none of
// the box's points has one.
#pragma once

#include "kernels/sivia/box_bounds.hpp"

namespace tessera::kernels {

// A column of the nested batch takes its boxes one after another.
struct NestedRow {
  enum : int {
    box,
    pending,
    budget,    // the evaluations that are left
    is_stuck,  // Some part is undecided, and not worth splitting.
    scores     // for each free variable
  };
};

// It takes in the bounds of each column's nested box, and writes the next. It has one item.
struct NestedStep {
  static constexpr int max_pending = 64;

  ClassifierPlan<double> plan;  // of the condition, on all variables
  std::uint32_t quantified;     // a bit for each such variable
  std::uint32_t discrete;       // and for each whose cells are few, and must all be reached
  int free;
  bool is_universal;
  Batch<double> outer, inner;
  int boxes, columns;
  std::int64_t* cells;  // those of `inner`, and then its inherited words
  std::int64_t* stack;  // `max_pending` sets of those rows
  double* state;
  int* is_busy;
  bool begins = true;

  template <class V>
  TESSERA_RULE void run(int /*item*/, int first) const {
    for (int column = first; column < first + Lanes<V>::count; ++column) advance(column);
  }

 private:
  using Words = Columns<std::int64_t, std::int64_t>;
  using Box = BoxBounds<double, max_variables>;

  [[nodiscard]] TESSERA_RULE bool is_quantified(int i) const { return (quantified >> i & 1U) != 0; }

  TESSERA_RULE void advance(int column) const {
    const int n = plan.shape.variables;
    const Reals<double> own{state + column, inner.capacity};
    const Words cell{cells + column, inner.capacity}, saved{stack + column, inner.capacity};
    if (begins) return begin(column, own, cell);
    const auto box = static_cast<int>(own[NestedRow::box]);
    if (box >= boxes) return;
    *is_busy = 1;
    const bool is_settled =
        visit({plan, {cells + column, inner.capacity}, {inner.bounds + column, inner.capacity}},
              own, cell, saved);
    const int pending = static_cast<int>(own[NestedRow::pending]) - 1;
    own.set(NestedRow::budget, own[NestedRow::budget] - 1);
    if (!is_settled && pending >= 0 && own[NestedRow::budget] > 0) {
      for (int i = 0; i <= n; ++i) cell.set(i, saved[pending * (n + 1) + i]);
      return own.set(NestedRow::pending, pending);
    }
    const bool is_open = !is_settled && (pending >= 0 || own[NestedRow::is_stuck] > 0);
    write(box, is_open ? Interval<double>{0, 1} : point(is_settled != is_universal ? 1.0 : 0.0),
          own);
    begin(box + columns, own, cell);
  }

  // Deeper boxes get more evaluations, so that the bounds converge.
  TESSERA_RULE void begin(int box, Reals<double> own, Words cell) const {
    const int n = plan.shape.variables;
    int depth = 0;
    for (int i = 0, side = 0; i < n; ++i) {
      const bool is_given = box < boxes && !is_quantified(i);
      cell.set(i, is_given ? outer.cells[std::ptrdiff_t{side++} * outer.capacity + box]
                           : narrow_code<double>(whole_side));
      depth += Format<double>::bias -
               static_cast<int>(bits_of(unit_radius<double>(cell[i])) >> Format<double>::mantissa);
    }
    const bool is_known = box >= boxes || (outer.held_at<double>(box) & held_bit(0)) != 0;
    cell.set(n, is_known ? all_held : 0);
    for (int row = 0; row < NestedRow::scores + free; ++row) own.set(row, 0);
    own.set(NestedRow::box, box);
    own.set(NestedRow::budget, free == 0 ? 4096 : vmin(32.0 + 16 * depth, 1024.0) * (n - free));
  }

  // Returns whether some value in this nested box settles the outer one.
  [[nodiscard]] TESSERA_RULE bool visit(const Box& box, Reals<double> own, Words cell,
                                        Words saved) const {
    const int n = box.variables;
    const RangeStatus<double> ranges = box.read_ranges(cell[n]);
    if (ranges.lost.hi <= 0 || ranges.lost.lo >= 1) return (ranges.lost.hi <= 0) != is_universal;

    // A side's score is its part in the open values' widths, and its pull says which way it helps.
    double scores[max_variables] = {}, pulls[max_variables] = {};
    bool has_free = false, needs_split = false, has_own = false;
    for (int output = 0; output < plan.shape.outputs; ++output) {
      const Interval<double> lost = box.lost_by_range(output, ranges.held);
      if (lost.lo == lost.hi || (ranges.idle & held_bit(output)) != 0) continue;
      const Reals<double> rows = box.value(output);
      const auto part = [&](int i) {
        return vmin(vabs(rows[Row::slopes + i]) + rows[Row::slopes + n + i], 1e300);
      };
      double of_free = 0, of_others = 0;
      for (int i = 0; i < n; ++i) (is_quantified(i) ? of_others : of_free) += part(i);
      const double total = of_free + of_others + Format<double>::speck;
      const TargetInterval<double> target = plan.targets[output];
      const double rises =
          (rows[Row::centre] < target.inner_lo / 2 + target.inner_hi / 2) != is_universal ? 1 : -1;
      for (int i = 0; i < n; ++i) {
        scores[i] += part(i) / total;
        pulls[i] += rises * rows[Row::slopes + i] / total;
      }
      has_free = has_free || of_free > 0;
      has_own = has_own || of_free == 0;
      needs_split = needs_split || (of_free > 0 && 2 * of_others > of_free);
    }
    if (is_settled_at(box, ranges.held, pulls, 0) ||
        is_settled_at(box, ranges.held, pulls, 1 - 0x1p-20))
      return true;

    // A value that only the quantified variables bear on is resolved a little finer than the box.
    double narrowest = 1;
    int side = -1;
    for (int i = 0; i < n; ++i) {
      if (!is_quantified(i)) narrowest = vmin(narrowest, unit_radius<double>(cell[i]));
    }
    for (int i = 0; i < n; ++i) {
      const double radius = unit_radius<double>(cell[i]);
      const bool is_worth = needs_split || !has_free ||
                            (has_own && ((discrete >> i & 1U) != 0 || 2 * radius > narrowest));
      if (is_quantified(i) && is_worth && radius * plan.fineness[i] > 1 &&
          scores[i] > (side < 0 ? 0 : scores[side]))
        side = i;
    }
    const auto pending = static_cast<int>(own[NestedRow::pending]);
    const bool is_stuck = side < 0 || pending + 2 > max_pending;
    for (int i = 0, row = NestedRow::scores; i < n; ++i) {
      if (is_quantified(i)) continue;
      own.set(row, own[row] + scores[i] * (is_stuck ? 1 : 0x1p-10));
      ++row;
    }
    if (is_stuck) {
      // Only a settling value can still be found, which is less likely.
      if (own[NestedRow::is_stuck] == 0) own.set(NestedRow::budget, own[NestedRow::budget] / 8);
      own.set(NestedRow::is_stuck, 1);
      return false;
    }
    const std::int64_t step = (half_width(cell[side]) >> 1) * (pulls[side] > 0 ? 1 : -1);
    for (int half = 0; half < 2; ++half) {
      const Words to = saved.from((pending + half) * (n + 1));
      for (int i = 0; i < n; ++i) to.set(i, cell[i] + (i != side ? 0 : half == 0 ? -step : step));
      to.set(n, ranges.held);
    }
    own.set(NestedRow::pending, pending + 2);
    return false;
  }

  // Holds each quantified variable so far along its pull. The end itself may be another cell's.
  [[nodiscard]] TESSERA_RULE bool is_settled_at(const Box& box, std::int64_t held,
                                                const double* pulls, double t) const {
    Logic<double>::Stack gates;
    Logic<double> logic(plan.gates, gates);
    for (int output = 0; output < plan.shape.outputs; ++output) {
      Interval<double> lost = box.lost_by_range(output, held);
      const Reals<double> rows = box.value(output);
      if (lost.lo < lost.hi) {
        Interval<double> range = around(rows[Row::centre], rows[Row::remainder]);
        for (int i = 0; i < box.variables; ++i) {
          const double slope = rows[Row::slopes + i], along = pulls[i] > 0 ? t : -t;
          range = range + (is_quantified(i)
                               ? Interval<double>{mul_down(slope, along), mul_up(slope, along)}
                               : around(0.0, vabs(slope)));
        }
        if (range.lo <= range.hi)
          lost = lost_within(range, rows[Row::partial], plan.targets[output]);
      }
      logic.add(plan.targets[output], lost);
    }
    return is_universal ? logic.lost.lo >= 1 : logic.lost.hi <= 0;
  }

  TESSERA_RULE void write(int box, Interval<double> truth, Reals<double> own) const {
    const Reals<double> to{outer.bounds + box, outer.capacity};
    to.set(Row::lo, truth.lo);
    to.set(Row::hi, truth.hi);
    to.set(Row::centre, midpoint(truth));
    to.set(Row::remainder, (truth.hi - truth.lo) / 2);
    to.set(Row::partial, 0);
    for (int i = 0; i < free; ++i) {
      to.set(Row::slopes + i, 0);
      to.set(Row::slopes + free + i, own[NestedRow::scores + i]);
    }
  }
};

}  // namespace tessera::kernels
