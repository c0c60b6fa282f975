// Bounds a network of one hidden layer of tanh and one output to the second order. Each neuron is a
// parabola, so curvatures of opposite signs cancel before the sum is made an affine bound.
//
// Arithmetic rounds to nearest, and `gamma` covers the output's sums as in shallow_rule.hpp.
#pragma once

#include "kernels/enclosure/network_view.hpp"
#include "kernels/enclosure/relaxation.hpp"

namespace tessera::kernels {

template <class V, int N>
class CurvedRule {
 public:
  using T = Real<V>;

  TESSERA_RULE CurvedRule(const NetworkView<T>& network, Sides<V> sides)
      : network_(network), box_(sides, network.variables) {}

  TESSERA_RULE void run(Reals<V> bounds) {
    add_neurons();
    V n[N] = {};
    const V max_m = network_.has_level ? choose_tilt(n) : V{};
    const Spread spread = remove_tilt(n);

    // With h = L - c for the mean c, the tilted function is c + (g + h n) . d + (e - h m^2) /
    // (1 + m), where e is B less its mean, within the remainder. The quotient m^2 / (1 + m) lies
    // from 0 to M^2 / (1 - M).
    const V one = splat<V>(1), half = splat<V>(0.5);
    const Mask<V> tilts = max_m > V{};
    const V mean = sum_.centre + spread.mean;
    const V height = tilts ? splat<V>(network_.level.lo) - mean : V{};
    const V stretch = one / (one - max_m);
    const V bow = height * max_m * max_m * half;
    // These cover the rounding of the centres, of h, of the new slopes and of (g . d)(n . d).
    V rounding = fmadd(vabs(mean), units<V>(4), (spread.above + spread.below) * units<V>(32));
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      const V rise = tilts ? vabs(sum_.gradient[i]) * box_.radius[i] : V{};
      rounding = fmadd(rise, units<V>(12), rounding);
      sum_.gradient[i] = fmadd(height, n[i], sum_.gradient[i]);
      effects_[i] = fmadd(vabs(height * n[i]), max_m, effects_[i]);
    }
    const V level_width = tilts ? splat<V>(network_.level.hi - network_.level.lo) : V{};
    const V rest = fmadd(level_width, max_m, sum_.remainder) + vabs(bow) +
                   fmadd(vabs(height), units<V>(12), rounding);
    const V centre = fmadd(-bow, stretch, mean);
    const V widening = fmadd(stretch, units<V>(16), stretch);

    sum_.centre = fmadd(fmadd(spread.above - spread.below, half, -spread.mean), stretch, centre);
    sum_.remainder = fmadd(spread.above + spread.below, half, rest) * widening;
    box_.write(sum_, effects_, V{}, bounds);
    write_moments(centre, rest, stretch, widening, bounds);
  }

 private:
  // A quadratic form's mean over the box, and how far it may lie below and above 0.
  struct Spread {
    V mean, below, above;
  };

  TESSERA_RULE V& quadratic(int i, int k) {
    return quadratic_[i >= k ? i * (i + 1) / 2 + k : k * (k + 1) / 2 + i];
  }

  // Afterwards the output is within the remainder of the affine bound plus d' H d, where d is the
  // offset from the box's centre and H holds the quadratic terms.
  TESSERA_RULE void add_neurons() {
    using Terms = NeuronTerms<T>;
    const LayerView<T> last = network_.layers[1];
    const Terms output = network_.neurons[last.first_neuron];
    sum_ = {splat<V>(output.bias), splat<V>(output.error), {}};
    for (int j = 0; j < last.inputs; ++j) {
      const Packed<Terms> terms = fetch<Terms>(network_.neurons + j);
      const AffineBound<V, N> in = box_.first_sum(network_.weights + j * N, terms.value);
      const V radius = box_.rough_reach(in);
      const Parabola<V> f = fit_tanh(in.centre, radius);
      const V steepest = fmadd(radius + radius, vabs(f.curve), f.line.slope);
      const V size = fmadd(steepest, radius, vabs(f.line.value)) + f.line.remainder;
      const V remainder =
          fmadd(size, splat<V>(last.gamma), fmadd(steepest, in.remainder, f.line.remainder));
      const V output_weight = splat<V>(terms.value.output_weight);
      sum_.centre = fmadd(output_weight, f.line.value, sum_.centre);
      sum_.remainder = fmadd(vabs(output_weight), remainder, sum_.remainder);
      const V slope = output_weight * f.line.slope;
      const V curve = output_weight * f.curve;
      const V growth = vabs(output_weight) * f.line.growth;
      TESSERA_UNROLL
      for (int i = 0; i < N; ++i) {
        sum_.gradient[i] = fmadd(slope, in.gradient[i], sum_.gradient[i]);
        effects_[i] = fmadd(growth, vabs(in.gradient[i]), effects_[i]);
        const V row = curve * in.gradient[i];
        TESSERA_UNROLL
        for (int k = 0; k < N; ++k) {
          if (k <= i) quadratic(i, k) = fmadd(row, in.gradient[k], quadratic(i, k));
        }
      }
    }
  }

