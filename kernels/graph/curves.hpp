// The smooth functions of a graph: those of formulas, and softplus. Each gets two lines that
// enclose it over an interval.
#pragma once

#include "kernels/enclosure/relation.hpp"
#include "kernels/graph/function.hpp"

namespace tessera::kernels::graph {

template <class V>
TESSERA_RULE Interval<V> softplus_at(V x) {
  const Interval<V> rest = log_image(constant<V>(1) + exp_at(-vabs(x))).range;
  const V base = vmax(x, V{});
  return {add_down(base, vmax(rest.lo, V{})), add_up(base, rest.hi)};
}

template <class V>
TESSERA_RULE Curve<V> curve_of(const Function& f, Interval<V> x) {
  if (f.op != Op::softplus) {
    const int exponent = f.op == Op::power ? static_cast<int>(f.parameter.lo) : 0;
    return kernels::curve_of(f.op, x, exponent, spread<V>(f.parameter));
  }
  Interval<V> ends[2];
  for (int end = 0; end < 2; ++end) ends[end] = softplus_at(end == 0 ? x.lo : x.hi);
  const Interval<V> slope = logistic_image(x).range;
  return {x, rising(is_empty(x), ends[0], ends[1]), slope * (constant<V>(1) - slope), Mask<V>{}};
}

// Wherever f is defined on an interval, it lies in `range`, and f(x) - slope x lies in `offset`.
template <class V>
struct Band {
  Interval<V> range, offset;
  V slope;
  Mask<V> partial;
};

// The slope is the chord's. The interval is cut into pieces, and on each, f - slope x differs from
// its own chord by -f''(z) (x - a)(b - x) / 2 for some z. A band that is wider than the range, as
// for an unbounded operand, gives way to the range.
template <class V>
TESSERA_RULE Band<V> band_of(const Function& f, Interval<V> x) {
  constexpr int pieces = 4;
  Curve<V> curves[pieces];
  const V step = (x.hi - x.lo) * splat<V>(1.0 / pieces);
  V from = x.lo;
  for (int i = 0; i < pieces; ++i) {
    const V to = i + 1 < pieces && step < infinity<V>() ? vmin(from + step, x.hi) : x.hi;
    curves[i] = curve_of(f, select(from < infinity<V>(), Interval<V>{from, to}, x));
    from = to;
  }
  const V slope = (curves[pieces - 1].image.at_hi.lo - curves[0].image.at_lo.lo) / (x.hi - x.lo);
  Band<V> band{empty<V>(), empty<V>(), slope, Mask<V>{}};
  for (int i = 0; i < pieces; ++i) {
    const Curve<V>& piece = curves[i];
    const Interval<V> line[2]{{mul_down(slope, piece.over.lo), mul_up(slope, piece.over.lo)},
                              {mul_down(slope, piece.over.hi), mul_up(slope, piece.over.hi)}};
    const V width = sub_up(piece.over.hi, piece.over.lo);
    const Interval<V> sag{V{}, mul_up(mul_up(width, width), splat<V>(0.125))};
    const Interval<V> by_curvature =
        hull(piece.image.at_lo - line[0], piece.image.at_hi - line[1]) - piece.curvature * sag;
    const Interval<V> offset =
        intersect(select(by_curvature.lo <= by_curvature.hi, by_curvature, entire<V>()),
                  piece.image.range - hull(line[0], line[1]));
    band.range = hull(band.range, piece.image.range);
    band.offset = hull(band.offset, select(offset.lo <= offset.hi, offset, entire<V>()));
    band.partial = band.partial || piece.partial;
  }
  band.range = select(band.range.lo <= band.range.hi, band.range, entire<V>());
  const Mask<V> slopes = vabs(slope) < infinity<V>() &&
                         band.offset.hi - band.offset.lo < band.range.hi - band.range.lo;
  return {band.range, select(slopes, band.offset, band.range), slopes ? slope : V{}, band.partial};
}

}  // namespace tessera::kernels::graph
