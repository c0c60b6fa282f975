// Counting votes for many rows at once. The rows are transposed so that a column has one feature of
// all of them, a bit each, and a clause is the AND of its literals' columns. `V` is a 32-bit word
// or a vector of n of them; bit b of lane l is row b * n + l.
#pragma once

#include <cstddef>

#include "kernels/tsetlin/shape.hpp"

namespace tessera::kernels::tsetlin {

// Features go four at a time, the first repeated to fill.
struct alignas(16) Quad {
  std::uint32_t features[4];
};

// Quads `first` to `middle` list the features that must be set, and the rest those that must not.
struct alignas(16) ClauseCode {
  std::uint32_t first, middle, end;
  std::int32_t vote;
};

// The places of the patches that a clause's position literals allow, ends included.
struct alignas(16) Reach {
  int left, right, top, bottom;
};

// The clauses of some classes, on the device.
struct ClauseTable {
  const Quad* quads;
  const ClauseCode* codes;
  const std::uint32_t* class_starts;  // among the codes, and their end
  int row_words;
  const Reach* reaches;  // of each code, in convolution; quads then have the first patch's bits
  int line_bits;
  const std::int32_t* strengths;  // the greatest of each code, if they are fuzzy
  int strength_bits;              // 8 or 16, which hold each of those; or 0
};

// Afterwards bit j of words[i] is what bit i of words[j] was.
template <class V>
TESSERA_RULE void transpose(V (&words)[32]) {
  std::uint32_t low = 0xffff;
  TESSERA_UNROLL
  for (int span = 16; span > 0; span /= 2) {
    TESSERA_UNROLL
    for (int i = 0; i < 32; ++i) {
      if ((i & span) != 0) continue;
      const V swapped = ((words[i] >> span) ^ words[i + span]) & low;
      words[i] ^= swapped << span;
      words[i + span] ^= swapped;
    }
    low ^= low << (span / 2);
  }
}

// A feature's column is `Stride` values after the one before. The clause is tried at `Places`
// columns in a row.
template <int Stride, int Places, class V>
TESSERA_RULE V rows_where_true(const V* columns, const Quad* quads, ClauseCode code) {
  V rows[Places];
  TESSERA_UNROLL
  for (int x = 0; x < Places; ++x) rows[x] = ~V{};
  const auto column = [&](std::uint32_t feature, int x) {
    return (columns + std::size_t{feature} * Stride)[x * Stride];
  };
  for (std::uint32_t at = code.first; at < code.middle; ++at) {
    const Quad quad = quads[at];
    TESSERA_UNROLL
    for (int x = 0; x < Places; ++x)
      rows[x] &= column(quad.features[0], x) & column(quad.features[1], x) &
                 column(quad.features[2], x) & column(quad.features[3], x);
  }
  for (std::uint32_t at = code.middle; at < code.end; ++at) {
    const Quad quad = quads[at];
    TESSERA_UNROLL
    for (int x = 0; x < Places; ++x)
      rows[x] &= ~(column(quad.features[0], x) | column(quad.features[1], x) |
                   column(quad.features[2], x) | column(quad.features[3], x));
  }
  TESSERA_UNROLL
  for (int x = 1; x < Places; ++x) rows[0] |= rows[x];
  return rows[0];
}

// The rows where a clause is true of any patch in its reach.
template <int Stride, class V>
TESSERA_RULE V rows_with_a_patch(const V* columns, const ClauseTable& table, std::uint32_t at) {
  const ClauseCode code = table.codes[at];
  const Reach reach = table.reaches[at];
  V rows{};
  for (int y = reach.top; y <= reach.bottom; ++y) {
    const V* line = columns + std::size_t{1} * y * table.line_bits * Stride;
    int x = reach.left;
    for (; x + 5 <= reach.right; x += 6)
      rows |= rows_where_true<Stride, 6>(line + x * Stride, table.quads, code);
    for (; x + 1 <= reach.right; x += 2)
      rows |= rows_where_true<Stride, 2>(line + x * Stride, table.quads, code);
    if (x == reach.right) rows |= rows_where_true<Stride, 1>(line + x * Stride, table.quads, code);
  }
  return rows;
}

// Adds two planes to one, and returns the carry.
template <class V>
TESSERA_RULE V add_two(V& sum, V a, V b) {
  const V carry = (a & b) | (sum & (a | b));
  sum ^= a ^ b;
  return carry;
}

// Adds the votes of every `step`th clause from `at` to `end`, calling `add(b, votes)` at least once
// for each bit b. The sums are bit planes, emptied before they could overflow. A clause against
// counts for the rows where it is false, less its weight.
template <int Stride, bool Convolves, int Planes = 16, class V, class Add>
TESSERA_RULE void count_votes(const V* columns, const ClauseTable& table, std::uint32_t at,
                              std::uint32_t end, int step, Add add) {
  while (at < end) {
    V sums[32] = {};
    std::uint32_t against = 0;
    for (std::uint32_t room = (1U << Planes) - 1; at < end; at += step) {
      const ClauseCode code = table.codes[at];
      const std::uint32_t weight = code.vote < 0 ? -code.vote : code.vote;
      if (weight > room) break;
      room -= weight;
      against += code.vote < 0 ? weight : 0;
      const V rows = (Convolves ? rows_with_a_patch<Stride>(columns, table, at)
                                : rows_where_true<Stride, 1>(columns, table.quads, code)) ^
                     (code.vote < 0 ? ~0U : 0U);
      if (weight == 1) {
        V carry = rows;
        TESSERA_UNROLL
        for (int plane = 0; plane < Planes; ++plane) {
          sums[plane] ^= carry;
          carry &= ~sums[plane];
        }
        continue;
      }
      V carry{};
      TESSERA_UNROLL
      for (int plane = 0; plane < Planes; ++plane)
        carry = add_two(sums[plane], rows & (0U - (weight >> plane & 1U)), carry);
    }
    transpose(sums);
    TESSERA_UNROLL
    for (int bit = 0; bit < 32; ++bit) add(bit, sums[bit] - against);
  }
}

// What is left of a fuzzy clause's strength in each row, as `Bits` bit planes. They hold its
// complement, so that each failed literal is an increment, and an overflow means that none is left.
template <int Stride, int Bits, class V>
class Countdown {
 public:
  TESSERA_RULE Countdown(const V* columns, const ClauseTable& table, std::uint32_t at)
      : columns_(columns), quads_(table.quads) {
    const auto strength = static_cast<std::uint32_t>(table.strengths[at]);
    TESSERA_UNROLL
    for (int plane = 0; plane < Bits; ++plane)
      planes_[plane] = V{} + ((strength >> plane & 1U) - 1U);
    const ClauseCode code = table.codes[at];
    add_failures<~0U>(code.first, code.middle);
    add_failures<0U>(code.middle, code.end);
  }

