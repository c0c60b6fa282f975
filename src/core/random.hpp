// Random numbers that depend on what is decided, never on who decides it or when. The generator is
// Philox (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").
#pragma once

// Random123's vector types are not needed, and their headers are slow to compile.
#define R123_USE_SSE 0
#define R123_USE_AES_NI 0
#define R123_USE_MULHILO64_C99 0
#define R123_USE_PHILOX_64BIT 0
#include <Random123/philox.h>

#include <cstdint>

#include "core/rule.hpp"

namespace tessera {

// Stored results depend on these numbers, so a new purpose goes at the end.
enum class Purpose : std::uint8_t {
  partition,
  sample,
  generate,
  order,
  lesson,
  masks,
  drop,
  weights,
  messages,
  damage,
  losers,
  updates,
  patches,
  bags,
  columns
};

struct Random {
  std::uint64_t seed = 0;

  // Four words, `v[0]` to `v[3]`, for one item, such as a row, in one round, such as an epoch.
  TESSERA_RULE philox4x32_ctr_t operator()(Purpose purpose, std::uint32_t round,
                                           std::uint64_t item) const {
    const philox4x32_ctr_t counter{
        {low(item), low(item >> 32U), round, static_cast<std::uint32_t>(purpose)}};
    return philox4x32_R(10, counter, philox4x32_key_t{{low(seed), low(seed >> 32U)}});
  }

 private:
  static TESSERA_RULE std::uint32_t low(std::uint64_t x) { return static_cast<std::uint32_t>(x); }
};

// A cheap further word for each index under a random key, where a draw each would cost too much.
// `V` is a 32-bit word or a vector of them. The multipliers are MurmurHash3's.
template <class V>
TESSERA_RULE V spread(std::uint32_t key, V index) {
  V x = index * 0x9e3779b9U + key;
  x = (x ^ (x >> 16U)) * 0x85ebca6bU;
  x = (x ^ (x >> 13U)) * 0xc2b2ae35U;
  return x ^ (x >> 16U);
}

// A random word as a number below `bound`.
TESSERA_RULE std::uint32_t below(std::uint32_t word, std::uint32_t bound) {
  return static_cast<std::uint32_t>(std::uint64_t{word} * bound >> 32U);
}

// A shuffle of the numbers below `size` that can be asked for any one of them: a Feistel network on
// the next power of four, applied until it gives a number in range.
class Permutation {
 public:
  Permutation() = default;
  TESSERA_RULE Permutation(Random random, Purpose purpose, std::uint32_t round, std::uint64_t size)
      : size_(size) {
    while (half_ < 31 && std::uint64_t{1} << (2 * half_) < size) ++half_;
    for (int i = 0; i < passes; ++i) keys_[i] = random(purpose, round, i).v[0];
  }

  TESSERA_RULE std::uint64_t operator()(std::uint64_t number) const {
    const std::uint32_t mask = (1U << half_) - 1;
    do {
      auto left = static_cast<std::uint32_t>(number >> half_);
      std::uint32_t right = static_cast<std::uint32_t>(number) & mask;
      for (int i = 0; i < passes; i += 2) {
        left ^= spread(keys_[i], right) & mask;
        right ^= spread(keys_[i + 1], left) & mask;
      }
      number = std::uint64_t{left} << half_ | right;
    } while (number >= size_);
    return number;
  }

 private:
  static constexpr int passes = 6;

  std::uint64_t size_ = 0;
  unsigned half_ = 4;  // bits; narrower halves mix poorly
  std::uint32_t keys_[passes] = {};
};

}  // namespace tessera
