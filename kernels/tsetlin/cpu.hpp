// The CPU's loops, built once for each instruction set.
#pragma once

#include "kernels/device/isa.hpp"
#include "kernels/tsetlin/rule.hpp"
#include "kernels/tsetlin/vote_rule.hpp"

namespace tessera::kernels::tsetlin {

// The 64-bit words of an instruction set's widest vector.
inline int widest_lanes(Isa isa) { return 2 << static_cast<int>(isa); }

// Where a thread posts its votes for the others of its class: the update's number, then the votes.
struct alignas(64) Post {
  std::uint64_t slots[2];
};

// One thread's clauses of one class. A clause's words are cut into chunks of `lanes`.
struct Share {
  Shape shape;
  Rule rule;
  Epoch epoch;
  int lanes, chunks;
  int class_number;
  int first, end;
  Word* actions;   // [chunk][clause][lane], so that testing one chunk of all clauses is a stream
  Word* counters;  // [clause][chunk][plane][lane]
  std::int32_t* weights;
  const Word* rows;
  const Update* updates;
  std::size_t update_count;
  Post* posts;
  int member, members;
  Word* literals;         // scratch: 2 * chunks * lanes
  std::int32_t* scratch;  // 7 * (clauses + 16)
  Word* columns;          // scratch: `column_scratch`
};

inline std::size_t column_scratch(const Shape& shape) {
  const Patches& patches = shape.patches;
  if (shape.fuzzy > 0) return (std::size_t{8} + shape.clauses) * shape.words;
  if (!shape.convolves()) return 0;
  return (std::size_t{2} + shape.features) * words_for(patches.count()) +
         patches.image_height * patches.across() / 64 + 3;
}

// Some classes' votes for as many rows as a vector has bits, or fewer.
struct Tile {
  ClauseTable table;
  int first_class, end_class;
  const Word* rows;
  int row_count;
  std::int32_t* votes;  // of class 0 and the first row
  std::size_t class_stride;
  Word* columns;  // scratch: a vector for each bit of a row, padding included
};

// clang-format off
TESSERA_FOR_EACH_ISA(
    void train_share(const Share& share);
    void vote_on_tile(const Tile& tile);)
// clang-format on

}  // namespace tessera::kernels::tsetlin
