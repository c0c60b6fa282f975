// An interval for each value of a program, and the rules that confine an operation's operands to
// what can give its result.
#pragma once

#include "kernels/enclosure/relation.hpp"

namespace tessera::kernels {

template <class V>
class Tape {
 public:
  using T = Real<V>;

  // There are two rows for each instruction.
  TESSERA_RULE explicit Tape(Reals<V> rows) : rows_(rows) {}

  [[nodiscard]] TESSERA_RULE Interval<V> value(Source source) const {
    return {rows_[2 * source.step], rows_[2 * source.step + 1]};
  }

  TESSERA_RULE void set(Source source, Interval<V> x) const {
    rows_.set(2 * source.step, x.lo);
    rows_.set(2 * source.step + 1, x.hi);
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

  // Nothing goes back through sin, cos, tan, atan2, sign, floor, erf or an inverse hyperbolic
  // function.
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

 private:
  // Encloses a factor, given the product z and the other factor y.
  TESSERA_RULE static Interval<V> factor(Interval<V> z, Interval<V> y) {
    return select(has_zero(z) && has_zero(y), entire<V>(), z / y);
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

  Reals<V> rows_;
};

}  // namespace tessera::kernels
