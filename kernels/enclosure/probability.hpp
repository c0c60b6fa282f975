// Measures the boxes of a grid by a distribution. A box's weight becomes its probability, and its
// affine bounds are restated in variables that are uniform on it, so cuts bound its share as ever.
#pragma once

#include "kernels/enclosure/density.hpp"
#include "kernels/enclosure/grid.hpp"

namespace tessera::kernels {

struct ProbabilityView {
  // Each side has a binary tree of its cells, down to `levels` halvings, with the root at 1.
  const SideMeasure* nodes;
  const Density* densities;
  // Correlated variables have independent ones for sides. In unit coordinates, each is its offset
  // plus its loadings times those. This has a row for each variable, with the offset last.
  const Interval<double>* loadings;
  int first[max_variables];
  int levels[max_variables];
  std::uint32_t correlated;  // a bit for each such side
};

// The rows that are kept for each side, after all frames.
struct MeasureRow {
  enum : int { shift, spare, tilt, bend, count };
};

template <class T>
class BoxMeasure {
 public:
  TESSERA_RULE BoxMeasure(const GridView& grid, const ProbabilityView& view, Codes<T> cells,
                          Reals<T> scratch)
      : grid_(grid),
        view_(view),
        cells_(cells),
        frames_(scratch),
        rows_(scratch.from(FrameRow::count * grid.variables)) {}

  // It follows `frame_box`.
  TESSERA_RULE void weigh(Reals<T> weight) const {
    Interval<double> mass{1, 1};
    for (int i = 0; i < grid_.variables; ++i) {
      const SideMeasure side = measure(i);
      mass = {mul_down(mass.lo, side.mass.lo), mul_up(mass.hi, side.mass.hi)};
      const auto shift = static_cast<T>((side.shift.lo + side.shift.hi) / 2);
      const Reals<T> own = rows_.from(MeasureRow::count * i);
      own.set(MeasureRow::shift, shift);
      own.set(MeasureRow::spare, narrow_up<T>(radius_about<double>(side.shift, shift)));
      own.set(MeasureRow::tilt, narrow_up<T>(side.tilt));
      own.set(MeasureRow::bend, narrow_up<T>(side.bend));
      if (is_correlated(i)) frame_correlated(i);
    }
    weight.set(0, narrow_down<T>(mass.lo));
    weight.set(1, narrow_up<T>(mass.hi));
  }

  // It follows `fit_affine_bounds`.
  TESSERA_RULE void restate(const EnclosureShape& shape, Reals<T> bounds) const {
    const int n = grid_.variables;
    for (int output = 0; output < shape.outputs; ++output) {
      const Reals<T> value = bounds.from(output * rows_per_value(n));
      if (view_.correlated != 0) decorrelate(value);
      // These sums round to nearest, and `size` covers that.
      double shift = 0, spare = 0, size = 0, framing = 0;
      for (int i = 0; i < n; ++i) {
        const double slope = value[Row::slopes + i];
        const Reals<T> own = rows_.from(MeasureRow::count * i);
        const double lost = vabs(slope) * own[MeasureRow::spare];
        shift += slope * own[MeasureRow::shift];
        spare += lost;
        size += vabs(slope * own[MeasureRow::shift]) + lost;
        framing += vabs(slope) * frames_[FrameRow::count * i + FrameRow::spare];
        value.set(Row::slopes + n + i, value[Row::slopes + n + i] + static_cast<T>(lost));
      }
      if (size > 0) spare += size * 0x1p-46 + Format<double>::speck;
      move(value, Row::centre, Row::remainder, shift, spare);
      if (shape.has_moments)
        restate_moments(bounds.from(shape.contraction_row()), shift,
                        spare + framing * (1 + 0x1p-40));
    }
  }

 private:
  [[nodiscard]] TESSERA_RULE bool is_correlated(int i) const {
    return (view_.correlated >> i & 1U) != 0;
  }