  [[nodiscard]] TESSERA_RULE V left(int plane) const { return ~(planes_[plane] | overflow_); }

 private:
  // Only the last quad can repeat a feature.
  template <std::uint32_t Flip>
  TESSERA_RULE void add_failures(std::uint32_t next, std::uint32_t end) {
    for (; next + 2 < end; next += 2) {
      const V fours = add_quad<Flip, false>(quads_[next]);
      carry_into<3>(add_two(planes_[2], fours, add_quad<Flip, false>(quads_[next + 1])));
    }
    for (; next < end; ++next) carry_into<2>(add_quad<Flip, true>(quads_[next]));
  }

  // Returns the carry out of the two lowest planes.
  template <std::uint32_t Flip, bool MayRepeat>
  TESSERA_RULE V add_quad(Quad quad) {
    V fails[4];
    TESSERA_UNROLL
    for (int i = 0; i < 4; ++i) {
      fails[i] = columns_[std::size_t{quad.features[i]} * Stride] ^ Flip;
      if (MayRepeat && i > 0) fails[i] &= quad.features[i] != quad.features[0] ? ~0U : 0U;
    }
    const V twos = add_two(planes_[0], fails[0], fails[1]);
    return add_two(planes_[1], twos, add_two(planes_[0], fails[2], fails[3]));
  }

  template <int First>
  TESSERA_RULE void carry_into(V carry) {
    TESSERA_UNROLL
    for (int plane = First; plane < Bits; ++plane) {
      planes_[plane] ^= carry;
      carry &= ~planes_[plane];
    }
    overflow_ |= carry;
  }

  const V* columns_;
  const Quad* quads_;
  V planes_[Bits];
  V overflow_{};
};

// As `count_votes`, for fuzzy clauses. As many as fill 32 planes share one transposition.
template <int Stride, int Bits, class V, class Add>
TESSERA_RULE void count_fuzzy_votes(const V* columns, const ClauseTable& table, std::uint32_t at,
                                    std::uint32_t end, int step, Add add) {
  constexpr int slots = 32 / Bits;
  V votes[32] = {};
  while (at < end) {
    V left[32];
    std::uint32_t weights[slots];
    TESSERA_UNROLL
    for (int slot = 0; slot < slots; ++slot, at += step) {
      weights[slot] = at < end ? table.codes[at].vote : 0;
      TESSERA_UNROLL
      for (int plane = 0; plane < Bits; ++plane) left[slot * Bits + plane] = V{};
      if (at >= end) continue;
      const Countdown<Stride, Bits, V> clause(columns, table, at);
      TESSERA_UNROLL
      for (int plane = 0; plane < Bits; ++plane) left[slot * Bits + plane] = clause.left(plane);
    }
    transpose(left);
    TESSERA_UNROLL
    for (int bit = 0; bit < 32; ++bit) {
      TESSERA_UNROLL
      for (int slot = 0; slot < slots; ++slot)
        votes[bit] += (left[bit] >> (slot * Bits) & ((1U << Bits) - 1)) * weights[slot];
    }
  }
  TESSERA_UNROLL
  for (int bit = 0; bit < 32; ++bit) add(bit, votes[bit]);
}

// Packs votes and a class so that a maximum over ranks picks the most votes, then the lowest class.
TESSERA_RULE std::int64_t pack_winner(std::int32_t votes, int class_number) {
  return votes * (std::int64_t{1} << 32) + (0x7fffffff - class_number);
}
TESSERA_RULE int class_of(std::int64_t winner) {
  return 0x7fffffff - static_cast<int>(winner & 0x7fffffff);
}
TESSERA_RULE std::int32_t votes_of(std::int64_t winner) {
  return static_cast<std::int32_t>(winner >> 32);
}

TESSERA_RULE std::int64_t winner_of(const std::int32_t* votes, std::size_t stride, int first_class,
                                    int classes) {
  std::int64_t best = pack_winner(votes[0], first_class);
  for (int i = 1; i < classes; ++i) {
    const std::int64_t own = pack_winner(votes[i * stride], first_class + i);
    best = own > best ? own : best;
  }
  return best;
}

}  // namespace tessera::kernels::tsetlin
