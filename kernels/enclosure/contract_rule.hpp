// Forward-backward propagation, from Benhamou and others, "Revising hull and box consistency":
// intervals go forward through a program, and the limits on its outputs go back to its variables.
// It runs only on a box whose affine bounds are loose, as tight ones contract it better for free.
#pragma once

#include "kernels/enclosure/relation.hpp"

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
      const Interval<V> z = value(step.to);
      nothing = nothing || is_empty(z);
      if (step.op == Op::variable) {
        const Interval<V> unit = (z - spread<V>(step.value)) / spread<V>(step.radius);
        const Bits<V> code = cells_[step.number];
        set_side(to, step.number,
                 (unit - point(unit_centre<V>(code))) / point(unit_radius<V>(code)));
      } else if (step.op != Op::constant) {
        backward(step, z);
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

  [[nodiscard]] TESSERA_RULE Interval<V> value(Source source) const {
    return {tape_[2 * source.step], tape_[2 * source.step + 1]};
  }

  TESSERA_RULE void set(Source source, Interval<V> x) const {
    tape_.set(2 * source.step, x.lo);
    tape_.set(2 * source.step + 1, x.hi);
  }

  TESSERA_RULE void confine(Source source, Interval<V> x) const {
    x = intersect(value(source), x);
    set(source, empty_if(is_empty(x), x));
  }

  // Confines a value to the numbers of either sign whose magnitude is in `size`.
  TESSERA_RULE void confine_size(Source source, Interval<V> size) const {
    const Interval<V> above = intersect(value(source), size);
    const Interval<V> below = intersect(value(source), -size);
    set(source, hull(empty_if(is_empty(above), above), empty_if(is_empty(below), below)));
  }

  TESSERA_RULE void forward(const Instruction<T>& step) const {
    if (step.op == Op::output) return confine(step.a, spread<V>(step.value));
    if (step.op == Op::constant) return set(step.to, spread<V>(step.value));
    if (step.op == Op::variable) {
      const Bits<V> code = cells_[step.number];
      const Interval<V> unit = around(unit_centre<V>(code), unit_radius<V>(code));
      return set(step.to, spread<V>(step.value) + spread<V>(step.radius) * unit);
    }
    set(step.to, relate<V>(step.op, step.number, {value(step.a), V{}, V{}, V{}, Mask<V>{}},
                           {value(step.b), V{}, V{}, V{}, Mask<V>{}})
                     .range);
  }

  // Encloses a factor, given the product z and the other factor y.
  TESSERA_RULE static Interval<V> factor(Interval<V> z, Interval<V> y) {
    return select(has_zero(z) && has_zero(y), entire<V>(), z / y);
  }

  // Nothing goes back through sin, cos, tan, atan2 or sign.
  TESSERA_RULE void backward(const Instruction<T>& step, Interval<V> z) const {
    const Interval<V> one = constant<V>(1);
    const Interval<V> positive{vmax(z.lo, V{}), z.hi};
    switch (step.op) {
      case Op::add: confine(step.a, z - value(step.b)); return confine(step.b, z - value(step.a));
      case Op::subtract:
        confine(step.a, z + value(step.b));
        return confine(step.b, value(step.a) - z);
      case Op::multiply:
        confine(step.a, factor(z, value(step.b)));
        return confine(step.b, factor(z, value(step.a)));
      case Op::min:
      case Op::max: {
        const Interval<V> side =
            select(step.op == Op::min ? V{} == V{} : Mask<V>{}, Interval<V>{z.lo, infinity<V>()},
                   Interval<V>{-infinity<V>(), z.hi});
        confine(step.a, select(is_empty(intersect(value(step.b), z)), z, side));
        return confine(step.b, select(is_empty(intersect(value(step.a), z)), z, side));
      }
      case Op::negate: return confine(step.a, -z);
      case Op::abs: return confine_size(step.a, positive);
      case Op::reciprocal: return confine(step.a, one / z);
      case Op::square: return confine_size(step.a, sqrt_image(z).range);
      case Op::sqrt: return confine(step.a, square(positive));
      case Op::power:
      case Op::real_power: return take_root(step, z);
      case Op::log: return confine(step.a, exp_image(z).range);
      case Op::asin:
      case Op::acos: return confine(step.a, sine_image(z, step.op == Op::acos ? 1 : 0).range);
      case Op::atan: return confine(step.a, tan_image(z).range);
      case Op::exp:
      case Op::sinh:
      case Op::cosh:
      case Op::tanh:
      case Op::logistic: return take_logarithm(step, z);
      default: return;
    }
  }

  TESSERA_RULE void take_root(const Instruction<T>& step, Interval<V> z) const {
    const bool is_integer = step.op == Op::power;
    const Interval<V> exponent = is_integer ? constant<V>(step.number) : value(step.b);
    const Interval<V> size = select(has_zero(exponent), Interval<V>{V{}, infinity<V>()},
                                    real_power_image(abs(z), constant<V>(1) / exponent).range);
    if (!is_integer) return confine(step.a, size);
    confine_size(step.a, size);
    if (step.number % 2 != 0) confine_sign(step.a, z);
  }

  TESSERA_RULE void confine_sign(Source source, Interval<V> z) const {
    confine(source, {z.lo >= V{} ? V{} : -infinity<V>(), z.hi <= V{} ? V{} : infinity<V>()});
  }

  // These five are all inverted by the logarithm of something algebraic.
  TESSERA_RULE void take_logarithm(const Instruction<T>& step, Interval<V> z) const {
    const Interval<V> one = constant<V>(1);
    const bool by_size = step.op == Op::sinh || step.op == Op::cosh;
    Interval<V> inside = z;
    if (by_size) inside = abs(z) + sqrt_image(square(z) + (step.op == Op::sinh ? one : -one)).range;
    if (step.op == Op::tanh) inside = (one + z) / (one - z);
    if (step.op == Op::logistic) inside = z / (one - z);
    const Interval<V> x = log_image(inside).range * constant<V>(step.op == Op::tanh ? 0.5 : 1);
    by_size ? confine_size(step.a, x) : confine(step.a, x);
    if (step.op == Op::sinh) confine_sign(step.a, z);
  }

  const ProgramView<T>& program_;
  Codes<V> cells_;
  Reals<V> tape_;
};

}  // namespace tessera::kernels
