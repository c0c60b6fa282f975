// The forward half of linear bounds over a graph, as steps with an item for each neuron and a
// column for each box. It gives each neuron a range, and a relaxation in terms of its operands.
// With few variables it also carries an affine bound, which is much tighter than the range, and so
// leaves few neurons that need back-substitution.
//
// Arithmetic rounds to nearest. A neuron's `size` exceeds the sum of the magnitudes that make up
// its bounds, and `gamma` exceeds the relative error of the longest sum in either direction. So
// gamma times a weight times a size covers all that rounding does with that term, and each
// relaxation is widened by that much. The backward half then needs no care of its own.
#pragma once

#include "kernels/graph/curves.hpp"
#include "kernels/linalg/product.hpp"

namespace tessera::kernels::graph {

// Each neuron has a few rows, and each row has a column for each box.
struct Neurons {
  double* data;
  int rows, boxes;

  [[nodiscard]] TESSERA_RULE double* at(int neuron, int row) const {
    return data + (std::ptrdiff_t{neuron} * rows + row) * boxes;
  }
  template <class V>
  [[nodiscard]] TESSERA_RULE Reals<V> of(int neuron, int box) const {
    return {at(neuron, 0) + box, boxes};
  }
  [[nodiscard]] TESSERA_RULE Strided<double> from(int row) const {
    return {at(0, row), std::ptrdiff_t{rows} * boxes};
  }
};

// With t in [-1, 1]^n across the box, a value lies in [lo, hi], within `radius` of `middle`, and
// within `remainder` of centre + the sum of slope_i t_i. Rows that take one matrix are neighbours.
struct ValueRow {
  enum : int { lo, hi, size, radius, remainder, middle, centre, slopes };
};

// A neuron lies between lower_offset + lower_slope x and upper_offset + upper_slope x. For a sum,
// it lies between the two offsets plus its weighted operands, and has no further rows. A product
// has the slope of its first operand as the lower, and of its second as the upper. The effects
// share out the relaxation's width among the variables that cause it. One more follows them, for a
// width that no variable's slope accounts for.
struct RelaxationRow {
  enum : int { lower_offset, upper_offset, lower_slope, upper_slope, effects };
};

// The side of a box. Its `variable` says which of the slopes is its own, and is -1 if it has none.
// The first step writes the radius.
struct SideRow {
  enum : int { lo, hi, variable, radius, count };
};

// Beyond this a size counts as infinite, so that a speck outweighs all underflow.
inline constexpr double max_size = 0x1p400;

template <class V>
TESSERA_RULE V slopes_total(Reals<V> value, int variables) {
  V total{};
  for (int i = 0; i < variables; ++i) total += vabs(value[ValueRow::slopes + i]);
  return total;
}

template <class V>
TESSERA_RULE Interval<V> range_of(Reals<V> value) {
  return {value[ValueRow::lo], value[ValueRow::hi]};
}

// Exceeds a sum of positive numbers that was rounded to nearest, while gamma is under 2^-22.
template <class V>
TESSERA_RULE V inflated(V sum) {
  return fmadd(sum, splat<V>(0x1p-20), sum);
}

// It is the whole line unless both numbers are finite.
template <class V>
TESSERA_RULE Interval<V> reach_of(V centre, V radius) {
  const Mask<V> is_finite = vabs(centre) + radius < infinity<V>();
  return select(is_finite, around(centre, radius), entire<V>());
}

// Writes all of a value's rows but its slopes, which are there already.
template <class V>
TESSERA_RULE void complete(Reals<V> value, int variables, Interval<V> range, V centre,
                           V remainder) {
  const V total = slopes_total(value, variables);
  V slopes = fmadd(total, units<V>(2 * variables), total);
  range = intersect(range, reach_of(centre, add_up(slopes, remainder)));
  range = select(range.lo <= range.hi, range, entire<V>());
  const Mask<V> is_bounded = vmax(-range.lo, range.hi) < splat<V>(max_size);
  const V middle = is_bounded ? midpoint(range) : V{};
  const V radius = is_bounded ? radius_about(range, middle) : infinity<V>();
  remainder = vmin(remainder, add_up(radius_about(range, centre), slopes));
  const Mask<V> is_flat = !(vabs(centre) + slopes + remainder < splat<V>(max_size)) ||
                          (slopes == V{} && radius < remainder);
  if (any(is_flat)) {
    for (int i = 0; i < variables; ++i)
      value.set(ValueRow::slopes + i, is_flat ? V{} : value[ValueRow::slopes + i]);
    slopes = is_flat ? V{} : slopes;
    centre = is_flat ? middle : centre;
    remainder = is_flat ? radius : remainder;
  }
  value.set(ValueRow::lo, range.lo);
  value.set(ValueRow::hi, range.hi);
  value.set(ValueRow::size, vmax(vabs(middle) + radius, vabs(centre) + slopes + remainder));
  value.set(ValueRow::radius, radius);
  value.set(ValueRow::remainder, remainder);
  value.set(ValueRow::middle, middle);
  value.set(ValueRow::centre, centre);
}

// What all steps of one node have.
struct NodeBounds {
  Neurons values, relaxation;
  int variables;  // that have slopes, which is 0 if many inputs vary
  double gamma;
  Interval<double> within;  // It is known to hold every value.
};

// An input is a sum of its own t, with the box's radius as the weight.
struct BeginInput {
  NodeBounds node;
  Neurons sides;