  // Where only the side of a level L matters, f may give way to L + (f - L) / (1 + m), for any
  // m = n . d with |m| <= M < 1. This n takes all curvature along the gradient g out of H. Returns
  // M, which is 0 where the division would widen the remainder by more than that gains.
  TESSERA_RULE V choose_tilt(V (&n)[N]) {
    V along[N];  // the gradient, weighed by the squares of the radii
    V length{};
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      along[i] = sum_.gradient[i] * box_.radius[i] * box_.radius[i];
      length = fmadd(along[i], sum_.gradient[i], length);
    }
    const V scale = splat<V>(1) / length;
    V curvature{};
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      TESSERA_UNROLL
      for (int k = 0; k < N; ++k) n[i] = fmadd(quadratic(i, k), along[k], n[i]);
      curvature = fmadd(n[i], along[i], curvature);
    }
    V max_m{};
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      n[i] = fmadd(-curvature * scale, sum_.gradient[i], n[i] + n[i]) * scale;
      max_m = fmadd(vabs(n[i]), box_.radius[i], max_m);
    }
    const Mask<V> pays = max_m > V{} && max_m < splat<V>(0.3);
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) n[i] = pays ? n[i] : V{};
    return pays ? fmadd(max_m, units<V>(N + 4), max_m) : V{};
  }

  // Replaces H by B, the form d' H d - (g . d)(n . d) in terms of t. As 2 |t_i t_k| is at most
  // t_i^2 + t_k^2, each row of B adds from min(0, its diagonal less the sizes of its others) to
  // max(0, that plus them).
  TESSERA_RULE Spread remove_tilt(const V (&n)[N]) {
    V others[N] = {};
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      TESSERA_UNROLL
      for (int k = 0; k < N; ++k) {
        if (k > i) continue;
        const V tilt = fmadd(sum_.gradient[i], n[k], sum_.gradient[k] * n[i]);
        quadratic(i, k) =
            fmadd(tilt, splat<V>(-0.5), quadratic(i, k)) * box_.radius[i] * box_.radius[k];
        if (k == i) continue;
        others[i] += vabs(quadratic(i, k));
        others[k] += vabs(quadratic(i, k));
      }
    }
    Spread spread{};
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      // Not a number must reach the remainder.
      const V less = others[i] - quadratic(i, i);
      const V more = others[i] + quadratic(i, i);
      spread.below += less < V{} ? V{} : less;
      spread.above += more < V{} ? V{} : more;
      spread.mean += quadratic(i, i);
      // B counts in a volume by its typical size, which is about 0.3 of its greatest.
      if (i < box_.variables)
        effects_[i] += (others[i] + vabs(quadratic(i, i))) * splat<V>(0.3) / box_.radius[i];
    }
    spread.mean *= splat<V>(1.0 / 3);
    return spread;
  }

  // For the steepest side p, B less its mean is u + t_p v + B_pp (t_p^2 - 1/3). The terms of u and
  // of v are uncorrelated, and t_i, t_i t_k and t_i^2 have the variances 1/3, 1/9 and 4/45. The
  // factors below exceed those by more than all rounding, and `speck` covers underflow.
  TESSERA_RULE void write_moments(V centre, V rest, V stretch, V widening, Reals<V> bounds) {
    V steepest = splat<V>(-1);
    Bits<V> p{};
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      const V slope = vabs(sum_.gradient[i] * box_.radius[i]);
      p = slope > steepest ? splat_bits<V>(i) : p;
      steepest = slope > steepest ? slope : steepest;
    }
    V own{}, diagonal{}, pairs{}, crossing{};
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      own = p == i ? quadratic(i, i) : own;
      diagonal += p == i ? V{} : quadratic(i, i) * quadratic(i, i);
      TESSERA_UNROLL
      for (int k = 0; k < N; ++k) {
        if (k >= i) continue;
        const V square = quadratic(i, k) * quadratic(i, k);
        const Mask<V> crosses = p == i || p == k;
        pairs += crosses ? V{} : square;
        crossing += crosses ? square : V{};
      }
    }
    const V speck = splat<V>(FormatOf<V>::smallest_normal * 64);
    const V variance = fmadd(diagonal, splat<V>(0.0889), fmadd(pairs, splat<V>(0.4445), speck));
    const Reals<V> to = bounds.from(rows_per_value(box_.variables));
    to.set(MomentRow::centre, fmadd(own * splat<V>(1.0 / 6), stretch, centre));
    to.set(MomentRow::remainder, fmadd(vabs(own), splat<V>(0.5), rest) * widening);
    to.set(MomentRow::u, vsqrt(variance) * widening);
    to.set(MomentRow::v, vsqrt(fmadd(crossing, splat<V>(1.3334), speck)) * widening);
  }

  const NetworkView<T>& network_;
  UnitBox<V, N> box_;
  AffineBound<V, N> sum_{};
  V quadratic_[N * (N + 1) / 2] = {};
  V effects_[N] = {};
};

}  // namespace tessera::kernels
