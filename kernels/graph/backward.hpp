// The backward half of linear bounds over a graph (CROWN). An objective is one neuron over one box,
// or its negative, and has a column of its own. It is at least a constant plus a coefficient times
// each neuron, and the steps move those coefficients from node to node until only the inputs have
// any. The relaxations cover the rounding of these steps (forward.hpp).
#pragma once

#include "kernels/graph/forward.hpp"

namespace tessera::kernels::graph {

// The columns of a backward pass.
struct Objectives {
  std::int64_t* boxes;
  std::int64_t* targets;  // Each is twice its neuron, plus 1 if it is the negative.

  [[nodiscard]] TESSERA_RULE Objectives from(int first) const {
    return {boxes + first, targets + first};
  }
};

// Each objective's own box's number from a row that has a column for each box.
template <class V>
TESSERA_RULE V of_box(const Neurons& neurons, int neuron, int row, Bits<V> box) {
  const double* values = neurons.at(neuron, row);
  if constexpr (std::is_same_v<V, double>) {
    return values[box];
  } else {
#if defined(__AVX512F__) && !defined(__CUDACC__)
    if (neurons.boxes == column_block)
      return _mm512_maskz_permutexvar_pd(0xff, __m512i(box), load<V>(values));
#endif
    V found{};
    TESSERA_UNROLL
    for (int lane = 0; lane < Lanes<V>::count; ++lane) found[lane] = values[box[lane]];
    return found;
  }
}

// Lists the neurons whose ranges back-substitution may improve, unless a box has more than
// `max_count`. Their order has no bearing on any result. This step has one item.
struct ListLooseNeurons {
  Neurons values;
  int neurons, boxes, max_count;
  bool needs_kink;  // A range that does not hold 0 is then good enough.
  Objectives list;
  int* length;

  [[nodiscard]] TESSERA_RULE bool is_loose(int neuron, int box) const {
    const Reals<double> value = values.of<double>(neuron, box);
    const Interval<double> range = range_of(value);
    return (!needs_kink || (range.lo < 0 && range.hi > 0)) &&
           32 * value[ValueRow::remainder] > range.hi - range.lo &&
           value[ValueRow::remainder] > 0x1p-30 * value[ValueRow::size];
  }

  template <class V>
  TESSERA_RULE void run(int /*item*/, int first) const {
    for (int box = first; box < first + Lanes<V>::count && box < boxes; ++box) {
      int count = 0;
      for (int neuron = 0; neuron < neurons; ++neuron) count += is_loose(neuron, box) ? 1 : 0;
      if (count == 0 || count > max_count) continue;
#if defined(__CUDA_ARCH__)
      int place = atomicAdd(length, 2 * count);
#else
      int place = (*length += 2 * count) - 2 * count;
#endif
      for (int neuron = 0; neuron < neurons; ++neuron) {
        for (int sign = 0; sign < 2 && is_loose(neuron, box); ++sign, ++place) {
          list.boxes[place] = box;
          list.targets[place] = 2 * neuron + sign;
        }
      }
    }
  }
};

// What the steps of one pass have. Columns from `count` on are padding, for some valid box.
struct BackwardPass {
  Objectives objectives;
  int count;
  Strided<double> sums;  // The first row has the constants, and the next ones any effects.

  template <class V>
  [[nodiscard]] TESSERA_RULE Bits<V> boxes_at(int column) const {
    if (column + Lanes<V>::count <= count) return load<Bits<V>>(objectives.boxes + column);
    std::int64_t boxes[Lanes<V>::count] = {};
    for (int lane = 0; column + lane < count; ++lane) boxes[lane] = objectives.boxes[column + lane];
    return load<Bits<V>>(boxes);
  }
};

struct BeginPass {
  BackwardPass pass;
  Strided<double> coefficients;
  int neurons;  // Further items clear the rows of the sums.

  template <class V>
  TESSERA_RULE void run(int item, int column) const {
    if (item >= neurons) return store(pass.sums.row(item - neurons) + column, V{});
    const auto target = load<Bits<V>>(pass.objectives.targets + column);
    const V sign = (target & 1) == 0 ? splat<V>(1) : splat<V>(-1);
    store(coefficients.row(item) + column, (target >> 1) == item ? sign : V{});
  }
};

// Takes a node's offsets into the constants. With operands, it also passes the coefficients on to
// them; a sum leaves that to the matrix product. This step has one item.
template <int Operands>
struct Substitute {
  BackwardPass pass;
  Neurons relaxation;
  int neurons;
  Strided<const double> coefficients;
  Strided<double> operands[2];
  bool accumulates[2];

