// What a box of cells reaches in a tree, and how large it is.
#pragma once

#include "kernels/cells/query.hpp"
#include "kernels/interval/interval.hpp"

namespace tessera::kernels::cells {

struct Extremes {
  Sum lo, hi;
};

// The children of a node that hold some of a box.
enum Reach : std::uint8_t { goes_left = 1, goes_right = 2, goes_both = 3 };

struct BoxView {
  [[nodiscard]] TESSERA_RULE const Word* mask_of(Sum test) const {
    return query.masks + query.tests[test];
  }

  [[nodiscard]] TESSERA_RULE int reach(const Node& node) const {
    if (node.side < query.ordered_sides) {
      const Word side = words[node.side];
      return (lo_of(side) < node.data ? goes_left : 0) | (hi_of(side) > node.data ? goes_right : 0);
    }
    const Side& side = query.sides[node.side];
    const Word* mask = mask_of(node.data);
    Word left = 0, right = 0;
    for (int i = 0; i < side.words(); ++i) {
      left |= words[side.word + i] & mask[i];
      right |= words[side.word + i] & ~mask[i];
    }
    return (left != 0 ? goes_left : 0) | (right != 0 ? goes_right : 0);
  }

  // The first node from this one down that is a leaf, or that the box straddles.
  [[nodiscard]] TESSERA_RULE Node descend(int at, Sum& visits) const {
    for (;; ++visits) {
      const Node node = query.nodes[at];
      if (node.is_leaf()) return node;
      const int way = reach(node);
      if (way == goes_both) return node;
      at = node.left() + way / 2;
    }
  }

  // The smaller child comes first, so the stack stays within the logarithm of the tree's size.
  [[nodiscard]] TESSERA_RULE Extremes extremes(int at, Sum& visits) const {
    Extremes found{INT64_MAX, INT64_MIN};
    int pending[32];
    for (int count = 0;; ++visits) {
      const Node node = descend(at, visits);
      if (!node.is_leaf()) {
        at = node.left() + node.smaller_child();
        pending[count++] = node.left() + 1 - node.smaller_child();
        continue;
      }
      found = {node.data < found.lo ? node.data : found.lo,
               node.data > found.hi ? node.data : found.hi};
      if (count == 0) return found;
      at = pending[--count];
    }
  }

  [[nodiscard]] TESSERA_RULE bool has(const Side& side, int cell) const {
    return has_bit(words + side.word, cell);
  }

  // The width of those of its cells that are from `lo` to before `hi`. On an ordered side, it must
  // have them all.
  [[nodiscard]] TESSERA_RULE Interval<double> width(const Side& side, int lo, int hi) const {
    const double* edges = query.edges + side.first;
    if (!side.is_set) return {sub_down(edges[hi], edges[lo]), sub_up(edges[hi], edges[lo])};
    Interval<double> sum{0, 0};
    for (int cell = lo; cell < hi; ++cell) {
      if (has(side, cell))
        sum = {add_down(sum.lo, sub_down(edges[cell + 1], edges[cell])),
               add_up(sum.hi, sub_up(edges[cell + 1], edges[cell]))};
    }
    return sum;
  }

  [[nodiscard]] TESSERA_RULE int first_cell(const Side& side) const {
    return side.is_set ? 0 : lo_of(words[side.word]);
  }
  [[nodiscard]] TESSERA_RULE int end_cell(const Side& side) const {
    return side.is_set ? side.cells : hi_of(words[side.word]);
  }
  [[nodiscard]] TESSERA_RULE Interval<double> width(const Side& side) const {
    return width(side, first_cell(side), end_cell(side));
  }

  // About the share of the box that goes left at a node that it straddles.
  [[nodiscard]] TESSERA_RULE double left_share(const Node& node) const {
    const Side& side = query.sides[node.side];
    if (!side.is_set) {
      const double* edges = query.edges + side.first;
      const double first = edges[first_cell(side)], all = edges[end_cell(side)] - first;
      return all > 0 ? (edges[node.data] - first) / all : 0.5;
    }
    int left = 0, all = 0;
    for (int i = 0; i < side.words(); ++i) {
      left += ones_in(words[side.word + i] & mask_of(node.data)[i]);
      all += ones_in(words[side.word + i]);
    }
    return static_cast<double>(left) / all;
  }

  // Keeps the cells that go one way at a test.
  TESSERA_RULE void keep(const Side& side, int test, bool is_left) const {
    if (!side.is_set) {
      words[side.word] =
          is_left ? ordered_side(first_cell(side), test) : ordered_side(test, end_cell(side));
      return;
    }
    for (int i = 0; i < side.words(); ++i)
      words[side.word + i] &= is_left ? mask_of(test)[i] : ~mask_of(test)[i];
  }

  const Query& query;
  Word* words;
};

}  // namespace tessera::kernels::cells
