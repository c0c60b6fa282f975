// Bounds a program over a box: each value has its natural interval and an affine bound with
// remainder, and each of the two trims the other.
#pragma once

#include "kernels/enclosure/relation.hpp"
#include "kernels/interval/half.hpp"

namespace tessera::kernels {

// A slot is the rows of a value, and one more for `reach`.
TESSERA_RULE int rows_per_slot(int variables) { return rows_per_value(variables) + 1; }

// The columns of one box, or of a vector of boxes.
template <class V>
struct Workspace {
  Sides<V> sides;
  Bits<V> held;
  Reals<V> inputs, slots, outputs;
};

template <class V>
class Interpreter {
 public:
  using T = Real<V>;

  TESSERA_RULE Interpreter(int variables, Method method, const Workspace<V>& space)
      : variables_(variables), method_(method), space_(space) {}

  TESSERA_RULE void run(const Instruction<T>* instructions, int length) const {
    for (int at = 0; at < length; ++at) {
      if (needs(instructions[at].serves)) perform(instructions[at]);
    }
  }

  [[nodiscard]] TESSERA_RULE bool needs(int serves) const {
    return any((~space_.held & serves) != 0);
  }

  TESSERA_RULE void perform(const Instruction<T>& step) const {
    const Op op = step.op;
    if (op == Op::output) return write_output(step);
    if (op == Op::input) {
      read_input(step);
    } else if (op == Op::constant || op == Op::variable) {
      begin_value(step);
    } else {
      operate(step);
    }
    if (method_.half) round_to_half(step.to);
  }

 private:
  [[nodiscard]] TESSERA_RULE int reach_row() const { return rows_per_value(variables_); }
  [[nodiscard]] TESSERA_RULE int effects_row() const { return Row::slopes + variables_; }

  [[nodiscard]] TESSERA_RULE Reals<V> slot(Source source) const {
    return space_.slots.from(source.slot * rows_per_slot(variables_));
  }

  [[nodiscard]] TESSERA_RULE V row_of(Source source, int first_row, int variable) const {
    return source.has(variable) ? slot(source)[first_row + variable] : V{};
  }

  [[nodiscard]] TESSERA_RULE Operand<V> operand(Reals<V> rows) const {
    return {{rows[Row::lo], rows[Row::hi]},
            rows[Row::centre],
            rows[Row::remainder],
            rows[reach_row()],
            rows[Row::partial] != V{}};
  }

  TESSERA_RULE void read_input(const Instruction<T>& step) const {
    const Reals<V> from = space_.inputs.from(step.number * reach_row());
    const Reals<V> to = slot(step.to);
    const int rows = method_.effects ? reach_row() : effects_row();
    TESSERA_UNROLL_IF_FIXED
    for (int row = 0; row < rows; ++row) to.set(row, from[row]);
    V reach = to[Row::remainder];
    TESSERA_UNROLL_IF_FIXED
    for (int i = 0; i < variables_; ++i) reach = add_up(reach, vabs(to[Row::slopes + i]));
    to.set(reach_row(), reach);
  }

  // Where a value may be undefined or unbounded, its affine bound says little, so the widest of the
  // sides that it depends on is taken to matter most.
  TESSERA_RULE void write_output(const Instruction<T>& step) const {
    const Reals<V> from = slot(step.a);
    const Reals<V> to = space_.outputs.from(step.number * reach_row());
    TESSERA_UNROLL
    for (int row = 0; row < Row::slopes; ++row) to.set(row, from[row]);
    TESSERA_UNROLL_IF_FIXED
    for (int i = 0; i < variables_; ++i) to.set(Row::slopes + i, row_of(step.a, Row::slopes, i));
    if (!method_.effects) return;
    V total = from[reach_row()];
    TESSERA_UNROLL_IF_FIXED
    for (int i = 0; i < variables_; ++i) total += row_of(step.a, effects_row(), i);
    const Mask<V> blind = !(total < infinity<V>()) || from[Row::partial] != V{};
    TESSERA_UNROLL_IF_FIXED
    for (int i = 0; i < variables_; ++i) {
      const V width = step.a.has(i) && any(blind) ? space_.sides.radius(i) : V{};
      to.set(effects_row() + i, blind ? width : row_of(step.a, effects_row(), i));
    }
  }

  // A variable is middle + radius (c + r t), where the domain's middle and radius are enclosed.
  TESSERA_RULE void begin_value(const Instruction<T>& step) const {
    const Reals<V> to = slot(step.to);
    Interval<V> offset = spread<V>(step.value);
    Interval<V> range = offset;
    V slope{};
    if (step.op == Op::variable) {
      const Interval<V> radius = spread<V>(step.radius);
      const V r = space_.sides.radius(step.number);
      offset = offset + radius * point(space_.sides.centre(step.number));
      slope = mul_down(radius.lo, r);
      const V widest = mul_up(radius.hi, r);
      range = offset + Interval<V>{-widest, widest};
      offset = offset + around(V{}, sub_up(widest, slope));
      to.set(Row::slopes + step.number, slope);
      to.set(effects_row() + step.number, V{});
    }
    to.set(reach_row(), add_up(set_affine(to, offset, V{}), slope));
    to.set(Row::lo, range.lo);
    to.set(Row::hi, range.hi);
    to.set(Row::partial, V{});
  }

  // Centres the affine bound in `offset`, and returns its remainder. An unbounded offset gives no
  // affine bound.
  TESSERA_RULE static V set_affine(Reals<V> to, Interval<V> offset, V inherited) {
    const V middle = midpoint(offset);
    const Mask<V> bounded = vabs(middle) < infinity<V>() && !is_empty(offset);
    const V remainder = bounded ? add_up(radius_about(offset, middle), inherited) : infinity<V>();
    to.set(Row::centre, bounded ? middle : V{});
    to.set(Row::remainder, remainder);
    return remainder;
  }

