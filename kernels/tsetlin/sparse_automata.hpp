// Feedback to one half of a sparse clause.
#pragma once

#include <array>
#include <span>

#include "kernels/tsetlin/rule.hpp"
#include "kernels/tsetlin/sparse.hpp"

namespace tessera::kernels::tsetlin {

using SparseRow = std::span<const Word>;

// Those that a clause holds for the features, or for their negations, by rising feature.
struct Automata {
  std::vector<std::int32_t> features;
  std::vector<std::int16_t> states;
};

// Nearly all automata have their feature unset and their mask's bit clear. They move together, if
// at all, and the few others one by one.
class AutomataMover {
 public:
  AutomataMover(const Shape& shape, const Rule& rule);

  void move(Automata& automata, Feedback feedback, bool is_negated, SparseRow row,
            const Word* masks);

  // The features whose literals that has brought into the clause, with 1, or out of it, with -1.
  std::vector<std::pair<int, int>> crossings;

 private:
  using Steps = std::array<int, 8>;  // by 4 * is_set + 2 * is_rare + is_included

  void find_exceptions(const Automata& automata, const Steps& steps, SparseRow row,
                       const Word* masks);
  void move_all(Automata& automata, int excluded_step, int included_step);
  void settle(const Automata& automata, std::size_t place, int before, int after);
  void rebuild(Automata& automata);

  std::array<std::array<Steps, 2>, 5> steps_{};  // by feedback, and then by negation
  std::int16_t highest_;
  struct Exception {
    std::size_t place;
    int before, after;
  };
  std::vector<Exception> exceptions_;
  std::vector<std::pair<std::size_t, std::int32_t>> entrants_;  // each before a place, in order
  bool has_absorbed_ = false;
  Automata spare_;
};

}  // namespace tessera::kernels::tsetlin
