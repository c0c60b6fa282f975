// Bounds a program over a box: each value has its natural interval and a plane with slack, and
// each of the two trims the other.
#pragma once

#include "kernels/enclosure/relation.hpp"

namespace tessera::kernels {

// A slot is the rows of `Row`, and one more for `reach`.
TESSERA_RULE int rows_per_slot(int variables) { return rows_per_value(variables) + 1; }

template <class V>
class Interpreter {
 public:
  using T = Real<V>;

  TESSERA_RULE Interpreter(const ProgramView<T>& program, Reals<V> slots)
      : program_(program), slots_(slots), reach_row_(rows_per_value(program.variables)) {}

  TESSERA_RULE void run(Codes<V> cells, Reals<V> inputs, Reals<V> outputs) const {
    for (int at = 0; at < program_.length; ++at) {
      const Instruction<T> step = program_.instructions[at];
      if (step.op == Op::output) {
        copy_value(slot(step.a), outputs.from(step.number * reach_row_));
      } else if (step.op == Op::input) {
        copy_value(inputs.from(step.number * reach_row_), slot(step.to));
        set_reach(slot(step.to));
      } else if (step.op == Op::constant || step.op == Op::variable) {
        begin_value(step, cells);
      } else {
        operate(step);
      }
    }
  }

 private:
  [[nodiscard]] TESSERA_RULE Reals<V> slot(int number) const {
    return slots_.from(number * (reach_row_ + 1));
  }

  [[nodiscard]] TESSERA_RULE Operand<V> operand(Reals<V> rows) const {
    return {{rows[Row::lo], rows[Row::hi]},
            rows[Row::centre],
            rows[Row::slack],
            rows[reach_row_],
            rows[Row::partial] != V{}};
  }

  TESSERA_RULE void copy_value(Reals<V> from, Reals<V> to) const {
    for (int row = 0; row < reach_row_; ++row) to.set(row, from[row]);
  }

  TESSERA_RULE void set_reach(Reals<V> rows) const {
    V reach = rows[Row::slack];
    for (int i = 0; i < program_.variables; ++i) reach = add_up(reach, vabs(rows[Row::slopes + i]));
    rows.set(reach_row_, reach);
  }

  // A variable is middle + radius (c + r t), where the domain's middle and radius are enclosed.
  TESSERA_RULE void begin_value(const Instruction<T>& step, Codes<V> cells) const {
    Interval<V> offset{splat<V>(step.value.lo), splat<V>(step.value.hi)};
    Interval<V> range = offset;
    V slope{};
    if (step.op == Op::variable) {
      const Interval<V> radius{splat<V>(step.radius.lo), splat<V>(step.radius.hi)};
      const V r = unit_radius<V>(cells[step.number]);
      offset = offset + radius * point(unit_centre<V>(cells[step.number]));
      slope = mul_down(radius.lo, r);
      const V widest = mul_up(radius.hi, r);
      range = offset + Interval<V>{-widest, widest};
      offset = offset + around(V{}, sub_up(widest, slope));
    }
    const Reals<V> to = slot(step.to);
    const V slack = set_plane(to, offset, V{});
    for (int i = 0; i < program_.variables; ++i)
      to.set(Row::slopes + i, i == step.number ? slope : V{});
    to.set(Row::lo, range.lo);
    to.set(Row::hi, range.hi);
    to.set(Row::partial, V{});
    to.set(reach_row_, add_up(slack, slope));
  }

  // Centres the plane in `offset`, and returns its slack. An unbounded offset gives no plane.
  TESSERA_RULE static V set_plane(Reals<V> to, Interval<V> offset, V inherited) {
    const V middle = midpoint(offset);
    const Mask<V> bounded = vabs(middle) < infinity<V>() && !is_empty(offset);
    const V slack = bounded ? add_up(radius_about(offset, middle), inherited) : infinity<V>();
    to.set(Row::centre, bounded ? middle : V{});
    to.set(Row::slack, slack);
    return slack;
  }

  // The result may take the slot of an operand. An operation of one operand has b equal to a.
  TESSERA_RULE void operate(const Instruction<T>& step) const {
    const Reals<V> a = slot(step.a);
    const Reals<V> b = slot(step.b);
    const Reals<V> to = slot(step.to);
    const Operand<V> x = operand(a);
    const Operand<V> y = operand(b);
    const Relation<V> relation = relate(step.op, step.number, x, y);
    to.set(Row::partial, (relation.partial || x.partial || y.partial) ? splat<V>(1) : V{});

    Interval<V> range = relation.range;
    if (program_.linear) {
      // The slopes' two roundings, and the four of this sum, are within 8 u of `size`.
      const V size = fmadd(vabs(relation.alpha), x.reach, vabs(relation.beta) * y.reach);
      const V carried = fmadd(vabs(relation.alpha), x.slack, vabs(relation.beta) * y.slack);
      const V inherited = fmadd(size, units<V>(8), carried) + splat<V>(FormatOf<V>::speck);
      // The plane is kept only if it is thinner than the interval, and cannot overflow.
      const V thickness = (relation.offset.hi - relation.offset.lo) + (inherited + inherited);
      const Mask<V> keep = thickness < range.hi - range.lo && !is_empty(relation.offset) &&
                           size < splat<V>(FormatOf<V>::largest / 4);
      const V alpha = keep ? relation.alpha : V{};
      const V beta = keep ? relation.beta : V{};
      V reach = set_plane(to, select(keep, relation.offset, range), keep ? inherited : V{});
      for (int row = Row::slopes; row < reach_row_; ++row) {
        const V slope = fmadd(alpha, a[row], beta * b[row]);
        to.set(row, slope);
        reach = add_up(reach, vabs(slope));
      }
      to.set(reach_row_, reach);
      range = intersect(range, around(to[Row::centre], reach));
    } else {
      to.set(Row::slack, infinity<V>());
      to.set(Row::centre, V{});
      for (int row = Row::slopes; row <= reach_row_; ++row) to.set(row, V{});
    }
    to.set(Row::lo, range.lo);
    to.set(Row::hi, range.hi);
  }

  const ProgramView<T>& program_;
  Reals<V> slots_;
  int reach_row_;
};

}  // namespace tessera::kernels
