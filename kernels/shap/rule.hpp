// Path-dependent TreeSHAP by Gauss-Legendre quadrature, with a row in each lane.
//
// Let each feature j be known with probability t_j. A split on a known feature follows the row, and
// one on an unknown feature takes each side by its share of the cover. The tree's expected output F
// is multilinear in the t_j, and feature i's Shapley value is the integral of dF/dt_i along the
// diagonal t_j = t, from 0 to 1 (Owen's formula). If no path tests more than d features, that is a
// polynomial of a degree below d, which (d + 1) / 2 Gauss points integrate exactly.
//
// At a split, let z be the product of the shares of the path's earlier splits on its feature. If
// the row disagrees with one of those, the feature cannot be known here. Otherwise it is known with
// the probability k = t / (t + z (1 - t)). With s for the share of the first child,
//
//     pull   = 1 - s if the row goes to the first child, -s if to the second, or 0 if it disagreed
//     chance = s + k pull                                    of going to the first child
//     reach(first) = reach chance,    reach(second) = reach - reach(first)
//     mean   = mean(second) + chance (mean(first) - mean(second))
//     dF/dt_i = the sum, over the splits on i, of reach k' pull (mean(first) - mean(second))
//
// One depth-first pass thus takes a constant time for each split and point, and has no division.
// Each term is rounded to an integer, so that the sums are the same in any order.
#pragma once

#include <cstddef>
#include <cstdint>

#include "kernels/interval/lanes.hpp"

namespace tessera::kernels::shap {

inline constexpr int tile_rows = 32;
inline constexpr int max_points = 4;  // in one pass, whose values stay in registers
// What a pass keeps for each level and row: the side, and each point's reach and mean(first).
inline constexpr int frame_values = 1 + 2 * max_points;
inline constexpr int none = -1;

// A quadrature point at a split: k, and k' times the point's weight.
struct alignas(16) Point {
  double known, slope;
};

// A tree's splits lie in preorder. If only one child of a split is a leaf, that is its second.
struct alignas(16) Split {
  double threshold, share;
  std::int64_t points;  // where its Points start
  std::int32_t column, parent;
  std::int32_t first_leaf, second_leaf;  // where their values start, or `none` for a split
  std::int32_t list, listed;             // where its sorted categories start, and their number
  std::int32_t level;
  std::int32_t earlier;  // the level of the path's last split on this column, or `none`
  // A side is 1 for the first child and -1 for the second.
  std::int8_t left_side, earlier_side;
  bool listed_left, missing_left;
};

// A pass over a tree, for one of its outputs and some of its points.
struct Pass {
  std::int32_t root, output, value, first_point, points;
};

// A task makes some of the passes for one tile of rows. Tasks may share a tile only on a GPU.
struct Explain {
  const Split* splits;
  const Point* points;
  const double *categories, *values;
  const Pass* passes;
  int pass_count, tiles, tasks_per_tile;
  int columns, outputs, levels;

  const double* cells;  // by tile, column and row
  std::int64_t* sums;   // by tile, output, column and row; they start at 0
  double* frames;       // by team, level, value and row

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long task) const {
    using V = typename Team::Doubles;
    // A core takes several vectors at once, which share the branches on the tree's shape.
    constexpr int ways = Lanes<V>::count == 1 ? 1 : 4, width = ways * Lanes<V>::count;
    const long long tile = task % tiles;  // so that neighbouring blocks add to different sums
    for (int row = team.rank * width; row < tile_rows; row += team.size * width) {
      for (auto at = static_cast<int>(task / tiles); at < pass_count; at += tasks_per_tile) {
        const Pass pass = passes[at];
        const Rows rows{cells + tile * columns * tile_rows + row,
                        sums + (tile * outputs + pass.output) * columns * tile_rows + row,
                        frames + 1LL * team.slot * levels * frame_values * tile_rows + row};
        switch (pass.points) {
          case 1: traverse<V, ways, 1>(pass, rows); break;
          case 2: traverse<V, ways, 2>(pass, rows); break;
          case 3: traverse<V, ways, 3>(pass, rows); break;
          default: traverse<V, ways, max_points>(pass, rows);
        }
      }
    }
  }

