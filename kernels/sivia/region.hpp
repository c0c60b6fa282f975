// A region is a boundary box that may still be split. It is kept with all that its evaluation gave,
// so a later pass can take it out of a tally and split it without evaluating it again.
#pragma once

#include "kernels/sivia/box_bounds.hpp"
#include "kernels/sivia/leaf.hpp"

namespace tessera::kernels {

// The words that follow a region's codes. On a model's own grid three more follow, which it adds to
// the tally's tail: `boundary`, `surely` and `maybe`. Under a distribution, they are the bits of
// the last two as doubles, and 0.
struct RegionWords {
  static constexpr int count = 3;
  static constexpr std::uint64_t share_mask = (std::uint64_t{1} << 40) - 1;

  const std::uint64_t* words;

  [[nodiscard]] TESSERA_RULE std::uint64_t held() const { return words[0] & 0xffffffffU; }
  [[nodiscard]] TESSERA_RULE Peel peels() const { return {static_cast<int>(words[0] >> 32U)}; }
  [[nodiscard]] TESSERA_RULE std::uint64_t surely() const { return words[1] & share_mask; }
  [[nodiscard]] TESSERA_RULE int side() const { return static_cast<int>(words[1] >> 40U & 0xffU); }
  [[nodiscard]] TESSERA_RULE int peel_count() const { return static_cast<int>(words[1] >> 48U); }
  [[nodiscard]] TESSERA_RULE std::uint64_t maybe() const { return words[2] & share_mask; }
  [[nodiscard]] TESSERA_RULE int level() const { return static_cast<int>(words[2] >> 40U); }
};

TESSERA_RULE int region_width(int variables, bool weighs) {
  return variables + RegionWords::count + (weighs ? 3 : 0);
}

template <class T>
TESSERA_RULE bool is_kept_as_region(const ClassifierPlan<T>& plan, int status, int side) {
  return plan.pass.keeps_regions && status == static_cast<int>(BoxStatus::boundary) && side >= 0;
}

template <class T, class V>
TESSERA_RULE void write_region(const ClassifierPlan<T>& plan, Codes<T> cell, Reals<T> bounds,
                               const Decision<V>& decision, int lane, std::uint64_t* to) {
  const auto word = [lane](const Bits<V>& values) {
    return static_cast<std::uint64_t>(in_lane(values, lane) < 0 ? 0 : in_lane(values, lane));
  };
  const Interval<T> share{in_lane(decision.share.lo, lane), in_lane(decision.share.hi, lane)};
  for (int i = 0; i < plan.shape.variables; ++i) *to++ = widen_code<T>(cell[i]);
  *to++ = word(decision.held) | word(decision.peels) << 32U;
  *to++ =
      share_units_down(share.lo) | word(decision.side) << 40U | word(decision.peel_count) << 48U;
  *to++ = share_units_up(share.hi) | word(decision.level) << 40U;
  if (!plan.shape.weighs) return;
  const Reals<T> weight = bounds.from(plan.shape.weight_row());
  if (plan.shape.is_probability) {
    const Interval<double> mass =
        mass_in_set<T>(static_cast<int>(BoxStatus::boundary), {weight[0], weight[1]}, share);
    to[0] = bits_of(mass.lo);
    to[1] = bits_of(mass.hi);
    to[2] = 0;
    return;
  }
  for (int tail = TallyTail::boundary; tail <= TallyTail::maybe; ++tail)
    *to++ =
        weight_units<T>(tail, static_cast<int>(BoxStatus::boundary), {weight[0], weight[1]}, share);
}

}  // namespace tessera::kernels
