// Counting votes for many rows at once. The rows are turned so that a column has one feature of all
// of them, a bit each, and a clause is the AND of its literals' columns. `V` is a 32-bit word or a
// vector of n of them; bit b of lane l is row b * n + l.
#pragma once

#include <cstddef>

#include "kernels/tsetlin/shape.hpp"

namespace tessera::kernels::tsetlin {

// Features go four at a time, the last repeated to fill.
struct alignas(16) Quad {
  std::uint32_t features[4];
};

// From quad `first`: those that must be set, then from `middle` to `end` those that must not.
struct alignas(16) ClauseCode {
  std::uint32_t first, middle, end;
  std::int32_t vote;
};

// The clauses of some classes, on the device.
struct Ballots {
  const Quad* quads;
  const ClauseCode* codes;
  const std::uint32_t* class_starts;  // among the codes, and their end
  int half;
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

// A feature's column is `Stride` values after the one before.
template <int Stride, class V>
TESSERA_RULE V rows_where_true(const V* columns, const Quad* quads, ClauseCode code) {
  const auto column = [&](std::uint32_t feature) { return columns[std::size_t{feature} * Stride]; };
  V rows = ~V{};
  for (std::uint32_t at = code.first; at < code.middle; ++at) {
    const Quad quad = quads[at];
    rows &= column(quad.features[0]) & column(quad.features[1]) & column(quad.features[2]) &
            column(quad.features[3]);
  }
  for (std::uint32_t at = code.middle; at < code.end; ++at) {
    const Quad quad = quads[at];
    rows &= ~(column(quad.features[0]) | column(quad.features[1]) | column(quad.features[2]) |
              column(quad.features[3]));
  }
  return rows;
}

// Adds the votes of every `step`th clause from `at` to `end`, calling `add(b, votes)` at least once
// for each bit b. The sums are 16 bit planes, emptied before they could overflow. A clause against
// counts for the rows where it is false, less its weight.
template <int Stride, class V, class Add>
TESSERA_RULE void count_votes(const V* columns, const Ballots& ballots, std::uint32_t at,
                              std::uint32_t end, int step, Add add) {
  constexpr int planes = 16;
  while (at < end) {
    V sums[32] = {};
    std::uint32_t against = 0;
    for (std::uint32_t room = (1U << planes) - 1; at < end; at += step) {
      const ClauseCode code = ballots.codes[at];
      const std::uint32_t weight = code.vote < 0 ? -code.vote : code.vote;
      if (weight > room) break;
      room -= weight;
      against += code.vote < 0 ? weight : 0;
      const V rows =
          rows_where_true<Stride>(columns, ballots.quads, code) ^ (code.vote < 0 ? ~0U : 0U);
      if (weight == 1) {
        V carry = rows;
        TESSERA_UNROLL
        for (int plane = 0; plane < planes; ++plane) {
          sums[plane] ^= carry;
          carry &= ~sums[plane];
        }
        continue;
      }
      V carry{};
      TESSERA_UNROLL
      for (int plane = 0; plane < planes; ++plane) {
        const V term = rows & (0U - (weight >> plane & 1U));
        const V sum = sums[plane];
        sums[plane] = sum ^ term ^ carry;
        carry = (sum & term) | (carry & (sum | term));
      }
    }
    transpose(sums);
    TESSERA_UNROLL
    for (int bit = 0; bit < 32; ++bit) add(bit, sums[bit] - against);
  }
}

// The most votes and the lowest class that has them, as a number that ranks can take the maximum
// of.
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
  int best = 0;
  for (int i = 1; i < classes; ++i) best = votes[i * stride] > votes[best * stride] ? i : best;
  return pack_winner(votes[best * stride], first_class + best);
}

}  // namespace tessera::kernels::tsetlin