  [[nodiscard]] TESSERA_RULE SideMeasure measure(int i) const {
    const std::uint64_t code = widen_code<T>(cells_[i]), half = half_width(code);
    const int level =
        cell_bits - 1 + Format<double>::bias -
        static_cast<int>(bits_of(static_cast<double>(half)) >> Format<double>::mantissa);
    const int known = level < view_.levels[i] ? level : view_.levels[i];
    const SideMeasure& node =
        view_.nodes[view_.first[i] + (std::uint64_t{1} << known) + (code >> (cell_bits - known))];
    if (known == level) return node;
    if (view_.densities[i].kind == Density::Kind::flat)
      return {node.mass * point(power_of_two<double>(known - level))};
    return view_.densities[i].measure(grid_.end_at(i, code - half), grid_.end_at(i, code + half));
  }

  [[nodiscard]] TESSERA_RULE Interval<double> loading(int i, int j) const {
    return view_.loadings[i * (grid_.variables + 1) + j];
  }

  [[nodiscard]] TESSERA_RULE Interval<double> centre_of(int i) const {
    Interval<double> centre = loading(i, grid_.variables);
    for (int j = 0; j < grid_.variables; ++j) {
      if (is_correlated(j))
        centre = centre + loading(i, j) * point<double>(unit_centre<T>(cells_[j]));
    }
    return centre;
  }

  TESSERA_RULE void frame_correlated(int i) const {
    const Interval<double> centre = centre_of(i);
    const auto middle = static_cast<T>(midpoint(centre));
    double radius = radius_about<double>(centre, middle);
    for (int j = 0; j < grid_.variables; ++j)
      radius = add_up(radius, mul_up<double>(abs(loading(i, j)).hi, unit_radius<T>(cells_[j])));
    frames_.set(FrameRow::count * i + FrameRow::centre, middle);
    frames_.set(FrameRow::count * i + FrameRow::radius, narrow_up<T>(radius));
    frames_.set(FrameRow::count * i + FrameRow::spare, 0);
  }

  // Turns the slopes and the effects of the correlated variables into those of the sides.
  TESSERA_RULE void decorrelate(Reals<T> value) const {
    const int n = grid_.variables;
    Interval<double> by_unit[max_variables];
    double effects[max_variables];
    double remainder = value[Row::remainder], reach = 0;
    for (int i = 0; i < n; ++i) {
      if (!is_correlated(i)) continue;
      const Reals<T> frame = frames_.from(FrameRow::count * i);
      by_unit[i] = point<double>(value[Row::slopes + i]) / point<double>(frame[FrameRow::radius]);
      effects[i] = value[Row::slopes + n + i] / frame[FrameRow::radius];
      remainder = add_up(
          remainder, abs(by_unit[i] * (centre_of(i) - point<double>(frame[FrameRow::centre]))).hi);
    }
    for (int j = 0; j < n; ++j) {
      if (is_correlated(j)) {
        Interval<double> slope{0, 0};
        double effect = 0;
        for (int i = 0; i < n; ++i) {
          if (!is_correlated(i)) continue;
          slope = slope + by_unit[i] * loading(i, j);
          effect += effects[i] * vabs(loading(i, j).lo);
        }
        const double radius = unit_radius<T>(cells_[j]);
        slope = slope * point(radius);
        const bool is_finite = abs(slope).hi < Format<T>::largest;
        value.set(Row::slopes + j, is_finite ? static_cast<T>(midpoint(slope)) : 0);
        value.set(Row::slopes + n + j, static_cast<T>(effect * radius));
        remainder = add_up(remainder, radius_about<double>(slope, value[Row::slopes + j]));
      }
      reach = add_up<double>(reach, vabs(value[Row::slopes + j]));
    }
    value.set(Row::remainder, narrow_up<T>(remainder));
    const Interval<T> range =
        narrow<T>(around<double>(value[Row::centre], add_up(reach, remainder)));
    value.set(Row::lo, vmax(range.lo, value[Row::lo]));
    value.set(Row::hi, vmin(range.hi, value[Row::hi]));
  }

  TESSERA_RULE static void move(Reals<T> rows, int centre_row, int remainder_row, double shift,
                                double spare) {
    const Interval<double> centre{add_down<double>(rows[centre_row], shift),
                                  add_up<double>(rows[centre_row], shift)};
    const auto rounded = static_cast<T>(centre.lo);
    const double remainder =
        add_up(add_up<double>(rows[remainder_row], spare), radius_about<double>(centre, rounded));
    const bool is_finite = vabs<double>(rounded) + remainder < Format<T>::largest;
    rows.set(centre_row, is_finite ? rounded : 0);
    rows.set(remainder_row, is_finite ? narrow_up<T>(remainder) : infinity<T>());
  }

