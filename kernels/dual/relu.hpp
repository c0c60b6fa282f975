// A ReLU, max(z, leak z), whose z may have either sign at the root. It has one dual variable: the
// slope of its lower line until it is split, and then the multiplier of that split.
#pragma once

#include "kernels/dual/columns.hpp"

namespace tessera::kernels::dual {

struct Relu {
  // The side is 1 or -1 where z is known to have that sign, and otherwise 0.
  enum Row : int { side, dual, best_dual, coefficient, mean, rows };
  // A unit is the dual variable, with one of these in its last two bits.
  enum State : Unit { fresh, unsplit, lower, upper };
  static constexpr int units = 1;

  double leak;
  float near_leak;

  template <class V>
  TESSERA_RULE void load(const Slot& slot, Rows<V> own, const Unit* record, int split,
                         int lane) const {
    const Unit unit = split < 0 ? record[0] : lower + split, state = unit & 3U;
    own.at(side)[lane] = state == upper ? 1.0F : state == lower ? -1.0F : 0.0F;
    own.at(dual)[lane] = state != fresh       ? __builtin_bit_cast(float, unit & ~3U)
                         : slot.hi > -slot.lo ? 1.0F
                                              : near_leak;
  }

  template <class V>
  TESSERA_RULE void prepare(const Slot& /*slot*/, Rows<V> own) const {
    own.set(mean, V{});
  }

  TESSERA_RULE void save(Rows<float> own, bool takes_last, Unit* record) const {
    const Unit state = own[side] > 0 ? upper : own[side] < 0 ? lower : unsplit;
    record[0] = (unit_of(own[takes_last ? dual : best_dual]) & ~3U) | state;
  }

  template <class V>
  [[nodiscard]] TESSERA_RULE V slope_of(const Slot& slot, V sign, V variable, V factor) const {
    const V below = splat<V>(is_single<V> ? near_leak : leak);
    return sign > V{}     ? splat<V>(1)
           : sign < V{}   ? below
           : factor > V{} ? variable
                          : splat<V>(slot.chord);
  }

  template <class V>
  TESSERA_RULE Pulled<V> pull(const Slot& slot, Rows<V> own, V factor) const {
    const V sign = own[side], variable = own[dual];
    own.set(coefficient, factor);
    return {fmadd(factor, slope_of(slot, sign, variable, factor), -sign * variable),
            sign == V{} ? vmin(factor, V{}) * splat<V>(slot.lift) : V{}};
  }

  template <class V>
  TESSERA_RULE V push(const Slot& slot, Rows<V> own, V z, const Ascent<V>& ascent) const {
    const V sign = own[side], variable = own[dual], factor = own[coefficient];
    if (any(ascent.is_best)) own.set(best_dual, ascent.is_best ? variable : own[best_dual]);
    own.set(mean, fmadd(z - own[mean], ascent.weight, own[mean]));
    const V gradient = z * splat<V>(slot.inverse_radius);
    const V scale = ascent.size * splat<V>(slot.inverse_radius);
    const Mask<V> is_split = sign != V{};
    // A multiplier's step grows with it, as the best one may be far larger than any coefficient.
    const V step =
        ascent.rate * (is_split ? variable + scale : scale) * gradient /
        (ascent.softened(gradient) * (is_split ? splat<V>(1) : ascent.stiffness(factor, scale)));
    own.set(dual, is_split       ? vmax(fmadd(-sign, step, variable), V{})
                  : factor > V{} ? clamped(variable + step, splat<V>(near_leak), splat<V>(1))
                                 : variable);
    return fmadd(slope_of(slot, sign, variable, factor), z,
                 is_split || factor > V{} ? V{} : splat<V>(slot.lift));
  }

  // Whatever the new coefficient is, factor × ReLU - coefficient × z is least at an end or at 0.
  template <class V>
  TESSERA_RULE Pulled<V> prove(const Slot& slot, Rows<V> own, V factor, Mask<V> takes_last,
                               V& magnitude) const {
    const V sign = own[side], variable = takes_last ? own[dual] : own[best_dual];
    const V next = fmadd(factor, slope_of(slot, sign, variable, factor), -sign * variable);
    const V lo = sign > V{} ? V{} : splat<V>(slot.lo), hi = sign < V{} ? V{} : splat<V>(slot.hi);
    magnitude = vabs(next);
    return {next, vmin(vmin(fmadd(factor, splat<V>(leak), -next) * lo, (factor - next) * hi), V{})};
  }

  // A wide neuron is worth more than the height of its triangle alone suggests. It is worth less
  // where the relaxed solution lies near its kink, as both parts then hold that solution.
  template <class V>
  TESSERA_RULE Gain<V> gain(const Slot& slot, Rows<V> own, V factor) const {
    const V z = clamped(own[mean], splat<V>(slot.lo), splat<V>(slot.hi));
    const V error =
        fmadd(splat<V>(slot.chord), z, splat<V>(slot.lift)) - vmax(z, z * splat<V>(leak));
    const float width = vsqrt(-slot.lo) * vsqrt(slot.hi) * (1 - near_leak);
    const V size = own[side] == V{} ? vmax(splat<V>(width) - error, splat<V>(slot.lift / 4)) : V{};
    return {factor < V{} ? size : V{}, size};
  }
};

}  // namespace tessera::kernels::dual
