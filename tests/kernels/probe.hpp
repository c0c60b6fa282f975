// Runs one interval operation over arrays, on any device.
#pragma once

#include "kernels/device/device.hpp"
#include "kernels/enclosure/relation.hpp"

namespace tessera::kernels {

struct Probe {
  Op op;
  int exponent = 0;
  bool divides = false;  // programs multiply by a reciprocal, so division is no `Op`
};

// Rows 0 to 3 hold two intervals; the result goes to rows 4 and 5, and row 6 says if it is partial.
inline constexpr int probe_rows = 7;

template <class V>
TESSERA_RULE void probe_lanes(Probe probe, Reals<V> rows) {
  const Operand<V> x{{rows[0], rows[1]}, V{}, V{}, V{}, Mask<V>{}};
  const Operand<V> y{{rows[2], rows[3]}, V{}, V{}, V{}, Mask<V>{}};
  Relation<V> result = relate(probe.op, probe.exponent, x, y);
  if (probe.divides) {
    result.range = x.range / y.range;
    result.partial = has_zero(y.range);
  }
  rows.set(4, result.range.lo);
  rows.set(5, result.range.hi);
  rows.set(6, result.partial ? splat<V>(1) : V{});
}

// clang-format off
TESSERA_FOR_EACH_ISA(template <class T> void run_probe(Probe probe, T* rows, int count);)
// clang-format on

namespace cuda {
template <class T>
void run_probe(const Gpu& gpu, Probe probe, T* rows, int count);
}

}  // namespace tessera::kernels
