// A graph's values at points, and their gradients, as steps with an item for each neuron and a
// column for each point. They are rounded to nearest, and have the same bits on every device.
#pragma once

#include "kernels/graph/curves.hpp"
#include "kernels/linalg/product.hpp"

namespace tessera::kernels::graph {

// The matrix products then add to the biases.
struct FillBiases {
  const Interval<double>* biases;
  Strided<double> values;

  template <class V>
  TESSERA_RULE void run(int neuron, int column) const {
    store(values.row(neuron) + column, splat<V>(midpoint(biases[neuron])));
  }
};

// ReLUs and products have their derivatives in their operands' values.
struct ApplyKink {
  Function function;
  Strided<const double> x, y;
  Strided<double> values;

  template <class V>
  TESSERA_RULE void run(int neuron, int column) const {
    const V a = load<V>(x.row(neuron) + column);
    const V factor = function.op == Op::multiply ? load<V>(y.row(neuron) + column)
                     : a > V{}                   ? splat<V>(1)
                                                 : splat<V>(function.parameter.lo);
    store(values.row(neuron) + column, fmadd(a, factor, V{}));
  }
};

// A value is the middle of its enclosure, or not a number where it may be undefined. The derivative
// only steers a search, so a difference quotient serves.
struct ApplyCurve {
  Function function;
  Strided<const double> x;
  Strided<double> values, derivatives;

  template <class V>
  TESSERA_RULE void run(int neuron, int column) const {
    const V given = load<V>(x.row(neuron) + column), far = splat<V>(Format<double>::largest / 2);
    const Mask<V> is_number = vabs(given) <= infinity<V>();
    const V a = vmax(vmin(given, far), -far);
    const V step = fmadd(vabs(a), splat<V>(0x1p-24), splat<V>(0x1p-34));
    V at[2];
    for (int turn = 0; turn < (derivatives.data == nullptr ? 1 : 2); ++turn) {
      const Curve<V> curve =
          curve_of(function, point(is_number ? (turn == 0 ? a : a + step) : V{}));
      at[turn] =
          curve.partial || !is_number ? splat<V>(__builtin_nan("")) : midpoint(curve.image.range);
    }
    store(values.row(neuron) + column, at[0]);
    if (derivatives.data != nullptr)
      store(derivatives.row(neuron) + column, (at[1] - at[0]) / step);
  }
};

// The chain rule through one operand of an elementwise function.
struct PullGradient {
  Strided<const double> gradients;
  Strided<const double> factors;  // the derivatives, or for a ReLU its operand
  Strided<double> operand;
  bool accumulates, is_relu;
  double leak;

  template <class V>
  TESSERA_RULE void run(int neuron, int column) const {
    V factor = load<V>(factors.row(neuron) + column);
    if (is_relu) factor = factor > V{} ? splat<V>(1) : splat<V>(leak);
    double* to = operand.row(neuron) + column;
    store(to,
          fmadd(load<V>(gradients.row(neuron) + column), factor, accumulates ? load<V>(to) : V{}));
  }
};

}  // namespace tessera::kernels::graph
