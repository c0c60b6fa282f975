// Bounds the share of a box on one side of an affine bound.
//
// With t uniform in [-1, 1]^K, a_i > 0 and h <= 0, the share where sum a_i t_i <= h is the sum over
// all signs s of (prod s_i) max(0, h + sum s_i a_i)^K / (K! prod 2 a_i). Opposite corners differ
// in the sign of their sum, so only one of each pair counts.
#pragma once

#include "kernels/enclosure/batch.hpp"
#include "kernels/interval/elementary.hpp"

namespace tessera::kernels {

inline constexpr int max_cut_sides = 8;

// An affine bound scaled so that its largest slope is 1. Slopes and heights lie on a grid coarse
// enough that all their sums are exact; only the powers and the final sums round. The largest
// `Sides` slopes are kept, and the others become remainder.
template <class V, int Sides>
class Cut {
 public:
  TESSERA_RULE Cut(Reals<V> value, int variables)
      : Cut(value[Row::centre], value[Row::remainder], value.from(Row::slopes), variables) {}

  // With `drops_steepest`, the largest slope becomes remainder too.
  TESSERA_RULE Cut(V centre, V remainder, Reals<V> slopes, int variables,
                   bool drops_steepest = false)
      : centre_(centre) {
    V dropped{}, steepest{};
    for (V& slope : slopes_) slope = V{};
    for (int i = 0; i < variables; ++i) {
      V size = vabs(slopes[i]);
      if (drops_steepest) {
        const V smaller = finite_min(steepest, size);
        steepest = finite_max(steepest, size);
        size = smaller;
      }
      TESSERA_UNROLL
      for (V& slope : slopes_) {
        const V smaller = finite_min(slope, size);
        slope = finite_max(slope, size);
        size = smaller;
      }
      dropped = add_up(dropped, size);
    }
    const V speck = splat<V>(FormatOf<V>::speck);
    scale_ = splat<V>(1) / vmax(slopes_[0], speck);
    usable_ = slopes_[0] > speck && scale_ > speck && remainder < infinity<V>();
    remainder_ =
        mul_up(add_up(remainder, drops_steepest ? add_up(dropped, steepest) : dropped), scale_);

    // A slope stays while the cancellation that it brings costs less than it would as remainder.
    Mask<V> kept = V{} == V{};
    product_ = splat<V>(1);
    extent_ = V{};
    sides_ = Bits<V>{};
    TESSERA_UNROLL
    for (V& slope : slopes_) {
      slope = on_grid(slope * scale_);
      kept = kept && slope * slope * product_ > units<V>(8);
      product_ = kept ? product_ * slope : product_;
      extent_ = kept ? extent_ + slope : extent_;
      sides_ = kept ? sides_ + 1 : sides_;
      remainder_ = kept ? remainder_ : add_up(remainder_, slope);
    }
    // Each slope and a height moved by under a grid step, scaling included.
    remainder_ = add_up(remainder_, splat<V>((Sides + 1) * grid));
  }

  // Encloses the share where the value is below `level` (above it, for `sign` -1), where the level
  // lies between `surely` and `maybe`. Lanes that are not `wanted` get [0, 1].
  [[nodiscard]] TESSERA_RULE Interval<V> share_below(V surely, V maybe, V sign,
                                                     Mask<V> wanted) const {
    const V one = splat<V>(1);
    const V centre = sign * centre_;
    // A strict target interval's end is one number past its true level.
    const V low =
        sub_down(mul_down(sub_down(next_down(sign * surely), centre), scale_), remainder_);
    const V high = add_up(mul_up(sub_up(sign * maybe, centre), scale_), remainder_);
    // Not a number, from infinite terms, falls to the safe end.
    const Interval<V> heights{on_grid(vmin(vmax(low, -extent_), extent_)),
                              on_grid(vmax(vmin(high, extent_), -extent_))};
    Interval<V> share{V{}, one};
    share_with<Sides>(heights, wanted && usable_, share);
    return intersect(share, Interval<V>{V{}, one});
  }

 private:
  static constexpr double grid = 16 * FormatOf<V>::unit;  // sums stay under 16

  TESSERA_RULE static V on_grid(V x) {
    // Numbers from 8 to 16 are a grid step apart.
    const V eight = splat<V>(8);
    return flip_by((vabs(x) + eight) - eight, x);
  }

  // For one height, these sum the corners' powers that count positively and negatively.
  struct Sums {
    V plus{}, minus{};
  };

  template <int K>
  TESSERA_RULE void share_with(Interval<V> heights, Mask<V> wanted, Interval<V>& share) const {
    const Mask<V> mine = wanted && sides_ == K;
    if (any(mine)) {
      Sums low;
      Sums high;
      add_corners<K, 1, false>(slopes_[0], -vabs(heights.lo), -vabs(heights.hi), low, high);
      constexpr double factor = inverse_factorial(K) / (1 << K);
      const V scale = splat<V>(factor) / product_;
      share = select(
          mine,
          Interval<V>{finish<K>(low, scale, heights.lo).lo, finish<K>(high, scale, heights.hi).hi},
          share);
    }
    if constexpr (K > 1) share_with<K - 1>(heights, wanted, share);
  }

  template <int K, int Side, bool Odd>
  TESSERA_RULE void add_corners(V sum, V low, V high, Sums& lows, Sums& highs) const {
    if constexpr (Side == K) {
      add_power<K, Odd>(sum, low, lows);
      add_power<K, Odd>(sum, high, highs);
    } else {
      add_corners<K, Side + 1, Odd>(sum + slopes_[Side], low, high, lows, highs);
      add_corners<K, Side + 1, !Odd>(sum - slopes_[Side], low, high, lows, highs);
    }
  }

  template <int K, bool Odd>
  TESSERA_RULE static void add_power(V sum, V height, Sums& sums) {
    const V d = finite_max(height + vabs(sum), V{});
    const V square = d * d;
    const V half = K < 2   ? splat<V>(1)
                   : K < 4 ? d
                   : K < 6 ? square
                   : K < 8 ? square * d
                           : square * square;  // d^(K/2)
    if constexpr (K % 2 == 0) {
      V& total = Odd ? sums.minus : sums.plus;
      total = fmadd(half, half, total);
    } else {  // the opposite corner has the other sign
      const V power = half * half * d;
      const Mask<V> negative = Odd ? sum > V{} : sum < V{};
      sums.plus += negative ? V{} : power;
      sums.minus += negative ? power : V{};
    }
  }

  // Up to six sides, the powers err by 4 u, each sum by 16 u, and the difference, scale and product
  // by 10 u. With eight, these are 6 u, 64 u and 12 u.
  template <int K>
  TESSERA_RULE static Interval<V> finish(const Sums& sums, V scale, V height) {
    const V tail = (sums.plus - sums.minus) * scale;
    const V error = (sums.plus + sums.minus) * scale * units<V>(K <= 6 ? 32 : 96);
    const Interval<V> share = around(tail, error);
    const V one = splat<V>(1);
    return select(height > V{}, Interval<V>{sub_down(one, share.hi), sub_up(one, share.lo)}, share);
  }

  V centre_, scale_, remainder_, product_, extent_;
  V slopes_[Sides];
  Bits<V> sides_;
  Mask<V> usable_;
};

}  // namespace tessera::kernels
