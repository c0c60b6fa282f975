// A network's layout on the device, and what its rules share.
#pragma once

#include <cstdint>

#include "kernels/enclosure/batch.hpp"
#include "kernels/interval/elementary.hpp"

namespace tessera::kernels {

enum class Activation : std::uint8_t { none, relu, tanh };

// The last two are for one hidden layer of tanh and one output.
enum class NetworkRule : std::uint8_t { deep, shallow, curved };

// Neurons are summed up to this many at a time, going forward and going back. Layers are padded to
// suit.
inline constexpr int neuron_block = 8;
inline constexpr int source_block = 16;

TESSERA_RULE int padded_to(int count, int block) { return (count + block - 1) / block * block; }

template <class T>
struct NeuronTerms {
  T bias;
  T error;          // of the bias; in the first layer, of the whole sum
  T output_weight;  // in a network of one hidden layer and one output, the weight into that output
  T unused;         // so that a GPU fetches all four in one instruction
};

template <class T>
struct LayerView {
  int inputs, outputs;
  std::ptrdiff_t first_weight, first_row;
  int first_neuron;
  Activation activation;
  T leak;
  T gamma;           // bounds the relative error of a weight, and of a sum over the inputs
  T backward_gamma;  // the same for a sum over the outputs
};

template <class T>
struct NetworkView {
  const LayerView<T>* layers;
  // The first layer has a row of `padded` weights for each neuron. Later ones have, for each block
  // of neurons and each input, the block's weights; and from `first_row`, a row for each neuron.
  const T* weights;
  const NeuronTerms<T>* neurons;
  int depth;
  int variables;
  int padded;  // the variables, rounded up to a size that has a kernel
  int neuron_count;
  int widest;
  T gamma;  // for a sum over all neurons
  Method method;
  NetworkRule rule;
  bool substitutes_hidden;  // whether unstable ReLUs are worth back-substitution
  bool has_level;           // see Curving
  Interval<T> level;
};

// Lets a GPU fetch several numbers in one instruction.
template <class Value>
struct alignas(sizeof(Value) % 16 == 0  ? 16
               : sizeof(Value) % 8 == 0 ? 8
                                        : 4) Packed {
  Value value;
};

template <class Value>
TESSERA_RULE Packed<Value> fetch(const void* from) {
  return *static_cast<const Packed<Value>*>(from);
}

// A value is within `remainder` of centre + gradient . (x - the box's centre).
template <class V, int N>
struct AffineBound {
  V centre, remainder;
  V gradient[N];
};

// A box's sides, in registers.
template <class V, int N>
struct UnitBox {
  V centre[N], radius[N];
  int variables;

  TESSERA_RULE UnitBox(Sides<V> sides, int count) : variables(count) {
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      centre[i] = i < variables ? sides.centre(i) : V{};
      radius[i] = i < variables ? sides.radius(i) : V{};
    }
  }

  [[nodiscard]] TESSERA_RULE AffineBound<V, N> first_sum(const Real<V>* weights,
                                                         const NeuronTerms<Real<V>>& terms) const {
    const Packed<Real<V>[N]> row = fetch<Real<V>[N]>(weights);
    AffineBound<V, N> sum{splat<V>(terms.bias), splat<V>(terms.error), {}};
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      sum.gradient[i] = splat<V>(row.value[i]);
      sum.centre = fmadd(sum.gradient[i], centre[i], sum.centre);
    }
    return sum;
  }

  [[nodiscard]] TESSERA_RULE V rough_reach(const AffineBound<V, N>& affine) const {
    V total = affine.remainder;
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) total = fmadd(vabs(affine.gradient[i]), radius[i], total);
    return total;
  }

  // Bounds the distance from the centre.
  [[nodiscard]] TESSERA_RULE V reach(const AffineBound<V, N>& affine) const {
    const V total = rough_reach(affine);
    return fmadd(total, units<V>(N + 4), total);
  }

  // `size` is the sum of the sizes on the way, which shows whether any may have overflowed.
  TESSERA_RULE void write(const AffineBound<V, N>& sum, const V (&effects)[N], V size,
                          Reals<V> to) const {
    const V spread = reach(sum);
    const Mask<V> sound = size + vabs(sum.centre) + spread < splat<V>(FormatOf<V>::largest / 16);
    const Interval<V> range = select(sound, around(sum.centre, spread), entire<V>());
    to.set(Row::lo, range.lo);
    to.set(Row::hi, range.hi);
    to.set(Row::centre, sound ? sum.centre : V{});
    to.set(Row::remainder, sound ? sum.remainder : infinity<V>());
    to.set(Row::partial, V{});
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      if (i >= variables) continue;
      to.set(Row::slopes + i, sound ? sum.gradient[i] * radius[i] : V{});
      to.set(Row::slopes + variables + i,
             sound && effects[i] < infinity<V>() ? effects[i] * radius[i] : radius[i]);
    }
  }
};

// Calls `run(size, rule)` with the network's kernel as two compile-time constants.
template <class T, class Run>
void with_network_kernel(const NetworkView<T>& network, const Run& run) {
  const auto sized = [&]<int N>() {
    using enum NetworkRule;
    const std::integral_constant<int, N> size;
    if constexpr (N <= 8) {
      if (network.rule == shallow) return run(size, std::integral_constant<NetworkRule, shallow>{});
      if (network.rule == curved) return run(size, std::integral_constant<NetworkRule, curved>{});
    }
    run(size, std::integral_constant<NetworkRule, deep>{});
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
  return variables <= 2    ? 2
         : variables <= 8  ? (variables + 1) / 2 * 2
         : variables <= 16 ? 16
                           : max_variables;
}

}  // namespace tessera::kernels
