// Rows of bits in 64-bit words, for rules.
#pragma once

#include <cstdint>

#include "kernels/interval/lanes.hpp"

namespace tessera::kernels {

using BitWord = std::uint64_t;

// The number of `T`s in a `V`, which is 1 for a scalar.
template <class V, class T>
inline constexpr int lanes_of = sizeof(V) / sizeof(T);

// A row is padded with zeros to whole vectors of any width.
TESSERA_RULE constexpr int words_for(long long bits) {
  return static_cast<int>((bits + 511) / 512 * 8);
}

TESSERA_RULE BitWord bit_of(int index) { return BitWord{1} << (index % 64); }
TESSERA_RULE bool has_bit(const BitWord* row, int index) {
  return (row[index / 64] & bit_of(index)) != 0;
}

TESSERA_RULE int ones_in(BitWord word) {
#if defined(__CUDA_ARCH__)
  return __popcll(word);
#else
  return __builtin_popcountll(word);
#endif
}

// `word` must not be 0.
TESSERA_RULE int lowest_one(BitWord word) { return ones_in((word - 1) & ~word); }

}  // namespace tessera::kernels
