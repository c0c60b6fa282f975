// A batch of boxes and the bounds on each, stored so that neighbouring lanes are neighbours in
// memory: a row is one quantity, a column is one box.
#pragma once

#include <cstddef>

#include "kernels/enclosure/cell.hpp"
#include "kernels/interval/interval.hpp"

namespace tessera::kernels {

// The columns of one GPU thread or one CPU vector. `W` is `T` or a vector of it.
template <class W, class T>
struct Columns {
  T* data;
  std::ptrdiff_t stride;

  TESSERA_RULE W operator[](int row) const { return load<W>(data + row * stride); }
  TESSERA_RULE void set(int row, W value) const { store(data + row * stride, value); }
  [[nodiscard]] TESSERA_RULE Columns from(int row) const { return {data + row * stride, stride}; }
};

template <class V>
using Reals = Columns<V, Real<V>>;
template <class V>
using Codes = Columns<Bits<V>, const Code<Real<V>>>;

// The rows that bound one value f over a box. With t in [-1, 1]^n across the box, wherever f is
// defined it lies in [lo, hi], and within `slack` of centre + the sum of slope_i t_i. The slack is
// infinite if there is no such plane. `partial` is 0 only if f is proved defined on all the box.
struct Row {
  enum : int { lo, hi, centre, slack, partial, slopes };
};

TESSERA_RULE int rows_per_value(int variables) { return Row::slopes + variables; }

template <class T>
struct Batch {
  const Code<T>* cells;  // a row for each variable
  T* bounds;             // see EnclosureShape
  T* scratch;
  const int* count;  // on the device, so that a GPU runs batch after batch without the host
  int capacity;      // the stride: a multiple of 32, with a valid box in every column on the CPU
};

struct EnclosureShape {
  int variables = 0;
  int outputs = 0;
  // If set, a last row for each variable says how much of the slack is owed to that side's width.
  bool has_effects = false;
  int scratch_rows = 0;
  double operations = 0;  // for one box, roughly: it sizes the batches

  [[nodiscard]] TESSERA_RULE int effects_row() const { return outputs * rows_per_value(variables); }
  [[nodiscard]] TESSERA_RULE int bound_rows() const {
    return effects_row() + (has_effects ? variables : 0);
  }
};

// A function made ready to be bounded on one device, over one domain, in one precision.
template <class T>
class EnclosureKernel {
 public:
  virtual ~EnclosureKernel() = default;
  [[nodiscard]] virtual EnclosureShape shape() const = 0;
  // On a GPU this queues the work. On the CPU it does it, and threads may call it at once.
  virtual void bound(const Batch<T>& batch) const = 0;
};

}  // namespace tessera::kernels
