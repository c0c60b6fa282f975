// Bounds a network of one hidden layer of tanh and one output. Each neuron goes straight into the
// output, so everything stays in registers.
//
// Arithmetic here rounds to nearest. Each neuron's remainder includes `gamma` times its own size.
// Once multiplied by its weight, that covers the rounding of the weight and of the output's sums.
#pragma once

#include "kernels/enclosure/network_view.hpp"
#include "kernels/enclosure/relaxation.hpp"

namespace tessera::kernels {

template <class V, int N>
TESSERA_RULE void bound_shallow(const NetworkView<Real<V>>& network, Sides<V> sides,
                                Reals<V> bounds) {
  using Terms = NeuronTerms<Real<V>>;
  const UnitBox<V, N> box(sides, network.variables);
  const LayerView<Real<V>> last = network.layers[1];
  const Terms output = network.neurons[last.first_neuron];
  AffineBound<V, N> sum{splat<V>(output.bias), splat<V>(output.error), {}};
  V effects[N] = {};
  for (int j = 0; j < last.inputs; ++j) {
    const Packed<Terms> terms = fetch<Terms>(network.neurons + j);
    const AffineBound<V, N> in = box.first_sum(network.weights + j * N, terms.value);
    const V radius = box.rough_reach(in);  // a first sum's error allows for this one's rounding
    const Relaxation<V> f = relax_tanh(in.centre, radius, network.method.linear);
    const V size = fmadd(f.slope, radius, vabs(f.value)) + f.remainder;
    const V remainder =
        fmadd(size, splat<V>(last.gamma), fmadd(f.slope, in.remainder, f.remainder));
    const V output_weight = splat<V>(terms.value.output_weight);
    sum.centre = fmadd(output_weight, f.value, sum.centre);
    sum.remainder = fmadd(vabs(output_weight), remainder, sum.remainder);
    const V slope = output_weight * f.slope;
    const V growth = vabs(output_weight) * f.growth;
    TESSERA_UNROLL
    for (int i = 0; i < N; ++i) {
      sum.gradient[i] = fmadd(slope, in.gradient[i], sum.gradient[i]);
      effects[i] = fmadd(growth, vabs(in.gradient[i]), effects[i]);
    }
  }
  box.write(sum, effects, V{}, bounds);
}

}  // namespace tessera::kernels