 private:
  // The parts of `cells`, `sums` and `frames` that start at a thread's first row.
  struct Rows {
    [[nodiscard]] TESSERA_RULE double* side(int level) const {
      return frames + level * frame_values * tile_rows;
    }
    [[nodiscard]] TESSERA_RULE double* reach(int level, int point) const {
      return side(level) + (1 + 2 * point) * tile_rows;
    }
    [[nodiscard]] TESSERA_RULE double* first_mean(int level, int point) const {
      return reach(level, point) + tile_rows;
    }

    const double* cells;
    std::int64_t* sums;
    double* frames;
  };

  template <class V, int Ways, int Points>
  TESSERA_RULE void traverse(const Pass& pass, const Rows& rows) const {
    constexpr int lanes = Lanes<V>::count;
    V carried[Ways][Points];  // the reach on the way down, and the mean on the way up
    TESSERA_UNROLL
    for (int way = 0; way < Ways; ++way) {
      TESSERA_UNROLL
      for (int q = 0; q < Points; ++q) carried[way][q] = splat<V>(1);
    }
    for (int next = pass.root;; ++next) {
      const Split split = splits[next];
      Point own[Points];
      load_points<Points>(split, pass, own);
      V sides[Ways];
      find_sides<V, Ways>(split, rows, sides);
      if (split.first_leaf == none) {
        TESSERA_UNROLL
        for (int way = 0; way < Ways; ++way) {
          store(rows.side(split.level) + way * lanes, sides[way]);
          const V pull = pull_of(sides[way], split.share);
          TESSERA_UNROLL
          for (int q = 0; q < Points; ++q) {
            store(rows.reach(split.level, q) + way * lanes, carried[way][q]);
            carried[way][q] *= split.share + own[q].known * pull;
          }
        }
        continue;
      }
      const double second = values[split.second_leaf + pass.value];
      const double gap = values[split.first_leaf + pass.value] - second;
      TESSERA_UNROLL
      for (int way = 0; way < Ways; ++way) {
        const V pull = pull_of(sides[way], split.share);
        V term{};
        TESSERA_UNROLL
        for (int q = 0; q < Points; ++q) {
          term += own[q].slope * carried[way][q];
          carried[way][q] = (second + split.share * gap) + (own[q].known * gap) * pull;
        }
        add(rows.sums + 1LL * split.column * tile_rows + way * lanes, term * gap * pull);
      }
      if (!climb<V, Ways, Points>(next, split.parent, pass, rows, carried)) return;
    }
  }

  // Takes a finished subtree's mean up to the first split whose second child is still to come, and
  // leaves that child's reach in `carried`. Returns false at the end of the tree.
  template <class V, int Ways, int Points>
  TESSERA_RULE bool climb(int child, int at, const Pass& pass, const Rows& rows,
                          V (&carried)[Ways][Points]) const {
    constexpr int lanes = Lanes<V>::count;
    while (at != none) {
      const Split split = splits[at];
      Point own[Points];
      load_points<Points>(split, pass, own);
      const bool has_leaf = split.second_leaf != none;
      if (child == at + 1 && !has_leaf) {
        TESSERA_UNROLL
        for (int way = 0; way < Ways; ++way) {
          const V pull = pull_of(load<V>(rows.side(split.level) + way * lanes), split.share);
          TESSERA_UNROLL
          for (int q = 0; q < Points; ++q) {
            store(rows.first_mean(split.level, q) + way * lanes, carried[way][q]);
            carried[way][q] = load<V>(rows.reach(split.level, q) + way * lanes) *
                              ((1 - split.share) - own[q].known * pull);
          }
        }
        return true;
      }
      const V leaf = splat<V>(has_leaf ? values[split.second_leaf + pass.value] : 0);
      TESSERA_UNROLL
      for (int way = 0; way < Ways; ++way) {
        const V pull = pull_of(load<V>(rows.side(split.level) + way * lanes), split.share);
        V term{};
        TESSERA_UNROLL
        for (int q = 0; q < Points; ++q) {
          V first = carried[way][q], second = leaf;
          if (!has_leaf) {
            second = first;
            first = load<V>(rows.first_mean(split.level, q) + way * lanes);
          }
          const V gap = first - second;
          term += own[q].slope * load<V>(rows.reach(split.level, q) + way * lanes) * gap;
          carried[way][q] = second + (split.share + own[q].known * pull) * gap;
        }
        add(rows.sums + 1LL * split.column * tile_rows + way * lanes, term * pull);
      }
      child = at;
      at = split.parent;
    }
    return false;
  }

