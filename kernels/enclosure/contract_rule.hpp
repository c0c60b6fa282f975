// Forward-backward propagation, from Benhamou and others, "Revising hull and box consistency":
// intervals go forward through a program, and the limits on its outputs go back to its variables.
// It runs only on a box whose affine bounds are loose, as tight ones contract it better for free.
#pragma once

#include "kernels/enclosure/tape.hpp"

namespace tessera::kernels {

template <class V>
class Contractor {
 public:
  using T = Real<V>;

  // `tape` has two rows for each instruction.
  TESSERA_RULE Contractor(const ProgramView<T>& program, Codes<V> cells, Reals<V> tape)
      : program_(program), cells_(cells), tape_(tape) {}

  TESSERA_RULE void run(Bits<V> held, Reals<V> bounds) const {
    const Mask<V> wanted = is_loose(held, bounds);
    const Reals<V> to = bounds.from(program_.outputs * rows_per_value(program_.variables));
    to.set(ContractionRow::done, wanted ? splat<V>(1) : V{});
    if (!any(wanted)) return;
    for (int i = 0; i < program_.variables; ++i) set_side(to, i, entire<V>());
    for (int at = 0; at < program_.length; ++at) {
      if (program_.instructions[at].required) forward(program_.instructions[at]);
    }
    Mask<V> nothing{};
    for (int at = program_.length - 1; at >= 0; --at) {
      const Instruction<T>& step = program_.instructions[at];
      if (!step.required || step.op == Op::output) continue;
      const Interval<V> z = tape_.value(step.to);
      nothing = nothing || is_empty(z);
      if (step.op == Op::variable) {
        const Interval<V> unit = (z - spread<V>(step.value)) / spread<V>(step.radius);
        const Bits<V> code = cells_[step.number];
        set_side(to, step.number,
                 (unit - point(unit_centre<V>(code))) / point(unit_radius<V>(code)));
      } else if (step.op != Op::constant) {
        tape_.backward(step, z);
      }
    }
    to.set(ContractionRow::done, wanted ? (nothing ? splat<V>(-1) : splat<V>(1)) : V{});
  }

 private:
  [[nodiscard]] TESSERA_RULE Mask<V> is_loose(Bits<V> held, Reals<V> bounds) const {
    Mask<V> loose{};
    Mask<V> refuted{};
    for (int at = 0; at < program_.length; ++at) {
      const Instruction<T>& step = program_.instructions[at];
      if (step.op != Op::output || !step.required) continue;
      const Mask<V> open = (held & held_bit(step.number)) == 0;
      if (!any(open)) continue;
      const Reals<V> rows = bounds.from(step.number * rows_per_value(program_.variables));
      const Interval<V> range{rows[Row::lo], rows[Row::hi]};
      const Interval<V> limits = spread<V>(step.value);
      V rise{};
      for (int i = 0; i < program_.variables; ++i) rise += vabs(rows[Row::slopes + i]);
      refuted = refuted || (open && is_empty(intersect(range, limits)));
      loose =
          loose || (open && !(rows[Row::remainder] < rise) &&
                    (range.lo < limits.lo || range.hi > limits.hi || rows[Row::partial] != V{}));
    }
    return loose && !refuted;
  }

  TESSERA_RULE static void set_side(Reals<V> to, int variable, Interval<V> t) {
    to.set(ContractionRow::sides + 2 * variable, t.lo);
    to.set(ContractionRow::sides + 2 * variable + 1, t.hi);
  }

  TESSERA_RULE void forward(const Instruction<T>& step) const {
    if (step.op == Op::output) return tape_.confine(step.a, spread<V>(step.value));
    if (step.op == Op::constant) return tape_.set(step.to, spread<V>(step.value));
    if (step.op == Op::variable) {
      const Bits<V> code = cells_[step.number];
      const Interval<V> unit = around(unit_centre<V>(code), unit_radius<V>(code));
      return tape_.set(step.to, spread<V>(step.value) + spread<V>(step.radius) * unit);
    }
    tape_.set(step.to,
              relate<V>(step.op, step.number, {tape_.value(step.a), V{}, V{}, V{}, Mask<V>{}},
                        {tape_.value(step.b), V{}, V{}, V{}, Mask<V>{}})
                  .range);
  }

  const ProgramView<T>& program_;
  Codes<V> cells_;
  Tape<V> tape_;
};

}  // namespace tessera::kernels