  // The result may take the slot of an operand.
  TESSERA_RULE void operate(const Instruction<T>& step) const {
    const Reals<V> to = slot(step.to);
    const Operand<V> x = operand(slot(step.a));
    const Operand<V> y = operand(slot(step.b));
    const Relation<V> relation = relate(step.op, step.number, x, y);
    to.set(Row::partial, (relation.partial || x.partial || y.partial) ? splat<V>(1) : V{});

    // The slopes' two roundings, and the four of this sum, are within 8 u of `size`.
    const V size = fmadd(vabs(relation.alpha), x.reach, vabs(relation.beta) * y.reach);
    const V carried = fmadd(vabs(relation.alpha), x.remainder, vabs(relation.beta) * y.remainder);
    const V inherited = fmadd(size, units<V>(8), carried) + splat<V>(FormatOf<V>::speck);
    // The affine bound is kept only if it is thinner than the interval, and cannot overflow.
    const V thickness = (relation.offset.hi - relation.offset.lo) + (inherited + inherited);
    Interval<V> range = relation.range;
    const Mask<V> keep = method_.linear
                             ? thickness < range.hi - range.lo && !is_empty(relation.offset) &&
                                   size < splat<V>(FormatOf<V>::largest / 4)
                             : Mask<V>{};
    const V alpha = keep ? relation.alpha : V{};
    const V beta = keep ? relation.beta : V{};
    V reach = set_affine(to, select(keep, relation.offset, range), keep ? inherited : V{});
    if (method_.effects) {
      const V own = (relation.offset.hi - relation.offset.lo) * splat<V>(0.5);
      const V all = size + (own + own) + splat<V>(FormatOf<V>::speck);
      // With no affine bound, nothing says which operand causes the remainder.
      const bool two = step.a.step != step.b.step && step.a.uses != 0 && step.b.uses != 0;
      const V lost = all < infinity<V>() ? reach : (two ? infinity<V>() : reach);
      // A product's remainder is in proportion to each reach, and any other's to their sum.
      const V shared = (x.reach + y.reach) * splat<V>(0.5);
      const bool apart = step.op == Op::multiply || !two;
      add_effects(step, gains(relation.alpha, apart ? x.reach : shared, keep, own, all, lost),
                  gains(relation.beta, apart ? y.reach : shared, keep, own, all, lost));
    }
    TESSERA_UNROLL_IF_FIXED
    for (int i = 0; i < variables_; ++i) {
      if (!step.to.has(i)) continue;
      const V slope =
          fmadd(alpha, row_of(step.a, Row::slopes, i), beta * row_of(step.b, Row::slopes, i));
      to.set(Row::slopes + i, slope);
      reach = add_up(reach, vabs(slope));
    }
    to.set(reach_row(), reach);
    if (method_.linear) range = intersect(range, around(to[Row::centre], reach));
    to.set(Row::lo, range.lo);
    to.set(Row::hi, range.hi);
  }

  // An operand's effects are `carried` over, and the new remainder is shared among the sides by how
  // far each moves the operand.
  struct Gains {
    V carried, added;
  };

  // An affine bound that is kept adds its `own` remainder. One that is not turns `all` of its reach
  // into remainder.
  TESSERA_RULE static Gains gains(V factor, V reach, Mask<V> keep, V own, V all, V remainder) {
    const V inverse = splat<V>(1) / (reach + splat<V>(FormatOf<V>::speck));
    const V added = own * inverse;
    if (!any(!keep)) return {vabs(factor), added};
    const V lost = all < infinity<V>() ? (vabs(factor) + added) / all : inverse * splat<V>(0.5);
    return {keep ? vabs(factor) : V{}, keep ? added : lost * remainder};
  }

  TESSERA_RULE void add_effects(const Instruction<T>& step, Gains a, Gains b) const {
    TESSERA_UNROLL_IF_FIXED
    for (int i = 0; i < variables_; ++i) {
      if (step.to.has(i))
        slot(step.to).set(effects_row() + i, effect(step.a, a, i) + effect(step.b, b, i));
    }
  }

  [[nodiscard]] TESSERA_RULE V effect(Source source, Gains gains, int variable) const {
    if (!source.has(variable)) return V{};
    const Reals<V> rows = slot(source);
    return fmadd(gains.carried + gains.added, rows[effects_row() + variable],
                 gains.added * vabs(rows[Row::slopes + variable]));
  }

  TESSERA_RULE void round_to_half(Source source) const {
    const Reals<V> rows = slot(source);
    const V one = splat<V>(1);
    V remainder = rows[Row::remainder];
    V reach{};
    rows.set(Row::centre, to_half(rows[Row::centre], one, remainder));
    TESSERA_UNROLL_IF_FIXED
    for (int i = 0; i < variables_; ++i) {
      if (!source.has(i)) continue;
      rows.set(Row::slopes + i, to_half(rows[Row::slopes + i], one, remainder));
      reach = add_up(reach, vabs(rows[Row::slopes + i]));
    }
    rows.set(Row::remainder, half_up(remainder));
    rows.set(reach_row(), add_up(reach, rows[Row::remainder]));
    const Interval<V> range = half_outward(Interval<V>{rows[Row::lo], rows[Row::hi]});
    rows.set(Row::lo, range.lo);
    rows.set(Row::hi, range.hi);
  }

  int variables_;
  Method method_;
  Workspace<V> space_;
};

}  // namespace tessera::kernels
