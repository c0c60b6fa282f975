// Bounds a sum of trees on a box by two additive functions, each a constant plus a step function of
// every side. A tree's first test that the box straddles gives it one step, from the extreme of the
// leaves that the box reaches on the left to that on the right. The steps of all trees on a side
// add up, so trees that pull against each other cancel, and trees with one open test are exact.
//
// The same pass scores the tests of the first two open levels, as candidates for a split.
#pragma once

#include <type_traits>

#include "kernels/cells/boxes.hpp"

namespace tessera::kernels::cells {

// The cells of a side up to before `end`, on which the step functions have these values.
struct Piece {
  Sum lo, hi;
  int end;
  std::uint32_t share;  // of the box, rounded down, in units of 1 / whole_share
};

inline constexpr std::uint32_t whole_share = 1U << 31U;

struct SideBounds {
  Extremes of_lo, of_hi;
  int pieces;  // None if no tree has a step here.
};

inline constexpr int convolution_bins = 128;

// A team's memory. Its sums and marks are zero between two boxes.
struct Scratch {
  static TESSERA_RULE long long zeroed_words(const Query& query) {
    return 4LL * query.places + 2LL * query.test_count + 2LL * query.marks;
  }
  static TESSERA_RULE long long words(const Query& query) {
    return zeroed_words(query) + 3LL * query.places + 5LL * query.side_count +
           2LL * convolution_bins + (max_stack + 1LL) * (Head::size + query.words) + 4;
  }

  TESSERA_RULE Scratch(const Query& query, Word* memory)
      : steps(reinterpret_cast<Extremes*>(memory)),
        scores(reinterpret_cast<Sum*>(steps + query.places)),
        leanings(scores + query.places + query.test_count),
        stepped(reinterpret_cast<Word*>(leanings + query.places + query.test_count)),
        scored(stepped + query.marks),
        pieces(reinterpret_cast<Piece*>(scored + query.marks)),
        sides(reinterpret_cast<SideBounds*>(pieces + query.places)),
        bins(reinterpret_cast<std::uint32_t*>(sides + query.side_count)),
        choice(reinterpret_cast<Sum*>(bins + 4 * convolution_bins)),
        stack(reinterpret_cast<Word*>(choice + 4)) {}

  Extremes* steps;  // for each place: by how much the two functions rise from the cell before
  // For each place and then each test of a set: its worth as a split, and by how much the right
  // child promises more than the left.
  Sum *scores, *leanings;
  Word *stepped, *scored;  // the places that have any
  Piece* pieces;
  SideBounds* sides;
  std::uint32_t* bins;
  Sum* choice;
  Word* stack;
};

// On a GPU, the threads of a team share its memory.
TESSERA_RULE void add_to(Sum& sum, Sum more) {
#if defined(__CUDA_ARCH__)
  atomicAdd(reinterpret_cast<unsigned long long*>(&sum), more);
#else
  sum += more;
#endif
}

TESSERA_RULE void mark(Word* marks, const Side& side, int place) {
#if defined(__CUDA_ARCH__)
  atomicOr(reinterpret_cast<unsigned long long*>(marks + side.mark + place / 64), bit_of(place));
#else
  marks[side.mark + place / 64] |= bit_of(place);
#endif
}

// Calls `visit(place)` for a side's marked places in order, and unmarks them.
template <class Visit>
TESSERA_RULE void take_marks(Word* marks, const Side& side, const Visit& visit) {
  for (int i = 0; i <= side.cells / 64; ++i) {
    Word rest = marks[side.mark + i];
    if (rest != 0) marks[side.mark + i] = 0;
    for (; rest != 0; rest &= rest - 1) visit(64 * i + lowest_one(rest));
  }
}

// The extremes of the two additive functions on a box.
struct AdditiveBounds {
  Extremes of_lo, of_hi;
};

template <class Team>
struct Additive {
  // Leaves each side's pieces in the scratch.
  TESSERA_RULE AdditiveBounds bound(const Literal& literal, Sum& work) const {
    Extremes base{0, 0};
    Sum visits = 0;
    for (int root = literal.first_root + team.rank; root < literal.end_root; root += team.size) {
      const Extremes own = add_tree(box.query.roots[root], visits);
      base = {base.lo + own.lo, base.hi + own.hi};
    }
    work += team.sum(visits) + literal.end_root - literal.first_root + box.query.side_count;
    AdditiveBounds all{{base.lo, base.lo}, {base.hi, base.hi}};
    for (int number = team.rank; number < box.query.side_count; number += team.size) {
      const SideBounds own = scratch.sides[number] = gather(box.query.sides[number]);
      all = {{all.of_lo.lo + own.of_lo.lo, all.of_lo.hi + own.of_lo.hi},
             {all.of_hi.lo + own.of_hi.lo, all.of_hi.hi + own.of_hi.hi}};
    }
    return {{team.sum(all.of_lo.lo), team.sum(all.of_lo.hi)},
            {measures ? team.sum(all.of_hi.lo) : 0, team.sum(all.of_hi.hi)}};
  }