  // As u and |v| are even, only the even part of the density counts, which is at most `most` times
  // the uniform one, and but for the frames' slivers at least `least` times. The mean of u, which
  // is then no longer 0, joins the remainder.
  TESSERA_RULE void restate_moments(Reals<T> moments, double shift, double spare) const {
    double tilt = 0, bend = 0, squares = 0, slivers = 0;
    for (int i = 0; i < grid_.variables; ++i) {
      const double own = rows_[MeasureRow::count * i + MeasureRow::tilt];
      const double sliver = frames_[FrameRow::count * i + FrameRow::spare];
      tilt += own;
      squares += own * own;
      slivers += sliver;
      bend += rows_[MeasureRow::count * i + MeasureRow::bend] +
              (sliver < 0.5 ? 2 * sliver * (1 + own) : 1e9);
    }
    const double growth = exp_at(tilt).hi;
    const double most = (growth + 1 / growth) / 2 * exp_at(bend).hi * (1 + 0x1p-30);
    const double least = vmax(1 - bend - squares / 6, 0.0);
    const double mean = moments[MomentRow::u] * ((most - least) / 2 + vsqrt(slivers));
    move(moments, MomentRow::centre, MomentRow::remainder, shift, (spare + mean) * (1 + 0x1p-40));
    for (int row = MomentRow::u; row <= MomentRow::v; ++row)
      moments.set(row, narrow_up<T>(moments[row] * vsqrt(most)));
    // The slab alone then bounds the error.
    if (most < 1e4) return;
    moments.set(MomentRow::remainder, 0);
    for (int row = MomentRow::u; row <= MomentRow::v; ++row) moments.set(row, infinity<T>());
  }

  const GridView& grid_;
  const ProbabilityView& view_;
  Codes<T> cells_;
  Reals<T> frames_, rows_;
};

// The two parts of a box's turn, before and after its function is bounded. The view has no nodes
// if the measure is the volume.
template <class T>
TESSERA_RULE void enter_box(const GridView& grid, const ProbabilityView& view, int weight_row,
                            const Batch<T>& batch, int box) {
  const Codes<T> cells{batch.cells + box, batch.capacity};
  const Reals<T> scratch{batch.scratch + box, batch.capacity};
  const Reals<T> weight = Reals<T>{batch.bounds + box, batch.capacity}.from(weight_row);
  frame_box<T>(grid, cells, scratch, weight);
  if (view.nodes != nullptr) BoxMeasure<T>(grid, view, cells, scratch).weigh(weight);
}

template <class T>
TESSERA_RULE void leave_box(const GridView& grid, const ProbabilityView& view,
                            const EnclosureShape& shape, const Batch<T>& batch, int box) {
  const Reals<T> scratch{batch.scratch + box, batch.capacity},
      bounds{batch.bounds + box, batch.capacity};
  fit_affine_bounds<T>(shape, scratch, bounds);
  if (view.nodes != nullptr)
    BoxMeasure<T>(grid, view, {batch.cells + box, batch.capacity}, scratch).restate(shape, bounds);
}

// clang-format off
TESSERA_FOR_EACH_ISA(
    template <class T> void enter_boxes(const GridView& grid, const ProbabilityView& view, int weight_row, const Batch<T>& batch);
    template <class T> void leave_boxes(const GridView& grid, const ProbabilityView& view, const EnclosureShape& shape, const Batch<T>& batch);)
// clang-format on

namespace cuda {
template <class T>
void enter_boxes(const Gpu& gpu, const GridView& grid, const ProbabilityView& view, int weight_row,
                 const Batch<T>& batch);
template <class T>
void leave_boxes(const Gpu& gpu, const GridView& grid, const ProbabilityView& view,
                 const EnclosureShape& shape, const Batch<T>& batch);
}  // namespace cuda

}  // namespace tessera::kernels
