// Bounds a dense network over a box by carrying a plane with slack through each neuron.
//
// Arithmetic here rounds to nearest. Each neuron's slack includes `gamma` times its own size, with
// gamma above (fan-out layer's inputs + 8) u. Once multiplied by the next layer's weights, that
// covers the rounding of those weights and of every sum that the neuron enters.
#pragma once

#include "kernels/enclosure/network.hpp"
#include "kernels/enclosure/relaxation.hpp"

namespace tessera::kernels {

// Neurons of later layers are summed this many at a time, and layers are padded to suit.
inline constexpr int neuron_block = 4;

template <class T>
struct NeuronTerms {
  T bias;
  T error;       // of the bias; in the first layer, of the whole sum
  T onward;      // in a network of one hidden layer and one output, the weight into that output
  T importance;  // the sizes of the weights on all paths to the outputs, scaled
};

template <class T>
struct LayerView {
  int inputs, outputs;
  std::ptrdiff_t first_weight;
  int first_neuron;
  Bend bend;
  T gamma;
};

template <class T>
struct NetworkView {
  const LayerView<T>* layers;
  // The first layer has a row of `padded` weights for each neuron. Later ones have, for each block
  // of neurons and each input, the block's weights.
  const T* weights;
  const NeuronTerms<T>* neurons;
  int depth;
  int variables;
  int padded;  // the variables, rounded up to a size that has a kernel
  int widest;  // hidden layer
  bool linear;
  bool shallow;  // one hidden layer of tanh and one output
};

// The rows of a hidden neuron in the scratch.
struct NeuronRow {
  enum : int { centre, slack, middle, radius, gradient };
};

// A neuron's value is within `slack` of centre + gradient . (x - the box's centre), and within
// `radius` of `middle`.
template <class V, int N>
struct Plane {
  V centre, slack, middle, radius;
  V gradient[N];
};

template <class V, int N>
class NetworkRule {
 public:
  using T = Real<V>;

  TESSERA_RULE NetworkRule(const NetworkView<T>& network, Codes<V> cells) : network_(network) {
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      const bool used = i < network.variables;
      centre_[i] = used ? unit_centre<V>(cells[i]) : V{};
      radius_[i] = used ? unit_radius<V>(cells[i]) : V{};
      effect_[i] = V{};
    }
  }

  // Each hidden neuron goes straight into the output, so everything stays in registers.
  TESSERA_RULE void run_shallow(Reals<V> bounds) {
    const LayerView<T> hidden = network_.layers[0];
    Plane<V, N> sum = begin_sum(network_.neurons[network_.layers[1].first_neuron]);
    for (int j = 0; j < hidden.outputs; ++j) {
      const Packed<NeuronTerms<T>> terms = fetch<NeuronTerms<T>>(network_.neurons + j);
      const Plane<V, N> in = first_sum(j, terms.value);
      const Relaxation<V> f = relax_tanh(in.centre, in.radius, network_.linear);
      const V size = fmadd(f.slope, in.radius, vabs(f.value)) + f.slack;
      const V slack = fmadd(size, splat<V>(hidden.gamma), fmadd(f.slope, in.slack, f.slack));
      const V onward = splat<V>(terms.value.onward);
      sum.centre = fmadd(onward, f.value, sum.centre);
      sum.slack = fmadd(vabs(onward), slack, sum.slack);
      const V slope = onward * f.slope;
      const V growth = vabs(onward) * f.growth;
      TESSERA_UNROLL
      for (int i = 0; i < N; ++i) {
        sum.gradient[i] = fmadd(slope, in.gradient[i], sum.gradient[i]);
        effect_[i] = fmadd(growth, vabs(in.gradient[i]), effect_[i]);
      }
    }
    sum.middle = sum.centre;
    sum.radius = reach(sum);
    write_output(sum, bounds);
    write_effects(bounds, 1);
  }

