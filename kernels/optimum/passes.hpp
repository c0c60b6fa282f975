// The passes over a formula's tape. Each is a step with one item. Their cost goes by the tape's
// length and not by its variables, as slopes are found in reverse.
#pragma once

#include "kernels/enclosure/tape.hpp"
#include "kernels/optimum/batch.hpp"
#include "kernels/optimum/derivatives.hpp"

namespace tessera::kernels::optimum {

struct Code {
  const Instruction<double>* instructions;
  // For each output, `order` lists from its start to the next the instructions that it needs, with
  // its own first and each before its operands.
  const int *starts, *order;

  [[nodiscard]] TESSERA_RULE Source root(int output) const { return {0, order[starts[output]]}; }
};

// What the relaxation keeps for each instruction: its value less its centre lies within `lo` and
// `hi` of alpha and beta times the same of its operands.
struct RelationRow {
  enum : int { alpha, beta, lo, hi, count };
};

template <class V>
TESSERA_RULE Interval<V> signed_by(double sign, Interval<V> x) {
  return sign > 0 ? x : -x;
}

template <class V>
TESSERA_RULE bool is_all_closed(const BoxBatch& batch, int column) {
  return !any(batch.at<V>(0, column)[ResultRow::is_closed] == V{});
}

// Finds the ranges. A pass that confines keeps what is known, and one that probes has its own tape.
struct Evaluate {
  enum class Mode : std::uint8_t { fresh, confines, probes };

  BoxBatch batch;
  Code code;
  Mode mode;

  template <class V>
  TESSERA_RULE void run(int /*item*/, int column) const {
    const Reals<V> results = batch.at<V>(0, column);
    if (mode != Mode::fresh && is_all_closed<V>(batch, column)) return;
    const Tape<V> tape(
        batch.at<V>(mode == Mode::probes ? batch.scratch_row() : batch.tape_row(), column));
    for (int i = 0; mode == Mode::probes && i < batch.variables; ++i)
      tape.set({0, i}, point(results[ResultRow::probe + i]));
    Mask<V> partial{};
    for (int at = batch.variables; at < batch.length; ++at) {
      const Instruction<double>& step = code.instructions[at];
      if (step.op == Op::constant) {
        tape.set(step.to, spread<V>(step.value));
        continue;
      }
      const Relation<V> relation =
          relate<V>(step.op, step.number, {tape.value(step.a), V{}, V{}, V{}, Mask<V>{}},
                    {tape.value(step.b), V{}, V{}, V{}, Mask<V>{}});
      partial = partial || relation.partial;
      mode == Mode::confines ? tape.confine(step.to, relation.range)
                             : tape.set(step.to, relation.range);
    }
    results.set(ResultRow::partial, partial ? splat<V>(1) : V{});
    if (mode == Mode::confines) return;
    Mask<V> may_fail = partial, fails = is_empty(tape.value(code.root(0)));
    for (int j = 1; j < batch.count; ++j) {
      const Inequality own = batch.inequalities[j];
      const Interval<V> range = signed_by(own.sign, tape.value(code.root(own.output)));
      const Mask<V> is_open = !(range.hi <= splat<V>(own.inner));
      may_fail = may_fail || is_open;
      fails = fails || is_empty(range) || range.lo > splat<V>(own.outer);
      if (mode == Mode::fresh)
        batch.at<V>(batch.plane_row(j), column).set(PlaneRow::is_open, is_open ? splat<V>(1) : V{});
    }
    const Interval<V> objective = tape.value(code.root(0));
    const Mask<V> is_idle = mode == Mode::probes ? results[ResultRow::is_closed] != V{} : Mask<V>{};
    results.set(ResultRow::value,
                may_fail || fails || is_idle || mode == Mode::fresh ? infinity<V>() : objective.hi);
    if (mode == Mode::probes) return;
    // From here on, parts of an open box may be dropped for exceeding the cutoff.
    const V lower = fails ? infinity<V>() : objective.lo;
    const Mask<V> is_closed = lower >= splat<V>(batch.cutoff);
    batch.at<V>(batch.plane_row(0), column).set(PlaneRow::is_open, splat<V>(1));
    results.set(ResultRow::is_closed, is_closed ? splat<V>(1) : V{});
    results.set(ResultRow::lower, lower);
    results.set(ResultRow::floor, is_closed ? lower : splat<V>(batch.cutoff));
  }
};

// The monotonicity test: where moving along a variable raises neither the objective nor any open
// constraint, the least value lies on that face. The scores are the relative smear of Trombettoni
// and others, "Inner Regions and Interval Linearizations for Global Optimization".
//
// At a point, it instead writes in their place the gradient of the inequalities' sum, each times
// the weight in its row `is_open`.
struct Differentiate {
  BoxBatch batch;
  Code code;
  bool is_at_point;

