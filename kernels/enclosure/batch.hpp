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
// defined it lies in [lo, hi], and within `remainder` of centre + the sum of slope_i t_i. The
// remainder is infinite if there is no such affine bound. `partial` is 0 only if f is proved
// defined on all the box. After the slopes come the effects: in proportion, how much of the
// remainder each side's width causes.
struct Row {
  enum : int { lo, hi, centre, remainder, partial, slopes };
};

TESSERA_RULE int rows_per_value(int variables) { return Row::slopes + 2 * variables; }

// A kernel that contracts has these rows after the values. Where `done` is 1, no point of the set
// lies outside the two ends of t that follow for each variable. Where it is -1, the box has none.
struct ContractionRow {
  enum : int { done, sides };
};

// A kernel with one value may have these rows after it, which bound f on average. Let p be a side
// with the largest |slope|, and u and v functions of the other sides, where u has the mean 0. Then
// f lies within `remainder` of centre + the sum of slope_i t_i + an error between min(u, 0) - |v|
// and max(u, 0) + |v|. The last two rows bound the root mean squares of u and v over the box. Both
// u and |v| are even.
struct MomentRow {
  enum : int { centre, remainder, u, v, count };
};

// A box inherits a word of bits, set for each output whose constraint is known to hold on it. Such
// an output's rows may be left unwritten. Outputs from `shared_bit` on have one bit between them.
inline constexpr int shared_bit = 29;
inline constexpr int all_held = (2 << shared_bit) - 1;

TESSERA_RULE int held_bit(int output) { return 1 << (output < shared_bit ? output : shared_bit); }

// On a model's own grid, each side has these rows: a frame in unit coordinates that holds it, and
// by how much t across the frame may differ from t across the side.
struct FrameRow {
  enum : int { centre, radius, spare, count };
};

// A box in the domain's unit coordinates.
template <class V>
struct Sides {
  Codes<V> cells;
  Columns<V, const Real<V>> frames;  // null on a regular grid

  [[nodiscard]] TESSERA_RULE V centre(int i) const {
    return frames.data == nullptr ? unit_centre<V>(cells[i])
                                  : frames[FrameRow::count * i + FrameRow::centre];
  }
  [[nodiscard]] TESSERA_RULE V radius(int i) const {
    return frames.data == nullptr ? unit_radius<V>(cells[i])
                                  : frames[FrameRow::count * i + FrameRow::radius];
  }
};

template <class T>
struct Batch {
  const Code<T>* cells;  // a row for each variable
  T* bounds;             // see EnclosureShape
  T* scratch;
  const int* count;  // on the device, so that a GPU runs batch after batch without the host
  int capacity;      // the stride: a multiple of 32, with a valid box in every column on the CPU
  const Code<T>* held = nullptr;
  const T* frames = nullptr;
  // Once this is not 0, a slow rule may return early, and leave the bounds undefined.
  const volatile int* halt = nullptr;

  template <class V>
  [[nodiscard]] TESSERA_RULE Sides<V> sides_at(int box) const {
    return {{cells + box, capacity}, {frames == nullptr ? nullptr : frames + box, capacity}};
  }

  template <class V>
  [[nodiscard]] TESSERA_RULE Bits<V> held_at(int box) const {
    return held == nullptr ? Bits<V>{} : load<Bits<V>>(held + box);
  }
};

struct Method {
  bool linear = true;   // affine bounds as well as intervals
  bool effects = true;  // whether those rows are wanted
  bool half = false;    // every value's bounds are rounded to half precision
};

struct EnclosureShape {
  int variables = 0;
  int outputs = 0;
  bool contracts = false;
  int scratch_rows = 0;
  double operations = 0;  // the rough cost of one box, which sizes the batches
  bool weighs = false;  // two rows in place of contraction's enclose the box's share of the domain
  bool has_moments = false;     // the rows of MomentRow stand there, before those
  bool is_probability = false;  // The share is by a distribution.

  [[nodiscard]] TESSERA_RULE int contraction_row() const {
    return outputs * rows_per_value(variables);
  }
  [[nodiscard]] TESSERA_RULE int weight_row() const {
    return contraction_row() + (has_moments ? MomentRow::count : 0);
  }
  [[nodiscard]] TESSERA_RULE int bound_rows() const {
    return weight_row() + (contracts ? ContractionRow::sides + 2 * variables : weighs ? 2 : 0);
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
