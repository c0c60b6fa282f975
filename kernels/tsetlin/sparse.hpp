// Sparse machines, whose cost follows the rows' entries and not their width.
//
// A row lists its features that are set, in order. A clause holds only the automata that are near
// including their literals, or do; all others are absorbed, as in Bhattarai and others,
// "Contracting Tsetlin Machine with Absorbing Automata". An absorbed automaton comes back when its
// feature is set in a row and the feedback would move it up. Those that are held follow rule.hpp,
// and each half of a clause's masks has a bit for each of them, in order, in place of each feature.
#pragma once

#include "kernels/tsetlin/shape.hpp"

namespace tessera::kernels::tsetlin {

// States count from 0 for the first that includes the literal.
inline constexpr int entry_state = -8, absorbing_state = -12;
inline constexpr int min_sparse_states = -2 * absorbing_state;
inline constexpr int max_sparse_clauses = 1 << 21;

// A sparse bank has no counters. Its `actions` are these words, in rising order.
struct Automaton {
  static Automaton of(Word word) {
    return {static_cast<int>(word >> 43U), static_cast<int>(word >> 17U & (max_features - 1)),
            (word >> 16U & 1U) != 0, static_cast<int>(word & 0xffffU) - 0x8000};
  }
  [[nodiscard]] Word word() const {
    return Word(clause) << 43U | Word(feature) << 17U | Word{is_negated} << 16U |
           Word(state + 0x8000);
  }

  int clause, feature;
  bool is_negated;
  int state;
};

}  // namespace tessera::kernels::tsetlin