  template <class V>
  TESSERA_RULE void run(int /*item*/, int column) const {
    if (!is_at_point && is_all_closed<V>(batch, column)) return;
    const int n = batch.variables;
    const Tape<V> tape(batch.at<V>(batch.tape_row(), column)),
        adjoints(batch.at<V>(batch.scratch_row(), column));
    // This is the hull of each variable's slopes.
    const Tape<V> all(batch.at<V>(batch.scratch_row() + 2 * batch.length, column));
    const Reals<V> scores = batch.at<V>(batch.scores_row(), column);
    for (int i = 0; i < n; ++i) {
      all.set({0, i}, constant<V>(0));
      scores.set(i, V{});
    }
    for (int j = 0; j < batch.count; ++j) {
      const V weight = batch.at<V>(batch.plane_row(j), column)[PlaneRow::is_open];
      if (!any(weight != V{})) continue;
      const Inequality own = batch.inequalities[j];
      const int *first = code.order + code.starts[own.output],
                *end = code.order + code.starts[own.output + 1];
      for (const int* at = first; at != end; ++at)
        adjoints.set({0, *at}, constant<V>(at == first ? own.sign : 0));
      const auto smear = [&](int i) {
        const Interval<V> side = tape.value({0, i});
        return vmin(abs(adjoints.value({0, i})).hi, splat<V>(1e100)) *
               vmin(side.hi - side.lo, splat<V>(1e200));
      };
      V total = splat<V>(Format<double>::speck);
      for (const int* at = first; at != end; ++at) {
        if (*at < n) total += smear(*at);
        if (*at >= n && code.instructions[*at].op != Op::constant)
          pull(code.instructions[*at], tape, adjoints);
      }
      for (const int* at = end; at != first && *--at < n;) {
        const Interval<V> slope = adjoints.value({0, *at}), so_far = all.value({0, *at});
        scores.set(*at, scores[*at] + (weight == V{} ? V{}
                                       : is_at_point ? weight * centre_of(slope)
                                                     : smear(*at) / total));
        all.set({0, *at}, select(weight == V{}, so_far, hull(so_far, slope)));
      }
    }
    const Mask<V> is_total = batch.at<V>(0, column)[ResultRow::partial] == V{};
    for (int i = 0; !is_at_point && i < n; ++i) {
      const Interval<V> side = tape.value({0, i}), slope = all.value({0, i});
      const Mask<V> falls = is_total && slope.lo >= V{} && side.lo > -infinity<V>();
      const Mask<V> rises = is_total && slope.hi <= V{} && side.hi < infinity<V>();
      tape.set({0, i}, select(falls, point(side.lo), select(rises, point(side.hi), side)));
    }
  }

 private:
  template <class V>
  TESSERA_RULE static void pull(const Instruction<double>& step, const Tape<V>& tape,
                                const Tape<V>& adjoints) {
    const Slopes<V> slopes = slopes_of<V>(step.op, step.number, tape.value(step.a),
                                          tape.value(step.b), tape.value(step.to));
    for (int turn = 0; turn < (step.op < Op::negate ? 2 : 1); ++turn) {
      const Source to = turn == 0 ? step.a : step.b;
      const Interval<V> slope = turn == 0 ? slopes.by_x : slopes.by_y;
      const Interval<V> sum = adjoints.value(to) + adjoints.value(step.to) * slope;
      adjoints.set(to, select(sum.lo <= sum.hi, sum, entire<V>()));
    }
  }
};

// Takes the limits and the cutoff back to the variables.
struct Contract {
  BoxBatch batch;
  Code code;

  template <class V>
  TESSERA_RULE void run(int /*item*/, int column) const {
    if (is_all_closed<V>(batch, column)) return;
    const Tape<V> tape(batch.at<V>(batch.tape_row(), column));
    for (int j = 0; j < batch.count; ++j) {
      const Inequality own = batch.inequalities[j];
      tape.confine(code.root(own.output),
                   signed_by(own.sign, Interval<V>{-infinity<V>(),
                                                   splat<V>(j == 0 ? batch.cutoff : own.outer)}));
    }
    Mask<V> nothing{};
    for (int at = batch.length - 1; at >= 0; --at) {
      const Instruction<double>& step = code.instructions[at];
      const Interval<V> z = tape.value(step.to);
      nothing = nothing || is_empty(z);
      if (at >= batch.variables && step.op != Op::constant) tape.backward(step, z);
    }
    const Reals<V> results = batch.at<V>(0, column);
    results.set(ResultRow::is_closed, nothing ? splat<V>(1) : results[ResultRow::is_closed]);
  }
};

// Relates each value linearly to its operands, and substitutes those relations back into a plane
// for each open inequality.
struct Linearise {
  BoxBatch batch;
  Code code;

