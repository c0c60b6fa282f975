// Bounds any dense network over a box.
//
// Going forward, each activation is replaced by a line, so each neuron gets an affine bound, and a
// remainder from the sizes of the weights and remainders before it. That remainder grows layer by
// layer, as it lets no errors cancel. But the true error of a sum is linear in the local errors of
// the neurons before it, and back-substitution through the weights and the lines finds the factors.
// That is done for each output, and for each unstable ReLU, as in Weng and others, "Towards fast
// computation of certified robustness for ReLU networks".
//
// Arithmetic rounds to nearest. A sum's own error is `gamma` times its mass, the sum of the sizes
// of its terms. Rounding the factors counts as `backward_gamma` times its inherited
// remainder.
#pragma once

#include "kernels/enclosure/network_view.hpp"
#include "kernels/enclosure/relaxation.hpp"
#include "kernels/interval/half.hpp"

namespace tessera::kernels {

// The rows of a neuron in the scratch: first of its sum, and then of its activation.
struct NeuronRow {
  enum : int {
    centre,
    remainder,
    size,
    slope,
    local,   // the part of the remainder that arises here
    growth,  // about how that grows with the reach of the gradient
    live,    // a layer's list of the neurons that are not 0 on all boxes nearby, then -1
    gradient
  };
};

// The neurons' rows, then two rows of factors for the widest layer.
TESSERA_RULE int deep_scratch_rows(int neurons, int widest, int padded) {
  return neurons * (NeuronRow::gradient + padded) + 2 * padded_to(widest, source_block);
}

template <class V, int N>
class DeepRule {
 public:
  using T = Real<V>;

  TESSERA_RULE DeepRule(const NetworkView<T>& network, Sides<V> sides, Reals<V> scratch,
                        const volatile int* halt)
      : network_(network), box_(sides, network.variables), scratch_(scratch), halt_(halt) {}

  TESSERA_RULE void run(Bits<V> held, Reals<V> bounds) {
    if (!any(held < all_held)) return;
    int live = 0;
    for (int l = 0; l < network_.depth; ++l) {
      const LayerView<T> layer = network_.layers[l];
      const bool last = l + 1 == network_.depth;
      for (int j = 0; l > 0 && j < layer.outputs && !is_halted(); j += block) sum_block(l, j, live);
      live = 0;
      for (int j = 0; j < layer.outputs; ++j) {
        if (is_halted()) return;
        const Mask<V> open = (held & held_bit(j)) == 0;
        if (last && !any(open)) continue;
        Sum sum = read_sum(layer, l, j);
        const Mask<V> unstable = vabs(sum.affine.centre) < box_.reach(sum.affine);
        const bool substitutes = network_.method.linear && l > 0 &&
                                 (last || (network_.substitutes_hidden && l > 1 &&
                                           layer.activation == Activation::relu));
        V effects[N] = {};
        if (substitutes && any_nearby(last ? open : unstable)) {
          const V tighter = back_substitute(l, j, sum.own, last, effects);
          // Among larger numbers, a factor's underflow might matter.
          const Mask<V> better = (last ? open : unstable) && tighter < sum.affine.remainder &&
                                 size_ * splat<V>(FormatOf<V>::speck) < splat<V>(1);
          sum.affine.remainder = better ? tighter : sum.affine.remainder;
        }
        if (last) {
          if (network_.method.half) round_to_half(sum.affine);
          box_.write(sum.affine, effects, size_, bounds.from(j * rows_per_value(box_.variables)));
        } else if (any_nearby(activate(sum, layer, neuron(layer, j)))) {
          neuron(layer, live++).set(NeuronRow::live, splat<V>(j));
        }
      }
      if (live < layer.outputs) neuron(layer, live).set(NeuronRow::live, splat<V>(-1));
    }
  }

 private:
  // A block is as many sums as fit in registers. No result depends on its size.
#if defined(__CUDA_ARCH__)
  static constexpr int block = (N <= 8 ? 8 : N <= 16 ? 4 : 2) / (is_single<V> ? 1 : 2);
#else
  static constexpr int block = N <= 4 ? 4 : N <= 8 ? 2 : 1;
#endif

