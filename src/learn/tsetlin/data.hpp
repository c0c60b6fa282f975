// A job's rows as bits, and the machine that is to learn them. Every rank holds all rows.
#pragma once

#include "datasets/label_sets.hpp"
#include "learn/tsetlin/machine.hpp"
#include "mpi/context.hpp"

namespace tessera::tsetlin {

struct Rows {
  std::vector<kernel::Word> bits;
  SparseRows lists;  // A sparse machine has these in place of `bits`.
  // They are as datasets::Truth gives them, or places among the label sets.
  std::vector<double> truths;
  std::vector<double> weights;  // Only training rows have them, if they differ.

  [[nodiscard]] std::size_t size() const { return truths.size(); }
  void append(const Rows& from, std::size_t row, const kernel::Shape& shape, double truth);
};

struct RowCounts {
  double training, all;
};

struct Data {
  [[nodiscard]] const Rows& rows(Set set) const { return sets.at(static_cast<std::size_t>(set)); }
  Rows& rows(Set set) { return sets.at(static_cast<std::size_t>(set)); }
  [[nodiscard]] RowCounts counts() const;
  [[nodiscard]] const datasets::LabelSet& labels_of(double truth) const {
    return label_sets[static_cast<std::size_t>(truth)];
  }
  [[nodiscard]] bool has_class(double truth, int number) const {
    return label_sets.empty() ? truth == number
                              : std::ranges::binary_search(labels_of(truth), number);
  }
  [[nodiscard]] std::string digest() const;
  // The scores after so many epochs, if there are any, beside the sets' sizes and baselines.
  [[nodiscard]] Scores scores(std::size_t epochs) const;
  // Sets the parameters that were chosen, unless they come from the model of --from.
  void resolve(Parameters& given) const;

  Machine machine;  // It is untrained, or that of --from.
  std::array<Rows, set_count> sets = {};
  std::vector<datasets::LabelSet> label_sets = {};  // Only multi-label rows have them.
  UnseenLabels unseen_labels = {};
  Omissions omissions = {};
};

// It is called once the machine is known and before the rows are encoded, so that it can offer the
// context a GPU. The counts are estimates.
using ChooseDevice = std::function<void(const Machine&, RowCounts)>;

// Collective. `seed` replaces that of the parameters. Throws InputError, also if the bits would not
// fit in memory.
Data load_data(Context& context, Parameters given, std::optional<std::uint64_t> seed,
               const ChooseDevice& choose_device = nullptr);

}  // namespace tessera::tsetlin