  // Drops the cells on which the upper function is more than `slack` below its greatest value on
  // their side, or with `by_lower` the lower function. Returns whether there were any.
  [[nodiscard]] TESSERA_RULE bool contract(Sum slack, bool by_lower) const {
    int changes = 0;
    for (int number = team.rank; number < box.query.side_count; number += team.size) {
      const SideBounds& bounds = scratch.sides[number];
      const Extremes own = by_lower ? bounds.of_lo : bounds.of_hi;
      if (own.hi - own.lo <= slack) continue;
      const Side& side = box.query.sides[number];
      const Word before = box.words[side.word];
      int lo = -1, hi = 0, from = box.first_cell(side);
      for (int i = 0; i < bounds.pieces; ++i) {
        const Piece piece = scratch.pieces[side.first + i];
        const bool stays = own.hi - (by_lower ? piece.lo : piece.hi) <= slack;
        for (int cell = from; side.is_set && !stays && cell < piece.end; ++cell)
          box.words[side.word + cell / 64] &= ~bit_of(cell);
        // For the lower function, all that stays must be good enough.
        if (stays && (!by_lower || lo < 0)) hi = piece.end;
        if (stays && lo < 0) lo = from;
        from = piece.end;
      }
      if (!side.is_set) box.words[side.word] = ordered_side(lo, hi);
      changes += side.is_set || box.words[side.word] != before ? 1 : 0;
    }
    return team.sum(changes) > 0;
  }

  // A lower bound on the share of the box where the lower function is within `room` of its greatest
  // value, or else the upper function of its least. The sides are independent, so the distribution
  // of that distance is the convolution of theirs. Distances are rounded up, and shares down.
  [[nodiscard]] TESSERA_RULE std::uint32_t share_within(Sum room, bool of_lower, Sum& work) const {
    constexpr int bins = convolution_bins;
    if (room < 0) return 0;
    const double scale = (bins - 1) * (1 + 0x1p-48) / (static_cast<double>(room) + 0x1p-10);
    // Each of the two arrays has as many zeros before it.
    std::uint32_t *from = scratch.bins + bins, *to = from + 2 * bins;
    for (int bin = team.rank; bin < bins; bin += team.size) {
      from[bin] = bin == 0 ? whole_share : 0;
      from[bin - bins] = to[bin - bins] = 0;
    }
    for (int number = 0; number < box.query.side_count; ++number) {
      const SideBounds& side = scratch.sides[number];
      const Extremes own = of_lower ? side.of_lo : side.of_hi;
      if (own.lo == own.hi) continue;
      team.sync();
      convolve(scratch.pieces + box.query.sides[number].first, side.pieces, of_lower, own, scale,
               from, to);
      std::uint32_t* const done = to;
      to = from;
      from = done;
      work += 8 * side.pieces;
    }
    Sum total = 0;
    for (int bin = team.rank; bin < bins; bin += team.size) total += from[bin];
    return static_cast<std::uint32_t>(team.sum(total));
  }

  Team& team;
  BoxView box;
  const Scratch& scratch;
  bool measures;

