// The parameters of `train tsetlin`, and the settings that they come to once the data is known.
#pragma once

#include "jobs/trial_pool.hpp"
#include "kernels/tsetlin/trainer.hpp"
#include "learn/history.hpp"
#include "learn/parameters.hpp"
#include "learn/tsetlin/image.hpp"
#include "learn/tsetlin/vocabulary.hpp"

namespace tessera::tsetlin {

namespace kernel = kernels::tsetlin;

inline constexpr int max_threshold = 1 << 30;
// A machine has rows of the first five sets.
inline constexpr std::size_t set_count = 5;

enum class Flips : std::uint8_t { none, horizontal, vertical, both };

// What is not given comes from the model of --from, or else from the data.
struct Parameters : TrainParameters {
  Parameters() {
    seed.reset();
    validation.has_probabilities = false;
  }

  void declare(Declarer& d);
  void check() const;
  void enlarge(int factor);
  [[nodiscard]] bool is_list() const { return seeds.has_value(); }

  int epochs = 50;
  std::optional<int> clauses, threshold, states, fuzzy, max_literals;
  std::optional<double> specificity, drop_clause, tuning_step, tuning_share;
  std::optional<bool> boosts, sparse;
  bool weighted = false, unweighted = false, coalesced = false;
  std::optional<Flips> flips;
  std::optional<int> shift;
  std::optional<double> augmented_share;
  std::optional<SeedRange> seeds;
  ImageParameters image;
  BinarizerParameters bits;
  TextParameters text;
};

// The settings that a model keeps, and hands on with --from.
struct Settings {
  void fields(Archive& a);
  // Takes the parameters that were given. Throws InputError.
  void apply(const Parameters& given);
  // Gives defaults to what is still open. There is one class in regression.
  void complete(int classes, int features, const Parameters& given);
  // Throws InputError unless the kernels can hold so many votes, states and clauses.
  void require_room() const;
  // Sets the parameters to these settings, for a checkpoint to keep.
  void resolve(Parameters& given) const;
  [[nodiscard]] kernel::Rule rule(int classes, bool is_multi_label = false) const;
  [[nodiscard]] bool augments() const { return flips != Flips::none || shift > 0; }

  int clauses = 0;  // It is 0 until the data is known, like the next two.
  int threshold = 0;
  double specificity = 0;
  int states = 256;
  bool boost = true;
  bool weighted = false;
  int max_literals = 0;
  double drop_clause = 0;
  double tuning_step = 0;
  double tuning_share = 0.2;
  double holdout = 0;
  std::uint64_t seed = 1;
  int fuzzy = 0;
  bool coalesced = false, sparse = false;
  Flips flips = Flips::none;
  int shift = 0;
  double augmented_share = 0.5;
};

// Stochastic search on the line, as in chapter 6 of the thesis that docs/tsetlin.md cites. Three
// epochs try s, s - step and s + step, and s moves to the one after which the score was best.
struct Search {
  void fields(Archive& a) { a("centre", centre)("tried", tried); }
  [[nodiscard]] double next(double step) const;
  void learn(const History& history, double step);

  double centre = 0;
  int tried = 0;
};

}  // namespace tessera::tsetlin
