// A job's rows as bits, and the machine that is to learn them. Every rank holds all rows.
#pragma once

#include "learn/tsetlin/machine.hpp"
#include "mpi/context.hpp"

namespace tessera::tsetlin {

struct Rows {
  std::vector<kernel::Word> bits;
  std::vector<double> truths;   // as datasets::Truth gives them
  std::vector<double> weights;  // Only training rows have them, if they differ.

  [[nodiscard]] std::size_t size() const { return truths.size(); }
};

struct Data {
  [[nodiscard]] const Rows& rows(Set set) const { return sets.at(static_cast<std::size_t>(set)); }
  [[nodiscard]] std::string digest() const;
  // The scores after so many epochs, if there are any, beside the sets' sizes and baselines.
  [[nodiscard]] Scores scores(std::size_t epochs) const;
  // Sets the parameters that were chosen, unless they come from the model of --from.
  void resolve(Parameters& given) const;

  Machine machine;  // It is untrained, or that of --from.
  std::array<Rows, set_count> sets;
  UnseenLabels unseen_labels;
  Omissions omissions;
};

// Collective. `seed` replaces that of the parameters. Throws InputError, also if the bits would not
// fit in memory.
Data load_data(Context& context, Parameters given, std::optional<std::uint64_t> seed);

}  // namespace tessera::tsetlin
