// A batch of boxes in the search for a minimum. A column is a box, and its rows are laid out here.
#pragma once

#include "kernels/enclosure/batch.hpp"

namespace tessera::kernels::optimum {

// It says that sign * an output is at most a limit. The first of a problem is its objective, whose
// limit is the cutoff.
struct Inequality {
  int output = 0;
  double sign = 1;
  double inner = 0,
         outer = 0;  // It surely holds up to the first, and surely fails beyond the second.
};

struct Side {
  Interval<double> outer,
      inner;  // The variable's range lies within the first, and holds the second.
  bool is_integer = false;
};

struct ResultRow {
  enum : int {
    is_closed,
    lower,    // bounds the objective on the feasible part of what is left of the box
    floor,    // and on that of the rest
    side,     // to split, or -1
    partial,  // whether the last pass met a value that may be undefined
    value,  // bounds the objective at the probe from above; it is infinite unless that is feasible
    probe   // a row for each variable
  };
};

// With t from -1 to 1 across the box, sign * the output is at least `constant` + the sum of slope_i
// t_i on its feasible part, and about `thickness` more at most. Effects follow the slopes.
struct PlaneRow {
  enum : int { is_open, least, constant, thickness, slopes };
};

struct BoxBatch {
  static constexpr int max_tableau = 1 << 13;

  double* memory;
  int columns;
  int variables, count;  // `count` is that of the inequalities
  int length;            // of the tape, which starts with the variables
  const Inequality* inequalities;
  const Side* sides;
  double cutoff;

  [[nodiscard]] TESSERA_RULE int tape_row() const { return ResultRow::probe + variables; }
  [[nodiscard]] TESSERA_RULE int scores_row() const { return tape_row() + 2 * length; }
  [[nodiscard]] TESSERA_RULE int plane_row(int inequality) const {
    return scores_row() + variables + inequality * (PlaneRow::slopes + 2 * variables);
  }
  [[nodiscard]] TESSERA_RULE int scratch_row() const { return plane_row(count); }
  // The most inequalities that a box's linear program takes.
  [[nodiscard]] TESSERA_RULE int program_rows() const {
    const int most = max_tableau / variables + 1;
    return count - 1 < most ? count - 1 : most;
  }
  [[nodiscard]] TESSERA_RULE int rows() const {
    const int for_tape = 7 * length + 2 * variables;
    const int for_program = (program_rows() + 7) * variables + 5 * program_rows();
    return scratch_row() + (for_tape > for_program ? for_tape : for_program);
  }

  template <class V>
  [[nodiscard]] TESSERA_RULE Reals<V> at(int row, int column) const {
    return Reals<V>{memory + column, columns}.from(row);
  }
};

// It is 0 for a range that is unbounded.
template <class V>
TESSERA_RULE V centre_of(Interval<V> x) {
  const V middle = midpoint(x);
  return vabs(middle) < infinity<V>() ? middle : V{};
}

}  // namespace tessera::kernels::optimum
