// Random numbers that depend on what is decided, never on who decides it or when. The generator is
// Philox (Salmon et al., "Parallel random numbers: as easy as 1, 2, 3").
#pragma once

#include <cstdint>

#include "core/rule.hpp"

namespace tessera {

// Stored results depend on these numbers, so a new purpose goes at the end.
enum class Purpose : std::uint8_t {
  partition,
  sample,
  generate,
  order,
  feedback,
  masks,
  drop,
  weights,
  messages,
  damage,
  losers,
  updates,
  patches,
  bags,
  columns,
  attack,
  augmentation,
  calibration
};

struct RandomWords {
  std::uint32_t v[4];
};

// Philox4x32-10, with the paper's multipliers and steps of the key.
TESSERA_RULE RandomWords philox(RandomWords x, std::uint32_t key, std::uint32_t other_key) {
  TESSERA_UNROLL
  for (int round = 0; round < 10; ++round) {
    const std::uint64_t even = std::uint64_t{0xd2511f53U} * x.v[0];
    const std::uint64_t odd = std::uint64_t{0xcd9e8d57U} * x.v[2];
    x = {{static_cast<std::uint32_t>(odd >> 32U) ^ x.v[1] ^ key, static_cast<std::uint32_t>(odd),
          static_cast<std::uint32_t>(even >> 32U) ^ x.v[3] ^ other_key,
          static_cast<std::uint32_t>(even)}};
    key += 0x9e3779b9U;
    other_key += 0xbb67ae85U;
  }
  return x;
}

struct Random {
  std::uint64_t seed = 0;

  // For one item, such as a row, in one round, such as an epoch.
  TESSERA_RULE RandomWords operator()(Purpose purpose, std::uint32_t round,
                                      std::uint64_t item) const {
    return philox({{low(item), low(item >> 32U), round, static_cast<std::uint32_t>(purpose)}},
                  low(seed), low(seed >> 32U));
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