  template <class V>
  TESSERA_RULE void run(int /*item*/, int column) const {
    const Bits<V> box = pass.boxes_at<V>(column);
    V constant = load<V>(pass.sums.row(0) + column);
    for (int neuron = 0; neuron < neurons; ++neuron) {
      const V factor = load<V>(coefficients.row(neuron) + column);
      const auto own = [&](int row) { return of_box<V>(relaxation, neuron, row, box); };
      const V offset =
          factor > V{} ? own(RelaxationRow::lower_offset) : own(RelaxationRow::upper_offset);
      constant = fmadd(factor, factor == V{} ? V{} : offset, constant);
      if constexpr (Operands > 0) {
        const V lower = own(RelaxationRow::lower_slope), upper = own(RelaxationRow::upper_slope);
        TESSERA_UNROLL
        for (int k = 0; k < Operands; ++k) {
          const V slope = Operands == 1 ? (factor > V{} ? lower : upper) : k == 0 ? lower : upper;
          double* to = operands[k].row(neuron) + column;
          store(to, fmadd(factor, slope, accumulates[k] ? load<V>(to) : V{}));
        }
      }
    }
    store(pass.sums.row(0) + column, constant);
  }
};

// This step has an item for each row of effects.
struct SumEffects {
  BackwardPass pass;
  Neurons relaxation;
  int neurons;
  Strided<const double> coefficients;

  template <class V>
  TESSERA_RULE void run(int variable, int column) const {
    const Bits<V> box = pass.boxes_at<V>(column);
    V total = load<V>(pass.sums.row(1 + variable) + column);
    for (int neuron = 0; neuron < neurons; ++neuron)
      total = fmadd(vabs(load<V>(coefficients.row(neuron) + column)),
                    of_box<V>(relaxation, neuron, RelaxationRow::effects + variable, box), total);
    store(pass.sums.row(1 + variable) + column, total);
  }
};

// The result for an objective. Wherever it is defined on the box, it is at least `least`, and at
// least `constant` + the sum of slope_i t_i. The effects follow the slopes, and `unexplained` is
// the part of the relaxations' width that is no variable's effect.
struct PlaneWord {
  enum : int { least, constant, unexplained, slopes };
};

// Raises the targets' lower bounds, or lowers their upper ones. This step has one item.
struct EndPass {
  BackwardPass pass;
  Neurons sides, values;
  int inputs;
  Strided<const double> coefficients;  // of the inputs; null if the objectives depend on none
  Strided<double> planes;              // a row for each objective; null if they are not wanted
  int variables;
  bool is_linear;  // If not, only the targets' ranges count.

  template <class V>
  TESSERA_RULE void run(int /*item*/, int first) const {
    for (int column = first; column < first + Lanes<V>::count && column < pass.count; ++column)
      finish(column);
  }

  TESSERA_RULE void finish(int column) const {
    constexpr double infinite = Format<double>::infinity;
    const auto box = static_cast<int>(pass.objectives.boxes[column]);
    const auto target = static_cast<int>(pass.objectives.targets[column]);
    const auto slope = [&](int i) {
      return coefficients.data == nullptr
                 ? 0
                 : coefficients.row(i)[column] * sides.at(i, SideRow::radius)[box];
    };
    const double constant = pass.sums.row(0)[column] - Format<double>::speck;
    double least = constant;
    for (int i = 0; i < inputs; ++i) least -= vabs(slope(i));
    const bool is_finite = is_linear && vabs(least) < infinite;
    double& end = values.at(target / 2, target % 2 == 0 ? ValueRow::lo : ValueRow::hi)[box];
    least = vmax(is_finite ? least : -infinite, target % 2 == 0 ? end : -end) + 0.0;
    if (planes.data == nullptr) {
      end = target % 2 == 0 ? least : -least;
      return;
    }
    double* plane = planes.row(column);
    plane[PlaneWord::least] = least;
    plane[PlaneWord::unexplained] =
        is_finite ? vmin(pass.sums.row(1 + variables)[column], max_size) : 0;
    plane[PlaneWord::constant] = is_finite ? constant : -infinite;
    for (int i = 0; i < inputs; ++i) {
      const auto own = static_cast<int>(sides.at(i, SideRow::variable)[box]);
      const double effect = own >= 0 && own < variables ? pass.sums.row(1 + own)[column] : 0;
      plane[PlaneWord::slopes + i] = is_finite ? slope(i) + 0.0 : 0;
      plane[PlaneWord::slopes + inputs + i] = is_finite && effect < infinite ? effect : 0;
    }
  }
};

}  // namespace tessera::kernels::graph
