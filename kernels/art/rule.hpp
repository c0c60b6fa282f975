// Fuzzy ART (Carpenter, Grossberg and Rosen, "Fuzzy ART: fast stable learning and categorization of
// analog patterns by an adaptive resonance system") in fixed point, so that every sum is exact.
#pragma once

#include <cstdint>

#include "core/rule.hpp"

namespace tessera::kernels::art {

// A component runs from 0 to `one`.
inline constexpr int one = 65535;
// With this limit a size, which is a sum of components, fits in an int.
inline constexpr int max_inputs = 32767;

// Two components, each less 32,768, as both processors compare signed halves in one instruction.
using Pair = std::uint32_t;
inline constexpr Pair zeros = 0x80008000U;

TESSERA_RULE Pair pair_of(unsigned first, unsigned second) {
  return (first | second << 16U) ^ zeros;
}
TESSERA_RULE unsigned component(Pair pair, int which) {
  return (pair ^ zeros) >> 16 * which & 0xffffU;
}
TESSERA_RULE int size_of(Pair pair) {
  return static_cast<int>(component(pair, 0) + component(pair, 1));
}
// Turns the sum of the signed halves of `pairs` pairs into the sum of their components.
TESSERA_RULE int unbiased(int sum, int pairs) { return static_cast<int>(sum + 65536U * pairs); }

struct Parameters {
  double vigilance = 0;
  double alpha = 0.001;
  unsigned rate = 65536;  // in 65,536ths

  // Returns the minimum overlap with which a row of this size resonates.
  [[nodiscard]] TESSERA_RULE int min_overlap(int size) const {
    const double exact = vigilance * size;
    const int integer = static_cast<int>(exact);
    return integer < exact ? integer + 1 : integer;
  }

  [[nodiscard]] TESSERA_RULE double choice(int overlap, int size) const {
    return overlap / (alpha * one + size);
  }

  [[nodiscard]] TESSERA_RULE Pair learn(Pair weights, Pair inputs) const {
    return pair_of(lowered(component(weights, 0), component(inputs, 0)),
                   lowered(component(weights, 1), component(inputs, 1)));
  }

 private:
  [[nodiscard]] TESSERA_RULE unsigned lowered(unsigned weight, unsigned input) const {
    return weight - (((weight > input ? weight - input : 0) * rate + 32768) >> 16U);
  }
};

// Trying categories by falling choice until one resonates finds the best of those that resonate.
struct Candidate {
  double choice = -1;
  int category = -1;
  int overlap = 0;

  [[nodiscard]] TESSERA_RULE bool beats(const Candidate& other) const {
    return choice > other.choice || (choice == other.choice && category < other.category);
  }
};

}  // namespace tessera::kernels::art
