// The options of `train tsetlin`, and what they come to once the data is known.
#pragma once

#include <optional>

#include "core/options.hpp"
#include "kernels/tsetlin/rule.hpp"

namespace tessera::tsetlin {

inline constexpr int most_threshold = 1 << 30;

namespace kernel = kernels::tsetlin;

std::vector<Option> train_options();

// Those that a model keeps, and hands on with --from.
struct Settings {
  int clauses = 0;  // 0 until the data is known, like the next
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

  // Takes the options that were given. Throws InputError.
  void apply(const Options& options);
  // Gives defaults to what is still open. There is one class in regression.
  void complete(int classes, int features, const Options& options);

  [[nodiscard]] kernel::Rule rule(int classes) const;
};

Json to_json(const Settings& settings);
Settings settings_from(const Json& json);

// The seeds of --seeds, or none.
std::vector<std::uint64_t> seeds_of(const Options& options);

}  // namespace tessera::tsetlin
