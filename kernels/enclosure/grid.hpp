// Bisects a model's own grid. A side has 2^bits cells of any widths, which share its codes equally,
// so halving meets each of their faces. Within a cell, codes are spread evenly.
#pragma once

#include <cmath>
#include <memory>
#include <vector>

#include "kernels/device/device.hpp"
#include "kernels/enclosure/batch.hpp"
#include "kernels/enclosure/density.hpp"

namespace tessera::kernels {

struct GridView {
  const Interval<double>* faces;  // of all sides, in unit coordinates
  const double* ends;             // the same faces in the variables' own units
  int first[max_variables];
  int bits[max_variables];
  bool is_integer[max_variables];
  int variables;

  [[nodiscard]] TESSERA_RULE Interval<double> place(int side, std::uint64_t code) const {
    const int shift = cell_bits - bits[side];
    const Interval<double>* face = faces + first[side] + (code >> shift);
    const std::uint64_t within = code & ((std::uint64_t{1} << shift) - 1);
    if (within == 0) return *face;
    const double share =
        static_cast<double>(within) / static_cast<double>(std::uint64_t{1} << shift);
    return {add_down(face[0].lo, mul_down(sub_down(face[1].lo, face[0].lo), share)),
            add_up(face[0].hi, mul_up(sub_up(face[1].hi, face[0].hi), share))};
  }

  // The same in the variable's own units.
  [[nodiscard]] TESSERA_RULE Interval<double> end_at(int side, std::uint64_t code) const {
    const int shift = cell_bits - bits[side];
    const double* face = ends + first[side] + (code >> shift);
    const std::uint64_t within = code & ((std::uint64_t{1} << shift) - 1);
    const double share =
        static_cast<double>(within) / static_cast<double>(std::uint64_t{1} << shift);
    return within == 0 ? point(face[0])
                       : point(face[0]) + (point(face[1]) - point(face[0])) * point(share);
  }

  // Bounds in unit coordinates on the integers of a side, each of which stands for the numbers
  // within a half of it. `unit` gets the length of 1 there.
  [[nodiscard]] TESSERA_RULE Interval<double> integers(int side, std::uint64_t code,
                                                       double& unit) const {
    const double* own = ends + first[side];
    const double lowest = own[0], highest = own[std::size_t{1} << bits[side]];
    const Interval<double> whole{
        std::floor(add_down(end_at(side, code - half_width(code)).lo, 0.5)),
        std::ceil(sub_up(end_at(side, code + half_width(code)).hi, 0.5))};
    unit = div_up(2.0, highest - lowest);
    return (whole - point(lowest / 2 + highest / 2)) / point((highest - lowest) / 2);
  }
};

// Gives each side a frame that holds it, and the box its share of the domain.
template <class T>
TESSERA_RULE void frame_box(const GridView& grid, Codes<T> cells, Reals<T> frames,
                            Reals<T> weight) {
  Interval<double> share{1, 1};
  for (int i = 0; i < grid.variables; ++i) {
    const std::uint64_t code = widen_code<T>(cells[i]);
    const Interval<double> lower = grid.place(i, code - half_width(code));
    const Interval<double> upper = grid.place(i, code + half_width(code));
    share = {mul_down(share.lo, mul_down(vmax(sub_down(upper.lo, lower.hi), 0.0), 0.5)),
             mul_up(share.hi, mul_up(sub_up(upper.hi, lower.lo), 0.5))};
    double unit = 0;
    const Interval<double> held =
        grid.is_integer[i] ? grid.integers(i, code, unit) : Interval<double>{lower.lo, upper.hi};
    const auto centre = static_cast<T>((held.lo + held.hi) / 2);
    const T radius = narrow_up<T>(radius_about<double>(held, centre) + Format<T>::speck);
    const Interval<double> frame = around<double>(centre, radius);
    // An integer is within a half of the point that it stands for, and so are the frame's ends. No
    // two points of a frame are more than its width apart.
    const double spare = grid.is_integer[i]
                             ? vmin(add_up(mul_up(2.0, unit), sub_up(sub_up(frame.hi, frame.lo),
                                                                     sub_down(held.hi, held.lo))),
                                    2.0 * radius)
                             : add_up(sub_up(lower.hi, frame.lo), sub_up(frame.hi, upper.lo));
    frames.set(FrameRow::count * i + FrameRow::centre, centre);
    frames.set(FrameRow::count * i + FrameRow::radius, radius);
    frames.set(FrameRow::count * i + FrameRow::spare,
               narrow_up<T>(add_up<double>(div_up<double>(spare, radius), 2 * Format<T>::unit)));
  }
  weight.set(0, narrow_down<T>(share.lo));
  weight.set(1, narrow_up<T>(share.hi));
}

// Makes affine bounds over the frame hold over the box itself.
template <class T>
TESSERA_RULE void fit_affine_bounds(const EnclosureShape& shape, Reals<T> frames, Reals<T> bounds) {
  for (int output = 0; output < shape.outputs; ++output) {
    const Reals<T> rows = bounds.from(output * rows_per_value(shape.variables));
    T remainder = rows[Row::remainder];
    for (int i = 0; i < shape.variables; ++i) {
      const T slope = vabs(rows[Row::slopes + i]);
      if (slope > 0)
        remainder = add_up(remainder, mul_up(slope, frames[FrameRow::count * i + FrameRow::spare]));
    }
    rows.set(Row::remainder, remainder);
  }
}

struct GridSide {
  std::vector<Interval<double>> faces;  // There are 2^k + 1, which run from -1 to 1.
  std::vector<double> ends;             // the same, in the variable's own units
  bool is_integer;
  // These are for a distribution, as in ProbabilityView.
  Density density = {};
  std::vector<SideMeasure> nodes = {};
  std::vector<Interval<double>> loadings = {};
};

using GridFaces = std::vector<GridSide>;

// `inner` must not contract.
template <class T>
std::unique_ptr<EnclosureKernel<T>> make_grid_kernel(const Device& device, const GridFaces& faces,
                                                     std::unique_ptr<EnclosureKernel<T>> inner);

}  // namespace tessera::kernels