  // Layers alternate between the two halves of the scratch.
  TESSERA_RULE void run_deep(Reals<V> scratch, Reals<V> bounds) {
    constexpr int block = N <= 8 ? neuron_block : 1;  // as many sums as fit in registers
    for (int l = 0; l < network_.depth; ++l) {
      const LayerView<T> layer = network_.layers[l];
      const Reals<V> from = scratch.from((l + 1) % 2 * network_.widest * neuron_rows);
      const Reals<V> to = scratch.from(l % 2 * network_.widest * neuron_rows);
      for (int j = 0; j < layer.outputs; j += block) {
        Plane<V, N> sums[block];
        if (l > 0) sum_block(layer, j, from, sums);
        for (int k = 0; k < block && j + k < layer.outputs; ++k) {
          const NeuronTerms<T> terms = network_.neurons[layer.first_neuron + j + k];
          const Plane<V, N> sum = l > 0 ? sums[k] : first_sum(j + k, terms);
          if (l + 1 < network_.depth) {
            activate(sum, layer, terms, to.from((j + k) * neuron_rows));
          } else {
            write_output(sum, bounds.from((j + k) * rows_per_value(network_.variables)));
          }
        }
      }
    }
    write_effects(bounds, network_.layers[network_.depth - 1].outputs);
  }

 private:
  static constexpr int neuron_rows = NeuronRow::gradient + N;

  // Lets a GPU fetch several numbers in one instruction.
  template <class Value>
  struct alignas(sizeof(Value) % 16 == 0 ? 16 : 8) Packed {
    Value value;
  };

  template <class Value>
  TESSERA_RULE static Packed<Value> fetch(const void* from) {
    return *static_cast<const Packed<Value>*>(from);
  }

  TESSERA_RULE static Plane<V, N> begin_sum(const NeuronTerms<T>& terms) {
    const V bias = splat<V>(terms.bias);
    return {bias, splat<V>(terms.error), bias, splat<V>(terms.error), {}};
  }

