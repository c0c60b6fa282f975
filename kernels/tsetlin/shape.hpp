// How a bank of clauses lies in memory. Each class has a bank of its own, unless the machine is
// coalesced: all classes then share one, and each has a signed weight for every clause.
//
// A clause has an automaton for each literal: first the features, padded to whole words, then their
// negations. An automaton's state is a binary number spread over bit planes, placed in its range
// so that the top plane is its action: whether the literal is in the clause. Padding is all zeros.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "kernels/tsetlin/patches.hpp"

namespace tessera::kernels::tsetlin {

inline constexpr int max_states = 1 << 16;
inline constexpr int max_clauses = 1 << 24;
inline constexpr int max_features = 1 << 26;
inline constexpr int max_weight = 65535;
inline constexpr int max_fuzzy = (1 << 15) - 1;

// `V` is a number or a vector of them.
template <class V>
TESSERA_RULE V left_of(V strength, V failed) {
  return (strength > failed ? strength : failed) - failed;
}

struct Shape {
  Shape() = default;
  Shape(int feature_count, int clause_count, int state_count, bool odd_clauses_oppose,
        int fuzzy_votes = 0, Patches of_image = {})
      : features(feature_count),
        clauses(clause_count),
        states(state_count),
        opposed(odd_clauses_oppose),
        counts_empty(!opposed),
        fuzzy(fuzzy_votes),
        patches(of_image),
        half((features + 63) / 64),
        words(2 * half),
        row_words(convolves() ? (patches.image_height * patches.line_bits() + 63) / 64 : half) {
    while (2 << counters < states) ++counters;
    lowest = (1 << counters) - states / 2;
    highest = lowest + states - 1;
  }

  // Returns the shape of the same clauses on rows of another width.
  [[nodiscard]] Shape with_features(int count) const {
    Shape other = *this;
    other.features = count;
    other.row_words = other.half = (count + 63) / 64;
    other.words = 2 * other.half;
    return other;
  }

  // The literals that a word of a clause has. Each has at least one.
  [[nodiscard]] TESSERA_RULE Word literals_in(int word) const {
    const int left = features - 64 * (word < half ? word : word - half);
    return left >= 64 ? ~Word{0} : (Word{1} << left) - 1;  // NOLINT(clang-analyzer-core.*)
  }
  // Returns that word's literals that are true of a row of `half` words.
  [[nodiscard]] TESSERA_RULE Word true_in(const Word* row, int word) const {
    return word < half ? row[word] : ~row[word - half] & literals_in(word);
  }
  [[nodiscard]] TESSERA_RULE int sign(int clause) const {
    return opposed && clause % 2 == 1 ? -1 : 1;
  }
  [[nodiscard]] TESSERA_RULE bool convolves() const { return patches.count() > 1; }
  // How many times a clause of `size` literals votes. It counts as true if it does at all.
  [[nodiscard]] TESSERA_RULE int strength(int size, int failed) const {
    return left_of(fuzzy == 0 ? 1 : size > 0 && size < fuzzy ? size : fuzzy, failed);
  }
  [[nodiscard]] TESSERA_RULE std::size_t weights() const {
    return std::size_t{1} * clauses * (coalesced > 0 ? coalesced : 1);
  }

  int features = 0;
  int clauses = 0;  // of each class
  int states = 0;   // of both actions together
  bool opposed = true;
  bool counts_empty = false;  // whether a clause without literals votes in predictions too
  bool sparse = false;        // If so, rows and automata are lists, as sparse.hpp describes.
  int coalesced = 0;          // the classes that share the bank, or 0
  int fuzzy = 0;              // a clause's greatest strength; 0 if it is only true or false
  Patches patches;  // if there are several, the features are a patch's, and clauses are not fuzzy
  int half = 0, words = 0;
  int row_words = 0;
  int counters = 0;  // the planes below the action's
  int lowest = 0, highest = 0;
};

// All that is needed to vote.
struct Clauses {
  std::vector<Word> actions;          // [clause][word]
  std::vector<std::int32_t> weights;  // [class][clause] if they are coalesced
};

struct ClassState {
  Clauses clauses;
  std::vector<Word> counters;  // [clause][plane][word], the lowest plane first
};

// Every automaton starts one step from including its literal, or in a sparse bank, absorbed. The
// seed gives coalesced weights their signs.
ClassState untrained(const Shape& shape, std::uint64_t seed = 0);

}  // namespace tessera::kernels::tsetlin