  template <class V>
  TESSERA_RULE void run(int input, int box) const {
    const Reals<V> side = sides.of<V>(input, box), value = node.values.of<V>(input, box);
    const Interval<V> range{side[SideRow::lo], side[SideRow::hi]};
    const V centre = midpoint(range), radius = radius_about(range, centre);
    side.set(SideRow::radius, radius);
    const V own = side[SideRow::variable];
    for (int i = 0; i < node.variables; ++i)
      value.set(ValueRow::slopes + i, own == splat<V>(i) ? radius : V{});
    complete(value, node.variables, range, centre,
             own >= V{} && own < splat<V>(node.variables) ? V{} : radius);
    const Interval<V> offset = reach_of(centre, value[ValueRow::size] * splat<V>(2 * node.gamma));
    const Reals<V> relaxed = node.relaxation.of<V>(input, box);
    relaxed.set(RelaxationRow::lower_offset, offset.lo);
    relaxed.set(RelaxationRow::upper_offset, offset.hi);
  }
};

// Sums the ranges of a sparse matrix's operands with directed rounding. That is exact where a
// network only selects or shifts a value, so a limit that a ReLU reaches can be proved.
struct SumRanges {
  const int* starts;
  const int* sources;
  const double* weights;
  Neurons operand, values;
  bool accumulates;

  template <class V>
  TESSERA_RULE void run(int neuron, int box) const {
    const Reals<V> value = values.of<V>(neuron, box);
    Interval<V> sum = accumulates ? range_of(value) : constant<V>(0);
    for (int at = starts[neuron]; at < starts[neuron + 1]; ++at) {
      const Interval<V> x = range_of(operand.of<V>(sources[at], box));
      const V weight = splat<V>(weights[at]);
      sum = {add_down(sum.lo, mul_down(weight, weights[at] > 0 ? x.lo : x.hi)),
             add_up(sum.hi, mul_up(weight, weights[at] > 0 ? x.hi : x.lo))};
    }
    value.set(ValueRow::lo, sum.lo);
    value.set(ValueRow::hi, sum.hi);
  }
};

// Follows the matrix products, which have left the rounding error in the row of the size.
struct FinishSum {
  NodeBounds node;
  const Interval<double>* biases;
  bool has_ranges;  // from SumRanges

  template <class V>
  TESSERA_RULE void run(int neuron, int box) const {
    const Reals<V> value = node.values.of<V>(neuron, box);
    const Interval<V> exact = spread<V>(biases[neuron]);
    const V bias = midpoint(exact);
    const V error = inflated(fmadd(vabs(bias), splat<V>(node.gamma), value[ValueRow::size]) +
                             (radius_about(exact, bias) + splat<V>(Format<double>::speck)));
    Interval<V> range =
        intersect(reach_of(value[ValueRow::middle] + bias, value[ValueRow::radius] + error),
                  spread<V>(node.within));
    if (has_ranges) range = intersect(range_of(value) + exact, range);
    complete(value, node.variables, range, value[ValueRow::centre] + bias,
             value[ValueRow::remainder] + error);
    const Interval<V> offset = reach_of(bias, error);
    const Reals<V> relaxed = node.relaxation.of<V>(neuron, box);
    relaxed.set(RelaxationRow::lower_offset, offset.lo);
    relaxed.set(RelaxationRow::upper_offset, offset.hi);
  }
};

// What the three kinds of elementwise step share.
struct Elementwise {
  NodeBounds node;
  Function function;
  Neurons x, y;

