// Decides from a box's bounds whether it is inner, outer or boundary, or is to be split.
#pragma once

#include "kernels/sivia/branching.hpp"
#include "kernels/sivia/contractor.hpp"

namespace tessera::kernels {

template <class V>
TESSERA_RULE Bits<V> status_code(BoxStatus status) {
  return splat_bits<V>(static_cast<int>(status));
}

template <class V, int N>
TESSERA_RULE Decision<V> classify(const BoxBounds<V, N>& box, Bits<V> held) {
  const V one = splat<V>(1);
  const RangeStatus<V> ranges = box.read_ranges(held);
  Mask<V> outer = ranges.lost.lo >= one || (held & known_outer) != 0;
  Decision<V> decision{
      status_code<V>(BoxStatus::inner), splat_bits<V>(-1), {}, {}, {V{}, one}, ranges.held, {}, {}};
  V room[N] = {};  // 2 to the halvings that each side has left
  box.each_side([&](int i) {
    const V radius = unit_radius<V>(box.cells[i]);
    decision.depth += FormatOf<V>::bias - (bits_of(radius) >> FormatOf<V>::mantissa);
    room[i] = radius * splat<V>(box.plan.fineness[i]);
  });
  Mask<V> undecided = !outer && ranges.lost.hi > V{};
  if (any(undecided)) {
    Interval<V> sides[N];
    for (Interval<V>& side : sides) side = {-one, one};
    if (box.plan.contracts)
      outer = outer || (undecided && contract(box, ranges.held, undecided, sides));
    undecided = undecided && !outer;
    const Mask<V> split = choose_split(box, ranges, undecided, room, sides, decision);
    const Mask<V> peels = box.plan.pass.keeps_regions ? undecided && decision.side >= 0 : split;
    if (box.plan.contracts && any(peels)) peel(box, peels, room, sides, decision);
    if (box.plan.pass.takes_shares) undecided = undecided && !(decision.share.lo > V{});
    decision.status = split ? status_code<V>(BoxStatus::split)
                            : (undecided ? status_code<V>(BoxStatus::boundary) : decision.status);
  }
  decision.status = outer ? status_code<V>(BoxStatus::outer) : decision.status;
  return decision;
}

// Calls `run(size)` with the N of `BoxBounds` for this number of variables.
template <class Run>
void with_classifier_size(int variables, const Run& run) {
  if (variables <= 2) return run(std::integral_constant<int, 2>{});
  if (variables <= 4) return run(std::integral_constant<int, 4>{});
  if (variables <= 6) return run(std::integral_constant<int, 6>{});
  run(std::integral_constant<int, max_variables>{});
}

}  // namespace tessera::kernels
