// Bounds functions that change only at thresholds. Each output is a sum of decision trees, whose
// thresholds are faces of cells, so a box that straddles none gets the exact value.
#pragma once

#include <memory>
#include <vector>

#include "kernels/device/device.hpp"
#include "kernels/enclosure/batch.hpp"

namespace tessera::kernels {

// The nodes of a tree in preorder, each with the test that leads to it.
struct StepEntry {
  int side = -1;  // -1 at a root
  int skip = 0;   // the entry after its subtree
  // For a test on categories, where its counts start: of the cells before each face that go left.
  int members = -1;
  std::uint8_t shift = 0;  // from a code to such a cell
  bool above = false, leaf = false;
  // The side of a correlated variable is not its range, so its frame is compared with `threshold`.
  bool is_framed = false;
  // If this is not 0, the entry is no node. The trees up to `skip` then count a fuzzy clause's
  // failures, and the clause is worth `value` times what those leave of this strength.
  int strength = 0;
  std::uint64_t face = 0;  // a code of 52 bits, which belongs to the cell below
  double value = 0;
  Interval<double> threshold{0, 0};  // in unit coordinates
};

// An output is min(most, offset + scale * the sum of the trees from `first` to `end`).
struct StepSum {
  int first = 0, end = 0;
  Interval<double> scale{1, 1};
  double offset = 0, most = Format<double>::infinity;
  double divisor = 1;  // the sum is divided by this first, and rounded to nearest
};

struct StepsView {
  const StepEntry* entries;
  const int* members;
  const StepSum* sums;
  int variables, outputs;
};

struct TreeRange {
  Interval<double> range;
  int split_side;  // of the first test that the box straddles, or -1
};

template <class T>
TESSERA_RULE TreeRange range_of_tree(const StepsView& steps, Sides<T> sides, int at) {
  Interval<double> range = empty<double>();
  int split_side = -1;
  for (const int end = steps.entries[at].skip; at < end;) {
    const StepEntry& entry = steps.entries[at];
    const std::uint64_t code = entry.side < 0 ? 0 : widen_code<T>(sides.cells[entry.side]);
    bool below = code - half_width(code) < entry.face;
    bool above = code + half_width(code) > entry.face;
    if (entry.is_framed) {
      const Interval<double> frame =
          around<double>(sides.centre(entry.side), sides.radius(entry.side));
      below = frame.lo <= entry.threshold.hi;
      above = frame.hi > entry.threshold.lo;
    }
    if (entry.members >= 0) {
      const auto first = static_cast<int>((code - half_width(code)) >> entry.shift);
      const auto last = static_cast<int>((code + half_width(code) - 1) >> entry.shift);
      const int left =
          steps.members[entry.members + last + 1] - steps.members[entry.members + first];
      below = left > 0;
      above = left <= last - first;
    }
    const bool reached = entry.side < 0 || (entry.above ? above : below);
    if (split_side < 0 && below && above) split_side = entry.side;
    if (reached && entry.leaf) range = hull(range, point(entry.value));
    at = reached ? at + 1 : entry.skip;
  }
  return {range, split_side};
}

// A tree's spread counts as the effect of the side of its first test that the box straddles.
template <class T>
TESSERA_RULE void bound_steps(const StepsView& steps, Sides<T> sides, int held, Reals<T> bounds) {
  for (int output = 0; output < steps.outputs; ++output) {
    if ((held & held_bit(output)) != 0) continue;
    const Reals<T> to = bounds.from(output * rows_per_value(steps.variables));
    for (int row = Row::partial; row < rows_per_value(steps.variables); ++row) to.set(row, 0);
    const StepSum sum = steps.sums[output];
    Interval<double> total{0, 0};
    for (int at = sum.first; at < sum.end;) {
      const StepEntry& head = steps.entries[at];
      const auto attribute = [&](TreeRange tree, double factor) {
        const int row = Row::slopes + steps.variables + tree.split_side;
        if (tree.split_side >= 0)
          to.set(row, to[row] + narrow_up<T>(factor * (tree.range.hi - tree.range.lo)));
      };
      Interval<double> range{0, 0};
      if (head.strength == 0) {
        const TreeRange tree = range_of_tree(steps, sides, at);
        attribute(tree, 1);
        range = tree.range;
      } else {
        Interval<double> left = point<double>(head.strength);
        for (int own = at + 1; own < head.skip && left.hi > 0; own = steps.entries[own].skip)
          left = left - range_of_tree(steps, sides, own).range;
        for (int own = at + 1; own < head.skip && left.hi > 0; own = steps.entries[own].skip)
          attribute(range_of_tree(steps, sides, own), vabs(head.value));
        const double least = head.value * vmax(left.lo, 0.0),
                     most = head.value * vmax(left.hi, 0.0);
        range = {vmin(least, most), vmax(least, most)};  // These are integers, and exact.
      }
      total = {add_down(total.lo, range.lo), add_up(total.hi, range.hi)};
      at = head.skip;
    }
    total = {total.lo / sum.divisor, total.hi / sum.divisor};
    const Interval<T> range =
        narrow<T>(min(point(sum.offset) + sum.scale * total, point(sum.most)));
    const T middle = range.lo == range.hi ? range.lo : midpoint(range);
    const bool bounded = vabs(middle) < infinity<T>();
    to.set(Row::lo, range.lo);
    to.set(Row::hi, range.hi);
    to.set(Row::centre, bounded ? middle : 0);
    to.set(Row::remainder, bounded ? radius_about(range, middle) : infinity<T>());
  }
}

template <class T>
std::unique_ptr<EnclosureKernel<T>> make_steps_kernel(const Device& device,
                                                      const std::vector<StepEntry>& entries,
                                                      const std::vector<int>& members,
                                                      const std::vector<StepSum>& sums,
                                                      int variables);

namespace cuda {
template <class T>
void bound_steps(const Gpu& gpu, const StepsView& steps, const Batch<T>& batch);
}

}  // namespace tessera::kernels
