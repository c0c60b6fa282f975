// Combines constraints: all of them, any of them, or all but some. Each stands here for the share
// of a box on which it fails, which is [0, 0] if it is proved and [1, 1] if it is refuted.
#pragma once

#include "kernels/sivia/pass.hpp"

namespace tessera::kernels {

// The members of one gate so far.
template <class V>
struct Members {
  V failed, open;       // how many are refuted, and how many undecided
  Interval<V> sum;      // the sum of the open members' shares
  Interval<V> extreme;  // their largest lower and least upper end

  TESSERA_RULE static Members none() { return {V{}, V{}, point(V{}), {V{}, splat<V>(1)}}; }

  TESSERA_RULE void add(Interval<V> lost) {
    const V one = splat<V>(1);
    const Mask<V> is_open = lost.lo < one && lost.hi > V{};
    failed += lost.lo < one ? V{} : one;
    open += is_open ? one : V{};
    sum = select(is_open, Interval<V>{add_down(sum.lo, lost.lo), add_up(sum.hi, lost.hi)}, sum);
    extreme = select(is_open, intersect(extreme, lost), extreme);
  }

  // The gate fails where f more of its open members do. Counting the failures at each point bounds
  // that share from both sides; for f = 1 and f = open, these are Frechet's bounds.
  [[nodiscard]] TESSERA_RULE Interval<V> lost(int spare) const {
    const V one = splat<V>(1);
    const V f = splat<V>(spare + 1) - failed;
    const V lo = div_down(sub_down(sum.lo, f - one), open - f + one);
    const V hi = div_up(sum.hi, f);
    const Interval<V> share{vmax(lo, f == one ? extreme.lo : V{}),
                            vmin(hi, f == open ? extreme.hi : one)};
    return select(f < one, point(one), select(f > open, point(V{}), share));
  }
};

// Takes the target intervals in order. All that stand outside any gate must hold.
template <class V>
class Logic {
 public:
  using Stack = Members<V>[deepest_gate];

  TESSERA_RULE Logic(const Gate* gates, Stack& stack) : gate_(gates), stack_(stack) {}

  Interval<V> lost{};
  Bits<V> held{};  // the target intervals within gates that hold
  Bits<V> idle{};  // and within those that fail

  TESSERA_RULE void add(const TargetInterval<Real<V>>& target, Interval<V> share) {
    for (int k = 0; k < target.opens; ++k) stack_[depth_++] = Members<V>::none();
    for (int k = 0; k < target.closes; ++k, ++gate_) {
      stack_[--depth_].add(share);
      share = stack_[depth_].lost(gate_->spare);
      held |= share.hi > V{} ? Bits<V>{} : splat_bits<V>(gate_->members);
      idle |= share.lo < splat<V>(1) ? Bits<V>{} : splat_bits<V>(gate_->members);
    }
    if (depth_ > 0) return stack_[depth_ - 1].add(share);
    lost = {vmax(lost.lo, share.lo), add_up(lost.hi, share.hi)};
  }

 private:
  const Gate* gate_;
  Stack& stack_;
  int depth_ = 0;
};

}  // namespace tessera::kernels