  // `offset` is what the neuron has beyond slopes[0] x + slopes[1] y. It is widened here by all
  // that rounding may do to terms of that `mass`.
  template <int Operands, class V>
  TESSERA_RULE void finish(int neuron, int box, Interval<V> range, const V (&slopes)[Operands],
                           Interval<V> offset, V mass) const {
    const Reals<V> value = node.values.of<V>(neuron, box),
                   relaxed = node.relaxation.of<V>(neuron, box);
    const V gap = offset.hi - offset.lo;
    const V error = (mass + vmax(-offset.lo, offset.hi)) * splat<V>(2 * node.gamma) +
                    (mass > V{} ? splat<V>(Format<double>::speck) : V{});
    offset = select(error < infinity<V>(), offset + Interval<V>{-error, error}, entire<V>());
    const Mask<V> is_wide =
        !(gap < (mass + vmax(-offset.lo, offset.hi)) * splat<V>(0x1p-36)) && gap > V{};
    Mask<V> is_explained{};
    V centre = midpoint(offset), remainder = radius_about(offset, centre);
    TESSERA_UNROLL
    for (int k = 0; k < Operands; ++k) {
      const Reals<V> in = (k == 0 ? x : y).template of<V>(neuron, box);
      centre = fmadd(slopes[k], in[ValueRow::centre], centre);
      remainder += slopes[k] == V{} ? V{} : vabs(slopes[k]) * in[ValueRow::remainder];
      const V total = slopes_total(in, node.variables) * splat<V>(Operands);
      is_explained = is_explained || (total > V{} && gap < infinity<V>());
      const V share = total > V{} && gap < infinity<V>() ? gap / total : V{};
      for (int i = 0; i < node.variables; ++i) {
        const V slope = in[ValueRow::slopes + i];
        const int own = ValueRow::slopes + i, effect = RelaxationRow::effects + i;
        value.set(own, fmadd(slopes[k], slope, k == 0 ? V{} : value[own]));
        relaxed.set(effect, fmadd(share, vabs(slope), k == 0 ? V{} : relaxed[effect]));
      }
    }
    relaxed.set(RelaxationRow::effects + node.variables,
                is_wide && !is_explained ? vmin(gap, splat<V>(max_size)) : V{});
    complete(value, node.variables, intersect(range, spread<V>(node.within)), centre, remainder);
    relaxed.set(RelaxationRow::lower_offset, offset.lo);
    relaxed.set(RelaxationRow::upper_offset, offset.hi);
    relaxed.set(RelaxationRow::lower_slope, slopes[0]);
    relaxed.set(RelaxationRow::upper_slope, slopes[Operands - 1]);
  }

  // The magnitude of slope times a value, which is 0 for no slope even if the value is unbounded.
  template <class V>
  static TESSERA_RULE V mass_of(V slope, Reals<V> value) {
    return slope == V{}
               ? V{}
               : fmadd(vabs(slope), value[ValueRow::size], splat<V>(Format<double>::speck));
  }
};

// max(x, leak x) lies under its chord, and above every line through 0 with a slope from `leak` to
// 1. Of those, `adapts` takes the one that leaves the least area, as in Zhang and others,
// "Efficient neural network robustness certification with general activation functions".
struct RelaxRelu : Elementwise {
  bool adapts;

  template <class V>
  TESSERA_RULE void run(int neuron, int box) const {
    const Reals<V> in = x.of<V>(neuron, box);
    const Interval<V> over = range_of(in);
    const V one = splat<V>(1), leak = splat<V>(function.parameter.lo);
    const Mask<V> is_unstable = over.lo < V{} && over.hi > V{};
    const V chord = fmadd(over.hi / (over.hi - over.lo), one - leak, leak);
    const V slope = is_unstable ? vmax(vmin(chord, one), leak) : (over.lo >= V{} ? one : leak);
    const V lift = vmax((leak - slope) * over.lo, (one - slope) * over.hi);
    const Interval<V> offset{V{}, is_unstable ? vmin(lift, infinity<V>()) : V{}};
    Interval<V> range{vmax(over.lo, V{}), vmax(over.hi, V{})};
    if (function.parameter.lo != 0) range = max(over, point(leak) * over);
    if (function.parameter.lo < 0) range.lo = vmax(range.lo, V{});
    finish<1, V>(neuron, box, range, {slope}, offset,
                 mass_of(is_unstable ? splat<V>(2) : slope, in));
    if (adapts)
      node.relaxation.of<V>(neuron, box)
          .set(RelaxationRow::lower_slope, is_unstable ? (over.hi > -over.lo ? one : leak) : slope);
  }
};

// x y = a y + b x - a b + (x - a)(y - b), where a and b are the middles of the ranges.
struct RelaxProduct : Elementwise {
  template <class V>
  TESSERA_RULE void run(int neuron, int box) const {
    const Reals<V> first = x.of<V>(neuron, box), second = y.of<V>(neuron, box);
    const Interval<V> u = range_of(first), v = range_of(second), range = u * v;
    const V a = midpoint(u), b = midpoint(v);
    const V cross = mul_up(radius_about(u, a), radius_about(v, b));
    const Mask<V> is_bounded = vabs(a) + vabs(b) + cross < infinity<V>();
    const V slopes[2]{is_bounded ? b : V{}, is_bounded ? a : V{}};
    const Interval<V> offset{sub_down(mul_down(-a, b), cross), add_up(mul_up(-a, b), cross)};
    finish<2, V>(neuron, box, range, slopes, select(is_bounded, offset, range),
                 mass_of(slopes[0], first) + mass_of(slopes[1], second));
  }
};

struct RelaxCurve : Elementwise {
  double* partial;  // It becomes 1 for each box on which the function may be undefined.

  template <class V>
  TESSERA_RULE void run(int neuron, int box) const {
    const Reals<V> in = x.of<V>(neuron, box);
    const Band<V> band = band_of(function, range_of(in));
    finish<1, V>(neuron, box, band.range, {band.slope}, band.offset, mass_of(band.slope, in));
    if (any(band.partial))
      store(partial + box, band.partial ? splat<V>(1) : load<V>(partial + box));
  }
};

}  // namespace tessera::kernels::graph