 private:
  TESSERA_RULE void convolve(const Piece* pieces, int count, bool of_lower, Extremes range,
                             double scale, const std::uint32_t* from, std::uint32_t* to) const {
    constexpr int bins = convolution_bins;
    constexpr int each = std::is_same_v<typename Team::Ints, std::int32_t> ? bins / 32 : bins;
    Word sums[each] = {};
    for (int i = 0; i < count; ++i) {
      const Piece piece = pieces[i];
      const double distance =
          static_cast<double>(of_lower ? range.hi - piece.lo : piece.hi - range.lo) * scale;
      if (distance >= bins - 1) continue;
      const std::uint32_t* moved = from - (distance > 0 ? static_cast<int>(distance) + 1 : 0);
      for (int k = 0; k < each; ++k) {
        const int bin = team.rank + k * team.size;
        if (bin < bins) sums[k] += Word{piece.share} * moved[bin];
      }
    }
    for (int k = 0; k < each; ++k) {
      const int bin = team.rank + k * team.size;
      if (bin < bins) to[bin] = static_cast<std::uint32_t>(sums[k] / whole_share);
    }
  }

  TESSERA_RULE void score(const Node& node, double worth, Sum leaning) const {
    const Side& side = box.query.sides[node.side];
    const Sum at = node.data + (side.is_set ? box.query.places : side.first);
    add_to(scratch.scores[at], static_cast<Sum>(worth) + 1);
    if (!measures) add_to(scratch.leanings[at], leaning);
    mark(scratch.scored, side, side.is_set ? 0 : static_cast<int>(node.data));
  }

  TESSERA_RULE void add_step(const Side& side, int place, Sum lo, Sum hi) const {
    add_to(scratch.steps[side.first + place].lo, lo);
    add_to(scratch.steps[side.first + place].hi, hi);
    mark(scratch.stepped, side, place);
  }

  // The functions rise by so much on the cells that go right.
  TESSERA_RULE void add_steps(const Node& node, Sum lo, Sum hi) const {
    const Side& side = box.query.sides[node.side];
    if (!side.is_set) return add_step(side, static_cast<int>(node.data), lo, hi);
    Word carry = 1;
    for (int i = 0; i < side.words(); ++i) {
      const Word left = box.mask_of(node.data)[i];
      for (Word turns = left ^ (left << 1U | carry); turns != 0; turns &= turns - 1) {
        const int place = 64 * i + lowest_one(turns);
        const Sum sign = (left & bit_of(place)) != 0 ? -1 : 1;
        if (place < side.cells) add_step(side, place, sign * lo, sign * hi);
      }
      carry = left >> 63U;
    }
  }

  static TESSERA_RULE double spread(Extremes own) { return static_cast<double>(own.hi - own.lo); }

  // Returns the tree's part of the constants. A split at its first open test is worth the spread
  // that the additive functions leave unexplained. One at the next is worth what it takes out of
  // that, or to decide, also what it takes off the bound. A child counts by its share of the box,
  // or to decide, by whether it has the greatest leaf.
  TESSERA_RULE Extremes add_tree(int root, Sum& visits) const {
    constexpr double better_share = 0.7;
    if (box.query.nodes[root].side == rectifier_side) return add_rectifier(root, visits);
    const Node top = box.descend(root, visits);
    if (top.is_leaf()) return {top.data, top.data};
    Node children[2];
    Extremes below[2][2], own[2];
    for (int way = 0; way < 2; ++way) {
      const Node child = children[way] = box.descend(top.left() + way, visits);
      for (int next = 0; next < 2; ++next)
        below[way][next] = child.is_leaf() ? Extremes{child.data, child.data}
                                           : box.extremes(child.left() + next, visits);
      const Extremes left = below[way][0], right = below[way][1];
      own[way] = {left.lo < right.lo ? left.lo : right.lo, left.hi > right.hi ? left.hi : right.hi};
    }
    visits += 8;
    add_steps(top, own[1].lo - own[0].lo, own[1].hi - own[0].hi);
    const Sum rise = own[1].hi - own[0].hi;
    const double left = measures ? box.left_share(top) : rise > 0 ? 1 - better_share : better_share;
    score(top, left * spread(own[0]) + (1 - left) * spread(own[1]), rise);
    for (int way = 0; way < 2; ++way) {
      if (children[way].is_leaf()) continue;
      const double share = way == 0 ? left : 1 - left;
      const auto turn = static_cast<double>(below[way][1].hi - below[way][0].hi);
      const double next = measures ? box.left_share(children[way]) : 0;
      const double worth = spread(own[way]) + (measures ? -next * spread(below[way][0]) -
                                                              (1 - next) * spread(below[way][1])
                                                        : vabs(turn));
      score(children[way], share * vmax(worth, 0.0), static_cast<Sum>(share * turn));
    }
    return own[0];
  }