  template <class V>
  TESSERA_RULE void run(int /*item*/, int column) const {
    if (is_all_closed<V>(batch, column)) return;
    const Tape<V> tape(batch.at<V>(batch.tape_row(), column));
    const Reals<V> relations = batch.at<V>(batch.scratch_row(), column);
    for (int at = batch.variables; at < batch.length; ++at)
      relax(code.instructions[at], tape, relations.from(RelationRow::count * at));
    for (int j = 0; j < batch.count; ++j) {
      const Reals<V> plane = batch.at<V>(batch.plane_row(j), column);
      if (any(plane[PlaneRow::is_open] != V{}))
        substitute(batch.inequalities[j], tape, relations, plane);
    }
  }

 private:
  template <class V>
  TESSERA_RULE static Operand<V> operand(Interval<V> x) {
    return {x, centre_of(x), V{}, radius_about(x, centre_of(x)), Mask<V>{}};
  }

  template <class V>
  TESSERA_RULE static void relax(const Instruction<double>& step, const Tape<V>& tape,
                                 Reals<V> to) {
    Relation<V> relation{tape.value(step.to), entire<V>(), V{}, V{}, Mask<V>{}};
    if (step.op != Op::constant)
      relation =
          relate<V>(step.op, step.number, operand(tape.value(step.a)), operand(tape.value(step.b)));
    tape.confine(step.to, relation.range);
    const Mask<V> keep =
        !is_empty(relation.offset) &&
        relation.offset.hi - relation.offset.lo < relation.range.hi - relation.range.lo &&
        vabs(relation.alpha) + vabs(relation.beta) < infinity<V>();
    const Interval<V> offset =
        select(keep, relation.offset, tape.value(step.to)) - point(centre_of(tape.value(step.to)));
    to.set(RelationRow::alpha, keep ? relation.alpha : V{});
    to.set(RelationRow::beta, keep ? relation.beta : V{});
    to.set(RelationRow::lo, offset.lo);
    to.set(RelationRow::hi, offset.hi);
  }

  // A value's part in the plane's thickness passes to its operands: for a product by their relative
  // widths, and otherwise by their widths.
  template <class V>
  TESSERA_RULE void substitute(Inequality own, const Tape<V>& tape, Reals<V> relations,
                               Reals<V> plane) const {
    const int n = batch.variables;
    const Tape<V> factors(relations.from(RelationRow::count * batch.length));
    const Reals<V> effects = relations.from((RelationRow::count + 2) * batch.length);
    const int *first = code.order + code.starts[own.output],
              *end = code.order + code.starts[own.output + 1];
    for (const int* at = first; at != end; ++at) {
      factors.set({0, *at}, constant<V>(at == first ? own.sign : 0));
      effects.set(*at, V{});
    }
    for (int row = 0; row < 2 * n; ++row) plane.set(PlaneRow::slopes + row, V{});
    const Interval<V> range = tape.value({0, *first});
    Interval<V> sum = signed_by(own.sign, point(centre_of(range)));
    const V large = splat<V>(1e100);
    for (const int* at = first; at != end; ++at) {
      const Interval<V> factor = factors.value({0, *at});
      if (*at < n) {
        const V radius = operand(tape.value({0, *at})).reach;
        const Interval<V> slope =
            factor * Interval<V>{vmin(radius, splat<V>(Format<double>::largest)), radius};
        plane.set(PlaneRow::slopes + *at, centre_of(slope));
        plane.set(PlaneRow::slopes + n + *at, effects[*at]);
        sum = sum + around(V{}, radius_about(slope, centre_of(slope)));
        continue;
      }
      const Instruction<double>& step = code.instructions[*at];
      const Reals<V> relation = relations.from(RelationRow::count * *at);
      const Interval<V> part =
          factor * Interval<V>{relation[RelationRow::lo], relation[RelationRow::hi]};
      sum = sum + part;
      if (step.op == Op::constant) continue;
      const bool has_two = step.op < Op::negate;
      factors.set(step.a, factors.value(step.a) + factor * point(relation[RelationRow::alpha]));
      if (has_two)
        factors.set(step.b, factors.value(step.b) + factor * point(relation[RelationRow::beta]));
      const auto size = [&](Source source) {
        const Interval<V> x = tape.value(source);
        const V width = vmin(x.hi - x.lo, large);
        return step.op == Op::multiply
                   ? width / (vmin(abs(x).hi, large) + splat<V>(Format<double>::speck))
                   : width;
      };
      const V effect = effects[*at] + vmin(part.hi - part.lo, large);
      const V share =
          has_two ? size(step.a) / (size(step.a) + size(step.b) + splat<V>(Format<double>::speck))
                  : splat<V>(1);
      effects.set(step.a.step, effects[step.a.step] + effect * share);
      effects.set(step.b.step, effects[step.b.step] + effect * (splat<V>(1) - share));
    }
    sum = select(sum.lo <= sum.hi, sum, entire<V>());
    plane.set(PlaneRow::least, signed_by(own.sign, range).lo);
    plane.set(PlaneRow::constant, sum.lo);
    plane.set(PlaneRow::thickness, sum.hi - sum.lo);
  }
};

}  // namespace tessera::kernels::optimum
