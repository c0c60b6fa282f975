// A question about sums of trees, as the search for trees sees it. The thresholds on a column cut
// it into cells, and each category is a cell. A box has a set of cells on each side, and all values
// are integers, so every sum is exact in any order.
#pragma once

#include <cstdint>

#include "kernels/device/bits.hpp"

namespace tessera::kernels::cells {

using Word = std::uint64_t;
using Sum = long long;

// An ordered side holds the cells from `lo` to before `hi`, in the halves of one word of the box.
// Any other has a bit for each cell.
struct Side {
  [[nodiscard]] TESSERA_RULE int words() const { return is_set ? (cells + 63) / 64 : 1; }

  int cells;
  int word;                  // its first in a box
  int first;                 // Its cells, and then one place more, have the numbers from here on.
  int mark;                  // the first word of its bits for those places
  int first_test, end_test;  // Only a set has tests.
  bool is_set;
};

TESSERA_RULE Word ordered_side(int lo, int hi) { return Word(hi) << 32U | Word(lo); }
TESSERA_RULE int lo_of(Word side) { return static_cast<int>(side & 0xffffffffU); }
TESSERA_RULE int hi_of(Word side) { return static_cast<int>(side >> 32U); }

// No test on an ordered side is decided by the tests above it.
struct alignas(16) Node {
  [[nodiscard]] TESSERA_RULE bool is_leaf() const { return side < 0; }
  [[nodiscard]] TESSERA_RULE int left() const { return children / 2; }
  [[nodiscard]] TESSERA_RULE int smaller_child() const { return children % 2; }

  int side;      // A leaf has -1.
  int children;  // twice the left one, which the right one follows, plus 1 if that is the smaller
  // A leaf's value; the first cell that goes right on an ordered side; or a set's test.
  Sum data;
};

// A root with this side stands for a fuzzy clause, whose value is its `data` times the greater of 0
// and its strength less its failures. The next node's `data` is the strength, and `children` more
// follow, each a test whose own `children` is the way that fails: 0 for left and 1 for right.
inline constexpr int rectifier_side = -2;

// It holds where the sum of some trees is at least `sure`, and fails where that is below `maybe`.
// Between them, rounding leaves it undecided.
struct Literal {
  int first_root, end_root;
  Sum maybe, sure;
};

// It holds where all its literals do. The clauses of a query do not overlap if it is measured.
struct Clause {
  int first, end;
};

struct Query {
  const Side* sides;
  const Node* nodes;
  const int* roots;
  const Literal* literals;
  const Clause* clauses;
  const int* tests;  // For each, the start of its bits in `masks`: the cells that go left.
  const Word* masks;
  const double* edges;  // A cell is as wide as from its edge to the next.
  int side_count, test_count;
  int ordered_sides;         // They come first, each in the word that has its number.
  int words, places, marks;  // of all sides together
};

// An open box is these words, and then its sides.
struct Head {
  enum : int {
    width,  // of all this
    query,  // the number by which the host knows it
    id,     // a hash of its path from the root
    clause,
    level,     // how often that path took the less promising child
    held,      // a bit for each of the first 64 literals that holds on all of it
    share_lo,  // the bits of the bounds on its share of the domain
    share_hi,
    size
  };
};

inline constexpr int levels = 64;
inline constexpr Word witness_level = levels;  // It marks a box in which the clause holds.
inline constexpr int max_stack = 64;

// The finaliser of SplitMix64, applied to a sum of the two.
TESSERA_RULE Word mixed(Word hash, Word word) {
  Word x = hash * 0xd1342543de82ef95U + word + 0x9e3779b97f4a7c15U;
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

// What a search has counted. These add up in any order.
struct Count {
  enum : int {
    inner,
    outer,
    boundary,   // leaves that were left because they matter too little
    undecided,  // leaves within rounding of a limit
    evaluated,
    hash,
    lower,  // the bounds on the set's share of the domain, in units of 2^-62
    upper,
    size
  };
};

// A depth-first search from one box, which stops after so much work and hands back what is open.
struct Task {
  const Query* query;
  const Word* box;
  Sum budget;
  // With a tolerance, the set is measured, and a box is left once its uncertain share of the
  // domain is no more than that. If it is negative, a witness is sought.
  double tolerance;
};

}  // namespace tessera::kernels::cells