  struct Sum {
    AffineBound<V, N> affine;
    V own;  // the part of the remainder that arises in it
  };

  [[nodiscard]] TESSERA_RULE bool is_halted() const { return halt_ != nullptr && *halt_ != 0; }

  [[nodiscard]] TESSERA_RULE Reals<V> neuron(const LayerView<T>& layer, int j) const {
    return scratch_.from((layer.first_neuron + j) * (NeuronRow::gradient + N));
  }

  [[nodiscard]] TESSERA_RULE int listed(const LayerView<T>& layer, int place) const {
    return static_cast<int>(in_lane(neuron(layer, place)[NeuronRow::live], 0));
  }

  TESSERA_RULE void sum_block(int l, int j, int live) const {
    const LayerView<T> layer = network_.layers[l];
    const LayerView<T> before = network_.layers[l - 1];
    const int within = j % neuron_block;
    const T* weights = network_.weights + layer.first_weight +
                       static_cast<std::ptrdiff_t>(j - within) * layer.inputs + within;
    AffineBound<V, N> sums[block] = {};
    V masses[block] = {};
    for (int place = 0; place < live; ++place) {
      const int input = listed(before, place);
      const Reals<V> in = neuron(before, input);
      const Packed<T[block]> row = fetch<T[block]>(weights + input * neuron_block);
      TESSERA_UNROLL
      for (int k = 0; k < block; ++k) {
        const V weight = splat<V>(row.value[k]);
        sums[k].centre = fmadd(weight, in[NeuronRow::centre], sums[k].centre);
        sums[k].remainder = fmadd(vabs(weight), in[NeuronRow::remainder], sums[k].remainder);
        masses[k] = fmadd(vabs(weight), in[NeuronRow::size], masses[k]);
        TESSERA_UNROLL
        for (int i = 0; i < N; ++i)
          sums[k].gradient[i] = fmadd(weight, in[NeuronRow::gradient + i], sums[k].gradient[i]);
      }
    }
    TESSERA_UNROLL
    for (int k = 0; k < block; ++k) {
      const Reals<V> to = neuron(layer, j + k);
      to.set(NeuronRow::centre, sums[k].centre);
      to.set(NeuronRow::remainder, sums[k].remainder);
      to.set(NeuronRow::size, masses[k]);
      TESSERA_UNROLL
      for (int i = 0; i < N; ++i) to.set(NeuronRow::gradient + i, sums[k].gradient[i]);
    }
  }

  [[nodiscard]] TESSERA_RULE Sum read_sum(const LayerView<T>& layer, int l, int j) const {
    const NeuronTerms<T> terms = network_.neurons[layer.first_neuron + j];
    if (l == 0) return {box_.first_sum(network_.weights + j * N, terms), splat<V>(terms.error)};
    const Reals<V> from = neuron(layer, j);
    const V inherited = from[NeuronRow::remainder];
    const V own = fmadd(from[NeuronRow::size], splat<V>(layer.gamma),
                        fmadd(inherited, splat<V>(layer.backward_gamma), splat<V>(terms.error)));
    Sum sum{{from[NeuronRow::centre] + splat<V>(terms.bias), inherited + own, {}}, own};
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) sum.affine.gradient[i] = from[NeuronRow::gradient + i];
    return sum;
  }

