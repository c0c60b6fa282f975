// Bounds with optimised slopes and split multipliers, as in Wang and others, "Beta-CROWN: Efficient
// Bound Propagation with Per-neuron Split Constraints". Each column is one objective over one
// subproblem. A backward pass gives a lower bound for any values of the dual variables, and a
// forward pass through the same lines gives its gradient by them. Both are in single precision, as
// they only choose those values. A last backward pass in double precision covers its own rounding.
//
// This file has what all the steps share.
#pragma once

#include <cstdint>

#include "kernels/interval/interval.hpp"
#include "kernels/linalg/product.hpp"

namespace tessera::kernels::dual {

// The columns of a batch are a multiple of this.
inline constexpr int block = 2 * column_block;

// A neuron is a function of z = x + bias. Unless it has a slot, that is slope z + offset in every
// subproblem. For an input, z runs from -1 to 1.
template <class T>
struct alignas(16) Neuron {
  T slope, bias, offset;
  int slot;
};

// How far z and the neuron may be from that, with all that rounding does to their terms in a
// backward pass (kernels/graph/forward.hpp has the reasoning).
struct alignas(16) Errors {
  double operand, own;
};

// A neuron that subproblems may split, with the range of its z at the root.
struct alignas(16) Slot {
  float lo, hi;
  float chord, lift;  // the slope and the offset of a ReLU's upper line
  float inverse_radius;
};

// A subproblem's record is an array of units, which hold its splits and its dual variables. A
// record of zeros is the root.
using Unit = std::uint32_t;

// A column takes a record, and may split one more neuron.
struct Column {
  int record = 0;
  int unit = -1;     // the first of that neuron's
  int is_upper = 0;  // whether it takes the upper part
};

// The objective is a weighted mean of scale × (sign × neuron - limit) over a column's constraints.
struct Constraint {
  int target;   // twice its neuron, plus 1 for the negative
  float scale;  // which brings them to the same units
  double limit;
};

struct Result {
  double bound;
  double score;    // of the best split, which is 0 if there is none
  int unit;        // of that split
  int is_concave;  // Otherwise better dual variables would gain as much as it does.
};

// The rows of floats that describe each column as a whole.
struct ControlRow {
  enum : int { best, is_best, dual_step, primal_step, count };
};

// A pass leaves partial sums in a row for each of its items and each of these kinds.
struct PartRow {
  enum : int { bound, dual_size, primal_size, count };
  enum : int { score = dual_size, choice = primal_size };  // in the last pass
};

// Loads floats, or stores them, for lanes of either precision.
template <class V>
TESSERA_RULE V read(const float* from) {
  if constexpr (is_single<V> || std::is_arithmetic_v<V>) {
    return load<V>(from);
  } else {
    V values{};
    TESSERA_UNROLL
    for (int lane = 0; lane < Lanes<V>::count; ++lane) values[lane] = from[lane];
    return values;
  }
}

template <class V>
TESSERA_RULE void write(float* to, V values) {
  TESSERA_UNROLL
  for (int lane = 0; lane < Lanes<V>::count; ++lane)
    to[lane] = static_cast<float>(in_lane(values, lane));
}

// Some rows of floats, from one column on.
template <class V>
struct Rows {
  float* first;
  std::ptrdiff_t pitch;

  [[nodiscard]] TESSERA_RULE float* at(int row) const { return first + row * pitch; }
  TESSERA_RULE V operator[](int row) const { return read<V>(at(row)); }
  TESSERA_RULE void set(int row, V values) const {
    if constexpr (is_single<V>) {
      store(at(row), values);
    } else {
      write(at(row), values);
    }
  }
};

template <class V>
TESSERA_RULE Rows<V> rows_at(Strided<float> all, int row, int column) {
  return {all.row(row) + column, all.pitch};
}

template <class V>
TESSERA_RULE V clamped(V value, V lo, V hi) {
  return vmin(vmax(value, lo), hi);  // which is `lo` for a value that is not a number
}

// A record has no infinities, and nothing that is not a number, whose bits may differ by device.
TESSERA_RULE Unit unit_of(float value) {
  return vabs(value) < Format<float>::largest ? __builtin_bit_cast(Unit, value + 0.0F) : 0;
}

// One step of the dual variables, as a forward pass hands it to each neuron.
template <class V>
struct Ascent {
  Mask<V> is_best;  // whether the variables, as they are before it, gave the best bound so far
  V rate;
  V size;    // the typical product of a coefficient and its neuron's radius
  V weight;  // of this pass in the mean of the neurons' values

  // A gradient is a distance in units of its neuron's radius. Long ones count less than in
  // proportion.
  [[nodiscard]] TESSERA_RULE V softened(V gradient) const { return vabs(gradient) + splat<V>(0.1); }
  // The reciprocal of the step of a slope, whose neuron has that coefficient.
  [[nodiscard]] TESSERA_RULE V stiffness(V coefficient, V scale) const {
    return vmax(vabs(coefficient), scale * splat<V>(0.2));
  }
};

// A neuron's part in a backward pass.
template <class V>
struct Pulled {
  V coefficient;  // of its z
  V constant;
};

// What splitting a neuron is expected to gain, apart from its coefficient.
template <class V>
struct Gain {
  V concave, convex;
};

}  // namespace tessera::kernels::dual