  // On the box, z = strength - failures runs from `least` to `most`. If it changes sign, max(z, 0)
  // lies below its chord, and above z or 0, whichever is nearer. All of those are additive.
  TESSERA_RULE Extremes add_rectifier(int root, Sum& visits) const {
    const Node head = box.query.nodes[root];
    const Node* tests = box.query.nodes + root + 2;
    Sum most = tests[-1].data, open = 0, fail_left = 0;
    for (int i = 0; i < head.children && most > 0; ++i, ++visits) {
      const int way = box.reach(tests[i]);
      most -= way == goes_left + tests[i].children ? 1 : 0;
      open += way == goes_both ? 1 : 0;
      fail_left += way == goes_both && tests[i].children == 0 ? 1 : 0;
    }
    if (most <= 0) return {0, 0};
    const Sum least = most - open, unit = head.data < 0 ? -head.data : head.data;
    const bool is_linear = least >= 0;
    const Sum below = most >= -least ? unit : 0;
    const Sum above = is_linear ? unit : (unit * most + open - 1) / open;
    const Sum all_left = most - fail_left;
    const Extremes base{below * all_left, above * (is_linear ? all_left : all_left - least)};
    const Extremes slope = head.data < 0 ? Extremes{-above, -below} : Extremes{below, above};
    const double gap =
        is_linear ? 0
                  : static_cast<double>(unit) * static_cast<double>(most < -least ? most : -least);
    for (int i = 0; open > 0 && i < head.children; ++i, ++visits) {
      if (box.reach(tests[i]) != goes_both) continue;
      const Sum sign = tests[i].children == 0 ? 1 : -1;
      add_steps(tests[i], sign * slope.lo, sign * slope.hi);
      score(tests[i], is_linear ? 0 : gap / static_cast<double>(open), sign * slope.hi);
    }
    return head.data < 0 ? Extremes{-base.hi, -base.lo} : base;
  }

  // Sums a side's steps into pieces, of which each has some of the box's cells.
  [[nodiscard]] TESSERA_RULE SideBounds gather(const Side& side) const {
    SideBounds found{{INT64_MAX, INT64_MIN}, {INT64_MAX, INT64_MIN}, 0};
    Extremes value{0, 0};
    int from = box.first_cell(side);
    double whole = -1;
    const auto close = [&](int end) {
      bool has_cells = !side.is_set && from < end;
      for (int cell = from; side.is_set && !has_cells && cell < end; ++cell)
        has_cells = box.has(side, cell);
      if (has_cells) {
        if (measures && whole < 0) whole = box.width(side).hi;
        const double share = whole > 0 ? div_down(box.width(side, from, end).lo, whole) : 0;
        scratch.pieces[side.first + found.pieces++] = {
            value.lo, value.hi, end, static_cast<std::uint32_t>(share * whole_share)};
        found.of_lo = {value.lo < found.of_lo.lo ? value.lo : found.of_lo.lo,
                       value.lo > found.of_lo.hi ? value.lo : found.of_lo.hi};
        found.of_hi = {value.hi < found.of_hi.lo ? value.hi : found.of_hi.lo,
                       value.hi > found.of_hi.hi ? value.hi : found.of_hi.hi};
      }
      from = end;
    };
    bool has_steps = false;
    take_marks(scratch.stepped, side, [&](int place) {
      close(place);
      Extremes& step = scratch.steps[side.first + place];
      value = {value.lo + step.lo, value.hi + step.hi};
      step = {0, 0};
      has_steps = true;
    });
    if (!has_steps) return {{0, 0}, {0, 0}, 0};
    close(box.end_cell(side));
    return found;
  }
};

}  // namespace tessera::kernels::cells
