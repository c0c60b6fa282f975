// The open boxes of a verification, as rows of words that can be sent and saved as they are.
#pragma once

#include <bit>
#include <cstdint>
#include <span>
#include <vector>

#include "ir/domain.hpp"

namespace tessera::prove::verify {

using Words = std::vector<std::uint64_t>;

struct BoxWord {
  enum : int {
    id,       // a hash of its path from the root, which gives the boxes of a round their order
    origin,   // its case
    depth,    // the number of boxes above it
    refuted,  // a bit for each of the first 64 clauses that is known to fail on all of it
    miss,     // by how much its centre misses being a counterexample, as a double
    ends      // the lower and the upper end of each side, as doubles
  };
};

struct Box {
  [[nodiscard]] std::uint64_t operator[](int word) const { return words[word]; }
  [[nodiscard]] double miss() const { return std::bit_cast<double>(words[BoxWord::miss]); }
  [[nodiscard]] Enclosed side(int i) const {
    return {std::bit_cast<double>(words[BoxWord::ends + 2 * i]),
            std::bit_cast<double>(words[BoxWord::ends + 2 * i + 1])};
  }

  const std::uint64_t* words;
};

// A view of several.
struct Boxes {
  Boxes(std::span<const std::uint64_t> all, int sides)
      : words(all), width(BoxWord::ends + 2 * sides) {}

  // Rows that begin as boxes do, and hold something else in the place of the ends.
  static Boxes of_width(std::span<const std::uint64_t> all, std::size_t width) {
    Boxes rows(all, 0);
    rows.width = width;
    return rows;
  }

  [[nodiscard]] std::size_t size() const { return words.size() / width; }
  [[nodiscard]] Box operator[](std::size_t place) const { return {&words[place * width]}; }
  // At most `count` of them, from `first` on.
  [[nodiscard]] Boxes part(std::size_t first, std::size_t count) const {
    Boxes own = *this;
    own.words = words.subspan(first * width, std::min(count, size() - first) * width);
    return own;
  }
  void copy(std::size_t place, Words& to) const {
    to.insert(to.end(), &words[place * width], &words[place * width] + width);
  }

  std::span<const std::uint64_t> words;
  std::size_t width;
};

// The finaliser of SplitMix64, applied to a sum of the two.
inline std::uint64_t mixed(std::uint64_t hash, std::uint64_t word) {
  std::uint64_t x = hash * 0xd1342543de82ef95U + word + 0x9e3779b97f4a7c15U;
  x = (x ^ (x >> 30U)) * 0xbf58476d1ce4e5b9U;
  x = (x ^ (x >> 27U)) * 0x94d049bb133111ebU;
  return x ^ (x >> 31U);
}

inline void append_ends(std::span<const Enclosed> sides, Words& to) {
  for (const Enclosed& side : sides)
    to.insert(to.end(), {std::bit_cast<std::uint64_t>(side.lo + 0.0),
                         std::bit_cast<std::uint64_t>(side.hi + 0.0)});
}

}  // namespace tessera::prove::verify