  [[nodiscard]] TESSERA_RULE Plane<V, N> first_sum(int j, const NeuronTerms<T>& terms) const {
    const Packed<T[N]> row = fetch<T[N]>(network_.weights + j * N);
    Plane<V, N> sum = begin_sum(terms);
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      sum.gradient[i] = splat<V>(row.value[i]);
      sum.centre = fmadd(sum.gradient[i], centre_[i], sum.centre);
      sum.radius = fmadd(vabs(sum.gradient[i]), radius_[i], sum.radius);
    }
    sum.middle = sum.centre;
    return sum;
  }

  template <int Block>
  TESSERA_RULE void sum_block(const LayerView<T>& layer, int j, Reals<V> from,
                              Plane<V, N> (&sums)[Block]) const {
    const int within = j % neuron_block;
    const T* weights = network_.weights + layer.first_weight +
                       static_cast<std::ptrdiff_t>(j - within) * layer.inputs + within;
    Plane<V, N> running[Block];  // indexed by constants alone, so that it stays in registers
    TESSERA_UNROLL
    for (int k = 0; k < Block; ++k)
      running[k] = begin_sum(network_.neurons[layer.first_neuron + j + k]);
    for (int input = 0; input < layer.inputs; ++input, weights += neuron_block) {
      const Reals<V> in = from.from(input * neuron_rows);
      TESSERA_UNROLL
      for (int k = 0; k < Block; ++k) {
        const V weight = splat<V>(weights[k]);
        Plane<V, N>& sum = running[k];
        sum.centre = fmadd(weight, in[NeuronRow::centre], sum.centre);
        sum.slack = fmadd(vabs(weight), in[NeuronRow::slack], sum.slack);
        sum.middle = fmadd(weight, in[NeuronRow::middle], sum.middle);
        sum.radius = fmadd(vabs(weight), in[NeuronRow::radius], sum.radius);
        TESSERA_UNROLL
        for (int i = 0; i < N; ++i) {
          sum.gradient[i] = fmadd(weight, in[NeuronRow::gradient + i], sum.gradient[i]);
        }
      }
    }
    TESSERA_UNROLL
    for (int k = 0; k < Block; ++k) sums[k] = running[k];
  }

  [[nodiscard]] TESSERA_RULE V reach(const Plane<V, N>& plane) const {
    V total = plane.slack;
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) total = fmadd(vabs(plane.gradient[i]), radius_[i], total);
    return fmadd(total, units<V>(N + 4), total);
  }

  // The tighter of the plane's range and the natural one. Notes sums that may have overflowed.
  TESSERA_RULE Interval<V> range_of(const Plane<V, N>& sum, V spread) {
    const V size = (vabs(sum.centre) + spread) + (vabs(sum.middle) + sum.radius);
    overflow_ = overflow_ || !(size < splat<V>(FormatOf<V>::largest / 16));
    const Interval<V> natural = around(sum.middle, sum.radius);
    return network_.linear ? intersect(natural, around(sum.centre, spread)) : natural;
  }

  TESSERA_RULE void activate(const Plane<V, N>& sum, const LayerView<T>& layer,
                             const NeuronTerms<T>& terms, Reals<V> to) {
    const V spread = reach(sum);
    Interval<V> range = range_of(sum, spread);
    const V c = midpoint(range);
    const V rho = radius_about(range, c);
    Relaxation<V> f{c, splat<V>(1), V{}, V{}};
    if (layer.bend == Bend::relu) {
      f = relax_relu(c, rho);
      range = {vmax(range.lo, V{}), vmax(range.hi, V{})};
    } else if (layer.bend == Bend::tanh) {
      f = relax_tanh(c, rho, network_.linear);
      range = around(f.value, add_up(mul_up(f.slope, rho), f.slack));
    }

    const V gamma = splat<V>(layer.gamma);
    const V speck = splat<V>(FormatOf<V>::speck);
    const V shift = sum.centre - c;
    const V centre = fmadd(f.slope, shift, f.value);
    const V size = fmadd(f.slope, vabs(shift) + spread, vabs(centre)) + f.slack;
    to.set(NeuronRow::centre, centre);
    to.set(NeuronRow::slack, fmadd(size, gamma, fmadd(f.slope, sum.slack, f.slack)) + speck);
    const V middle = midpoint(range);
    const V radius = radius_about(range, middle);
    to.set(NeuronRow::middle, middle);
    to.set(NeuronRow::radius, fmadd(vabs(middle) + radius, gamma, radius));
    const V growth = splat<V>(terms.importance) * f.growth;
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      to.set(NeuronRow::gradient + i, f.slope * sum.gradient[i]);
      effect_[i] = fmadd(growth, vabs(sum.gradient[i]), effect_[i]);
    }
  }

  TESSERA_RULE void write_output(const Plane<V, N>& sum, Reals<V> to) {
    const Interval<V> range = range_of(sum, reach(sum));
    to.set(Row::lo, overflow_ ? -infinity<V>() : range.lo);
    to.set(Row::hi, overflow_ ? infinity<V>() : range.hi);
    to.set(Row::centre, overflow_ ? V{} : sum.centre);
    to.set(Row::slack, overflow_ ? infinity<V>() : sum.slack);
    to.set(Row::partial, V{});
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      if (i < network_.variables)
        to.set(Row::slopes + i, overflow_ ? V{} : sum.gradient[i] * radius_[i]);
    }
  }

  TESSERA_RULE void write_effects(Reals<V> bounds, int outputs) const {
    const Reals<V> to = bounds.from(outputs * rows_per_value(network_.variables));
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      if (i < network_.variables) to.set(i, overflow_ ? V{} : effect_[i] * radius_[i]);
    }
  }

  const NetworkView<T>& network_;
  V centre_[N], radius_[N], effect_[N];
  Mask<V> overflow_{};
};

// Calls `run(size, shallow)` with the network's kernel as two compile-time constants.
template <class T, class Run>
void with_network_kernel(const NetworkView<T>& network, const Run& run) {
  const auto sized = [&]<int N>() {
    if constexpr (N <= 8) {
      if (network.shallow) return run(std::integral_constant<int, N>{}, std::true_type{});
    }
    run(std::integral_constant<int, N>{}, std::false_type{});
  };
  switch (network.padded) {
    case 2: return sized.template operator()<2>();
    case 4: return sized.template operator()<4>();
    case 6: return sized.template operator()<6>();
    case 8: return sized.template operator()<8>();
    case 16: return sized.template operator()<16>();
    default: return sized.template operator()<max_variables>();
  }
}

inline constexpr int padded_variables(int variables) {
  return variables <= 8 ? (variables + 1) / 2 * 2 : variables <= 16 ? 16 : max_variables;
}

}  // namespace tessera::kernels