  // Returns where the neuron is not 0. Elsewhere all its rows are 0, so it may be passed over.
  TESSERA_RULE Mask<V> activate(const Sum& sum, const LayerView<T>& layer, Reals<V> to) {
    const bool linear = network_.method.linear;
    const V c = sum.affine.centre;
    const V rho = box_.reach(sum.affine);
    size_ += vabs(c) + rho;
    const V leak = splat<V>(layer.activation == Activation::relu ? layer.leak : 1);
    const Relaxation<V> f = layer.activation == Activation::tanh ? relax_tanh(c, rho, linear)
                            : linear                             ? relax_relu(c, rho, leak)
                                                                 : flatten_relu(c, rho, leak);
    const V size = fmadd(f.slope, rho, vabs(f.value)) + f.remainder;
    const Mask<V> alive = size != V{} || f.slope != V{};
    AffineBound<V, N> out{
        f.value, fmadd(size, units<V>(8), f.remainder) + splat<V>(FormatOf<V>::speck), {}};
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) out.gradient[i] = f.slope * sum.affine.gradient[i];
    if (network_.method.half) round_to_half(out);
    const V added = alive ? out.remainder : V{};
    to.set(NeuronRow::centre, out.centre);
    to.set(NeuronRow::remainder, fmadd(f.slope, sum.affine.remainder, added));
    to.set(NeuronRow::size, size + added);
    to.set(NeuronRow::slope, f.slope);
    to.set(NeuronRow::local, fmadd(f.slope, sum.own, added));
    to.set(NeuronRow::growth, f.slope > V{} ? f.growth / f.slope : V{});
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) to.set(NeuronRow::gradient + i, out.gradient[i]);
    return alive;
  }

  TESSERA_RULE void round_to_half(AffineBound<V, N>& affine) const {
    affine.centre = to_half(affine.centre, splat<V>(1), affine.remainder);
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i)
      affine.gradient[i] = to_half(affine.gradient[i], box_.radius[i], affine.remainder);
    affine.remainder = half_up(affine.remainder);
  }

  // The remainder of the sum `j` of layer `l`, as the local errors before it times their factors.
  TESSERA_RULE V back_substitute(int l, int j, V own, bool with_effects, V (&effects)[N]) const {
    const int width = padded_to(network_.widest, source_block);
    const Reals<V> both = scratch_.from(network_.neuron_count * (NeuronRow::gradient + N));
    V total = own;
    for (int at = l - 1; at >= 0; --at) {
      const LayerView<T> layer = network_.layers[at];
      const LayerView<T> after = network_.layers[at + 1];
      const Reals<V> factors = both.from(at % 2 * width);
      const T* row = network_.weights + after.first_row +
                     static_cast<std::ptrdiff_t>(j) * padded_to(after.inputs, source_block);
      if (at < l - 1) pull_factors(after, both.from((at + 1) % 2 * width), factors);
      for (int place = 0; place < layer.outputs; ++place) {
        const int i = listed(layer, place);
        if (i < 0) break;
        const Reals<V> in = neuron(layer, i);
        const V given = at == l - 1 ? splat<V>(row[i]) : factors[i];
        const V factor = in[NeuronRow::local] != V{} ? given : V{};  // as if it were not listed
        total = fmadd(vabs(factor), in[NeuronRow::local], total);
        if (at > 0) factors.set(i, factor * in[NeuronRow::slope]);
        if (!with_effects || !any(in[NeuronRow::growth] != V{})) continue;
        const V growth = vabs(factor) * in[NeuronRow::growth];
        TESSERA_UNROLL
        for (int k = 0; k < N; ++k)
          effects[k] = fmadd(growth, vabs(in[NeuronRow::gradient + k]), effects[k]);
      }
    }
    return fmadd(total, splat<V>(network_.gamma), total);
  }

  // Computes the factors of a layer's inputs from those of its sums.
  TESSERA_RULE void pull_factors(const LayerView<T>& layer, Reals<V> from, Reals<V> to) const {
    const std::ptrdiff_t stride = padded_to(layer.inputs, source_block);
    int live = 0;
    while (live < layer.outputs && listed(layer, live) >= 0) ++live;
    for (int first = 0; first < layer.inputs && !is_halted(); first += source_block) {
      V sums[source_block] = {};
      for (int place = 0; place < live; ++place) {
        const int j = listed(layer, place);
        const V factor = from[j];
        const auto row =
            fetch<T[source_block]>(network_.weights + layer.first_row + j * stride + first);
        TESSERA_UNROLL
        for (int k = 0; k < source_block; ++k)
          sums[k] = fmadd(splat<V>(row.value[k]), factor, sums[k]);
      }
      TESSERA_UNROLL
      for (int k = 0; k < source_block; ++k) to.set(first + k, sums[k]);
    }
  }

  const NetworkView<T>& network_;
  UnitBox<V, N> box_;
  Reals<V> scratch_;
  const volatile int* halt_;
  V size_{};  // the total magnitude of all sums so far
};

}  // namespace tessera::kernels