  template <int Points>
  TESSERA_RULE void load_points(const Split& split, const Pass& pass, Point (&own)[Points]) const {
    TESSERA_UNROLL
    for (int q = 0; q < Points; ++q) own[q] = points[split.points + pass.first_point + q];
  }

  // A row's side is 0 if it has disagreed with an earlier split on the same column.
  template <class V, int Ways>
  TESSERA_RULE void find_sides(const Split& split, const Rows& rows, V (&sides)[Ways]) const {
    constexpr int lanes = Lanes<V>::count;
    const V left = splat<V>(split.left_side), right = -left;
    TESSERA_UNROLL
    for (int way = 0; way < Ways; ++way) {
      const V cell = load<V>(rows.cells + 1LL * split.column * tile_rows + way * lanes);
      V side = cell <= split.threshold ? left : right;
      if (split.listed > 0) {
        const V inside = split.listed_left ? left : right;
        side = listed_at_most(split, cell) == cell ? inside : -inside;
      }
      const V without = split.missing_left ? left : right;
      side = cell == cell ? side : without;  // NOLINT(misc-redundant-expression)
      if (split.earlier != none)
        side = load<V>(rows.side(split.earlier) + way * lanes) == splat<V>(split.earlier_side)
                   ? side
                   : V{};
      sides[way] = side;
    }
  }

  // The greatest listed category that is at most the cell, or else the first.
  template <class V>
  [[nodiscard]] TESSERA_RULE V listed_at_most(const Split& split, V cell) const {
    constexpr int lanes = Lanes<V>::count;
    const double* list = categories + split.list;
    if (split.listed <= 4 * lanes) {
      V found = splat<V>(list[0]);
      for (int i = 1; i < split.listed; ++i) found = cell >= list[i] ? splat<V>(list[i]) : found;
      return found;
    }
    double found[lanes];
    for (int lane = 0; lane < lanes; ++lane) {
      const double* at = list;
      for (int count = split.listed; count > 1; count -= count / 2)
        at += at[count / 2] <= in_lane(cell, lane) ? count / 2 : 0;
      found[lane] = *at;
    }
    return load<V>(found);
  }

  template <class V>
  static TESSERA_RULE V pull_of(V side, double share) {
    const V otherwise = side < 0 ? splat<V>(-share) : V{};
    return side > 0 ? splat<V>(1 - share) : otherwise;
  }

  // A term is below 2^51, so adding 1.5 * 2^52 leaves the nearest integer in the mantissa.
  template <class V>
  static TESSERA_RULE void add(std::int64_t* sum, V term) {
    const V shift = splat<V>(0x1.8p52);
    const Bits<V> whole = bits_of(term + shift) - bits_of(shift);
#if defined(__CUDA_ARCH__)
    if (whole != 0)
      atomicAdd(reinterpret_cast<unsigned long long*>(sum), static_cast<unsigned long long>(whole));
#else
    store(sum, load<Bits<V> >(sum) + whole);
#endif
  }
};

}  // namespace tessera::kernels::shap
