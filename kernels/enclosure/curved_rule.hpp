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
    const V none[N] = {};
    Flat flat = flatten(none);
    if (network_.has_level) tilt(flat);
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) effects_[i] += flat.effects[i];
    box_.write(flat.affine, effects_, V{}, bounds);
  }

 private:
  struct Flat {
    AffineBound<V, N> affine;
    V effects[N];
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

  // The sum less (g . d)(n . d), for its gradient g, as an affine bound. With B for what is left of
  // H, and as 2 |t_i t_k| <= t_i^2 + t_k^2, each row of B adds from min(0, its diagonal less the
  // sizes of its others) to max(0, that plus them). The 32 u of their sizes cover the rounding of
  // those sums; that of (g . d)(n . d) is left to the caller.
  TESSERA_RULE Flat flatten(const V (&n)[N]) {
    const V half = splat<V>(0.5);
    Flat flat{sum_, {}};
    V diagonal[N];
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      diagonal[i] = fmadd(-sum_.gradient[i], n[i], quadratic(i, i)) * box_.radius[i];
      TESSERA_UNROLL
      for (int k = 0; k < N; ++k) {
        if (k >= i) continue;
        const V other = vabs(
            fmadd(fmadd(sum_.gradient[i], n[k], sum_.gradient[k] * n[i]), -half, quadratic(i, k)));
        flat.effects[i] = fmadd(other, box_.radius[k], flat.effects[i]);
        flat.effects[k] = fmadd(other, box_.radius[i], flat.effects[k]);
      }
    }
    V below{};
    V above{};
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      // Not a number must reach the remainder.
      const V less = flat.effects[i] - diagonal[i];
      const V more = flat.effects[i] + diagonal[i];
      below = fmadd(less < V{} ? V{} : less, box_.radius[i], below);
      above = fmadd(more < V{} ? V{} : more, box_.radius[i], above);
      flat.effects[i] += vabs(diagonal[i]);
    }
    flat.affine.centre = fmadd(above - below, half, sum_.centre);
    flat.affine.remainder +=
        fmadd(vabs(flat.affine.centre), units<V>(2), (above + below) * (half + units<V>(32)));
    return flat;
  }

  // Where only the side of a level L matters, f may give way to L + (f - L) / (1 + m), for any
  // m = n . d with |m| <= M < 1. This n takes all curvature along the gradient out of H. With the
  // flattened affine bound c + g . d, its error e and h = L - c, the new function is
  // c + (g + h n) . d + (e - h m^2) / (1 + m), where m^2 / (1 + m) lies from 0 to M^2 / (1 - M).
  TESSERA_RULE void tilt(Flat& best) {
    const V one = splat<V>(1);
    V along[N];  // the gradient, weighed by the squares of the radii
    V length{};
    V rise{};
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      along[i] = sum_.gradient[i] * box_.radius[i] * box_.radius[i];
      length = fmadd(along[i], sum_.gradient[i], length);
      rise = fmadd(vabs(sum_.gradient[i]), box_.radius[i], rise);
    }
    const V scale = one / length;
    V n[N] = {};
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
    max_m = fmadd(max_m, units<V>(N + 4), max_m);

    Flat flat = flatten(n);
    const V height = splat<V>(network_.level.lo) - flat.affine.centre;
    const V uncertainty = splat<V>(network_.level.hi - network_.level.lo);
    const V stretch = one / (one - max_m);
    const V bow = height * max_m * max_m * splat<V>(0.5);
    // The new affine bound's own rounding, and that of h and of (g . d)(n . d), as M < 1/2.
    const V rounding =
        fmadd(rise + vabs(height), units<V>(8), vabs(flat.affine.centre) * units<V>(2));
    flat.affine.centre = fmadd(-bow, stretch, flat.affine.centre);
    flat.affine.remainder =
        (fmadd(uncertainty, max_m, flat.affine.remainder) + vabs(bow) + rounding) *
        fmadd(stretch, units<V>(16), stretch);
    const Mask<V> better = max_m < splat<V>(0.5) && flat.affine.remainder < best.affine.remainder;
    best.affine.centre = better ? flat.affine.centre : best.affine.centre;
    best.affine.remainder = better ? flat.affine.remainder : best.affine.remainder;
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      best.affine.gradient[i] = better ? fmadd(height, n[i], sum_.gradient[i]) : sum_.gradient[i];
      best.effects[i] =
          better ? fmadd(vabs(height * n[i]), max_m, flat.effects[i]) : best.effects[i];
    }
  }

  const NetworkView<T>& network_;
  UnitBox<V, N> box_;
  AffineBound<V, N> sum_{};
  V quadratic_[N * (N + 1) / 2] = {};
  V effects_[N] = {};
};

}  // namespace tessera::kernels
