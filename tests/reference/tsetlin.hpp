// The Tsetlin machine as its papers state it: an integer for each automaton, and one row at a time.
// It shares only the source of random numbers with the tuned code.
#pragma once

#include <functional>
#include <vector>

#include "kernels/tsetlin/trainer.hpp"

namespace tessera::reference {

struct TsetlinOptions {
  int classes = 2;  // 1 for regression
  int features = 12;
  int clauses = 10;
  int states = 256;
  int threshold = 15;
  double specificity = 3.9;
  bool boost = true;
  int heaviest = 1;
  int budget = 0;
  double drop = 0;
  int fuzzy = 0;
  kernels::tsetlin::Patches patches = {};  // if given, `features` are those of a whole image
  bool coalesced = false, sparse = false;
  bool multi_label = false;  // A target then has a bit for each class.
};

using Bits = std::vector<bool>;

// Literal k is feature k, and literal features + k its negation. States count from 0, and in a
// sparse machine an automaton that is absorbed has -1.
struct Clause {
  std::vector<int> states;
  int weight = 1;
  std::vector<int> shared_weights = {};  // for each class, if it is coalesced
};

class Tsetlin {
 public:
  explicit Tsetlin(const TsetlinOptions& chosen, std::uint64_t seed = 0);

  [[nodiscard]] bool includes(int state) const { return state >= options.states / 2; }
  [[nodiscard]] bool is_true(const Clause& clause, const Bits& row) const;
  // How many times a clause votes for one patch.
  [[nodiscard]] int strength(const Clause& clause, const Bits& row) const;
  // The features of each patch; without convolution, the row alone.
  [[nodiscard]] std::vector<Bits> patches_of(const Bits& row) const;
  [[nodiscard]] int predicted_votes(int class_number, const std::vector<Bits>& patches) const;

  // `rare(k)` comes true with probability 1/s.
  void type_one(Clause& clause, const Bits& row, const std::function<bool(int)>& rare) const;
  void type_two(Clause& clause, const Bits& row) const;
  void learn(const kernels::tsetlin::Epoch& epoch, int class_number, const Bits& row, int goal,
             std::uint32_t key);
  void train_epoch(std::uint64_t seed, std::uint32_t number, const std::vector<Bits>& rows,
                   const std::vector<int>& targets);

  [[nodiscard]] kernels::tsetlin::Shape shape() const;
  // A literal's place among the bits of a clause's words.
  [[nodiscard]] int place_of(int literal) const {
    return literal < options.features
               ? literal
               : 64 * ((options.features + 63) / 64) + literal - options.features;
  }
  [[nodiscard]] std::function<bool(int)> rare_bits(const kernels::tsetlin::Epoch& epoch,
                                                   std::uint32_t key, int clause) const;
  // A class in the bit planes that shape.hpp describes.
  [[nodiscard]] kernels::tsetlin::ClassState planes_of(int class_number) const;

  TsetlinOptions options;                    // with the features of a patch
  std::vector<std::vector<Clause>> classes;  // All share the first if they are coalesced.

 private:
  [[nodiscard]] int best_strength(const Clause& clause, const std::vector<Bits>& patches) const;
  [[nodiscard]] int size_of(const Clause& clause) const;
  [[nodiscard]] int weight_of(int class_number, int clause) const;
  [[nodiscard]] std::function<bool(int)> by_held_automata(
      const Clause& clause, const std::function<bool(int)>& rare) const;
  void move(int& state, int step, const Bits& row, int literal) const;
  [[nodiscard]] int sign_of(int clause) const {
    return options.classes > 1 && clause % 2 == 1 ? -1 : 1;
  }
  [[nodiscard]] bool literal(const Bits& row, int k) const {
    return k < options.features ? row[k] : !row[k - options.features];
  }
};

}  // namespace tessera::reference
