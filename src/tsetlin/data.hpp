// A job's rows as bits, and the machine that is to learn them. Every rank holds all rows.
#pragma once

#include <nlohmann/json.hpp>

#include "tsetlin/machine.hpp"

namespace tessera::tsetlin {

struct Rows {
  std::vector<kernel::Word> bits;
  std::vector<double> truths;  // as datasets::Truth gives them

  [[nodiscard]] std::size_t size() const { return truths.size(); }
};

struct Data {       // NOLINT(bugprone-exception-escape): Json's destructor allocates
  Machine machine;  // untrained, or that of --from
  std::array<Rows, set_count> sets;
  std::map<std::string, std::uint64_t> unseen_labels;
  std::vector<std::string> notices;
  Json left_out = Json::object();  // as `add_left_out` gives it

  // For a result: the share of the commonest class in each set, and in the main one.
  [[nodiscard]] Json baselines() const;
  [[nodiscard]] std::string digest() const;
  // Whether another seed would give other sets.
  [[nodiscard]] bool follows_seed() const { return sets[holdout].size() + sets[tuning].size() > 0; }
};

// As Job::resolved gives them. A machine that `goes_on` has its settings from its model.
Json resolved_options(const Machine& machine, bool goes_on);

// Collective. Throws InputError, also if the bits would take more than `memory`.
Data load_data(const datasets::Readers& readers, const Options& options,
               std::optional<std::uint64_t> seed, std::size_t memory);

}  // namespace tessera::tsetlin
