// The two steps between set inversion's batches and linear bounds over a graph. Each has a column
// for each box, and works in double precision whatever the batch's is.
#pragma once

#include "kernels/graph/backward.hpp"

namespace tessera::kernels::graph {

// Takes the boxes from `first` on. This step has an item for each variable.
template <class T>
struct ReadSides {
  Batch<T> batch;
  int first, count;
  Neurons sides;

  template <class V>
  TESSERA_RULE void run(int variable, int column) const {
    for (int box = column; box < column + Lanes<V>::count; ++box) {
      const Sides<T> own = batch.template sides_at<T>(first + (box < count ? box : 0));
      const Interval<double> side = around<double>(own.centre(variable), own.radius(variable));
      sides.at(variable, SideRow::lo)[box] = side.lo;
      sides.at(variable, SideRow::hi)[box] = side.hi;
      sides.at(variable, SideRow::variable)[box] = variable;
    }
  }
};

// Makes one affine bound of the lower and the upper plane. This step has an item for each output.
template <class T>
struct WriteBounds {
  Batch<T> batch;
  int first, count, variables, outputs;
  Neurons sides;
  Strided<const double> planes;  // For each box and output, the lower comes before the upper.
  const double* partial;

  template <class V>
  TESSERA_RULE void run(int output, int column) const {
    for (int box = column; box < column + Lanes<V>::count && box < count; ++box) write(output, box);
  }

  TESSERA_RULE void write(int output, int box) const {
    const double* lower = planes.row(2 * (std::ptrdiff_t{box} * outputs + output));
    const double* upper = lower + planes.pitch;
    const Reals<T> to = Reals<T>{batch.bounds + first + box, batch.capacity}.from(
        output * rows_per_value(variables));
    const Sides<T> own = batch.template sides_at<T>(first + box);
    const Interval<double> offset{lower[PlaneWord::constant], -upper[PlaneWord::constant]};
    const auto centre = static_cast<T>(midpoint(offset));
    double remainder = radius_about<double>(offset, centre);
    for (int i = 0; i < variables; ++i) {
      const double a = lower[PlaneWord::slopes + i], b = -upper[PlaneWord::slopes + i];
      const auto slope = static_cast<T>(a);
      // The planes' t differs from the box's if the side's ends had to be rounded.
      const double middle =
          midpoint<double>({sides.at(i, SideRow::lo)[box], sides.at(i, SideRow::hi)[box]});
      const double radius = sides.at(i, SideRow::radius)[box];
      const double drift = div_up(add_up(radius_about<double>({middle, middle}, own.centre(i)),
                                         radius_about<double>({radius, radius}, own.radius(i))),
                                  radius);
      remainder = add_up(remainder, add_up(radius_about<double>({vmin(a, b), vmax(a, b)}, slope),
                                           mul_up(drift, vabs<double>(slope))));
      to.set(Row::slopes + i, slope);
    }
    const bool is_affine =
        vabs<double>(centre) + remainder < Format<T>::largest / 64 &&
        vmax(-lower[PlaneWord::least], -upper[PlaneWord::least]) < Format<T>::largest / 64;
    for (int i = 0; i < variables; ++i) {
      const auto effect = static_cast<T>(fmadd<double>(lower[PlaneWord::unexplained], own.radius(i),
                                                       lower[PlaneWord::slopes + variables + i]));
      if (!is_affine) to.set(Row::slopes + i, 0);
      to.set(Row::slopes + variables + i,
             is_affine && effect < Format<T>::infinity ? effect : own.radius(i));
    }
    to.set(Row::lo, narrow_down<T>(lower[PlaneWord::least]));
    to.set(Row::hi, narrow_up<T>(-upper[PlaneWord::least]));
    to.set(Row::centre, is_affine ? centre : 0);
    to.set(Row::remainder, is_affine ? narrow_up<T>(remainder) : Format<T>::infinity);
    to.set(Row::partial, static_cast<T>(partial[box]));
  }
};

}  // namespace tessera::kernels::graph
