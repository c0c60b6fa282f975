// One pass over the domain: what decides a box's status, and the exact counts that come of it.
#pragma once

#include <cstdint>
#include <limits>

#include "kernels/enclosure/batch.hpp"

namespace tessera::kernels {

// A box's depth is the number of halvings that made it, so its share of the domain is 2^-depth.
inline constexpr int deepest_box = 960;  // 2^-(depth + share_bits) is still a normal double
inline constexpr int share_bits = 32;    // a cut share is a multiple of 2^-32 of its box
inline constexpr int weight_bits = 62;
inline constexpr int levels_per_bit = 16;

enum class BoxStatus : std::uint8_t { inner, outer, boundary, split };
inline constexpr int leaf_statuses = 3;

// A range is proved acceptable within [inner_lo, inner_hi], and proved not so if it ends below
// outer_lo or starts above outer_hi. These cross where the values allowed lie between two numbers
// of `T`, so that proves nothing.
template <class T>
struct TargetInterval {
  T inner_lo, inner_hi, outer_lo, outer_hi;
  int opens = 0, closes = 0;  // the gates that begin before it, and that end with it
};

// A gate holds where no more than `spare` of its members fail. These are target intervals and other
// gates.
struct Gate {
  int spare;
  int members;  // the `held_bit` of each target interval within it that has its own
};

inline constexpr int deepest_gate = 8;

// In the word that a box inherits, beside `all_held`: an earlier paving has proved it outside.
inline constexpr int known_outer = 2 << shared_bit;

// The halves that contraction takes off a box, one after the other. Each is an outer box.
inline constexpr int max_peels = 4;

struct Peel {
  static constexpr int bits = 6;    // for each: the side, and
  static constexpr int upper = 32;  // whether the upper half goes

  int codes;

  // Returns a side's code after `count` peels.
  template <class C>
  [[nodiscard]] TESSERA_RULE C kept(C code, int side, int count) const {
    for (int k = 0; k < count; ++k) code += step(code, side, k);
    return code;
  }

  // Returns a side's code in the half that peel number `k` takes.
  template <class C>
  [[nodiscard]] TESSERA_RULE C removed(C code, int side, int k) const {
    code = kept(code, side, k);
    return code - step(code, side, k);
  }

 private:
  template <class C>
  [[nodiscard]] TESSERA_RULE C step(C code, int side, int k) const {
    const int own = codes >> (k * bits);
    const C quarter = (own & (upper - 1)) == side ? half_width(code) >> 1 : 0;
    return (own & upper) != 0 ? -quarter : quarter;
  }
};

// A pending box is a row of its codes and then its inherited word, which keeps its bits.
template <class T>
TESSERA_RULE Code<T> narrow_pending(std::uint64_t word, bool is_code) {
  return is_code ? narrow_code<T>(word) : static_cast<Code<T>>(word);
}

template <class T>
TESSERA_RULE std::uint64_t widen_pending(Code<T> word, bool is_code) {
  return is_code ? widen_code<T>(word) : static_cast<std::uint64_t>(word);
}

// On a uniform grid, each pending box stands for 2^bits cells, which are made as they are needed.
struct Fan {
  int bits = 0;
  std::uint8_t halvings[max_variables] = {};
  std::uint8_t shift[max_variables] = {};  // where a variable's bits lie in a cell's number

  template <class C>
  [[nodiscard]] TESSERA_RULE C cell(C block, int variable, int number) const {
    const C index = (number >> shift[variable]) & ((1 << halvings[variable]) - 1);
    const C half = half_width(block);
    return block - half + (2 * index + 1) * (half >> halvings[variable]);
  }
};

struct Pass {
  // An undecided box is split if its own level is below `level`, and it is not yet `depth` deep.
  // A box's level is 16 times its depth, or if the plan goes by the gap, -16 log2 of the share of
  // the domain that it adds to the gap.
  int level = std::numeric_limits<int>::max();
  int depth = deepest_box;
  bool keeps_boxes = false;
  bool keeps_regions = false;  // It keeps boxes, and those that are open as regions (region.hpp).
  Fan fan = {};
  // To find a witness: a boundary box counts as inner if any share of it is proved to be in the
  // set.
  bool takes_shares = false;
};

// The tally is a row of these words for each depth, then a tail. It is all
// sums of integers, so neither the order of boxes nor who evaluated them can change it.
struct TallyWord {
  enum : int {
    inner,
    outer,
    boundary,
    open,  // boundary boxes that a later pass may split
    // The boundary boxes' shares that are surely, and maybe, in the set: low + 2^32 high.
    surely_low,
    surely_high,
    maybe_low,
    maybe_high,
    count
  };
};

// A probability is a sum of digits of 32 bits, of which the first is in units of 2^-16.
inline constexpr int mass_digits = 7, first_mass_bits = 16;

// These offsets count back from the end of the tally.
struct TallyTail {
  enum : int {
    hash = 1,  // the sum of the leaves' hashes
    spared,    // the boxes of the tree that contraction left unevaluated
    // On a model's own grid, shares of the domain in units of 2^-62, each rounded outward.
    inner,
    outer,
    boundary,
    surely,
    maybe,
    // Under a distribution, the digits of the last two stand in their place.
    surely_mass,
    maybe_mass = surely_mass + mass_digits,
    count = maybe_mass + mass_digits - 1
  };
};

TESSERA_RULE int tally_words(int depth) {
  return (depth + 1) * TallyWord::count + TallyTail::count;
}

TESSERA_RULE void carry_shares(std::uint64_t* tally, int depth) {
  std::uint64_t* row = tally + std::ptrdiff_t{depth} * TallyWord::count;
  for (int low = TallyWord::surely_low; low <= TallyWord::maybe_low; low += 2) {
    row[low + 1] += row[low] >> 32U;
    row[low] &= 0xffffffffU;
  }
}

// A digit that has fallen below 0 borrows from the one before.
TESSERA_RULE void carry_masses(std::uint64_t* tally_end) {
  for (int word = TallyTail::count; word > TallyTail::surely_mass; --word) {
    if (word == TallyTail::maybe_mass) continue;
    tally_end[1 - word] +=
        static_cast<std::uint64_t>(static_cast<std::int64_t>(tally_end[-word]) >> 32);
    tally_end[-word] &= 0xffffffffU;
  }
}

// All that a box's status depends on, apart from its bounds.
template <class T>
struct ClassifierPlan {
  EnclosureShape shape;
  const TargetInterval<T>* targets;  // one for each output
  const Gate* gates;                 // in the order in which they end
  int required;                      // this many leading targets stand outside all gates
  T fineness[max_variables];         // 2^halvings allowed
  bool cuts;
  bool goes_by_gap;
  bool follows_effects;
  bool contracts;
  Pass pass;
};

}  // namespace tessera::kernels
