// What a learner measured after each epoch or boosting round, and early stopping on that.
#pragma once

#include "core/figure.hpp"
#include "core/parameters.hpp"
#include "learn/scores.hpp"

namespace tessera {

// A learner fills in what it measures.
struct Epoch {
  SetValues scores{};
  std::optional<double> loss = {}, validation_loss = {};  // The mean over the rows.
  std::optional<double> specificity = {};                 // Only a Tsetlin machine has it.
};

struct History {
  void fields(Archive& a);
  [[nodiscard]] std::size_t size() const { return epochs.size(); }
  // These have a curve for each set that was measured.
  [[nodiscard]] Chart::Panel score_panel() const;
  [[nodiscard]] Chart::Panel loss_panel(std::string label) const;

  Metric metric = Metric::accuracy;
  std::vector<Epoch> epochs = {};
};

// A chart's label for a metric, and a score in that label's unit.
std::string axis_label(Metric metric);
double axis_value(Metric metric, double score);

// Ends training once the validation loss has not improved for `patience` epochs, and keeps the
// best.
struct EarlyStopping {
  static constexpr double usual_validation = 0.15;

  void declare(Declarer& d, const char* patience_help);
  // Throws InputError if there is patience and nothing to validate on.
  void check() const;
  // The fraction of the training rows to validate on.
  [[nodiscard]] double fraction() const {
    return validation.value_or(patience ? usual_validation : 0);
  }
  // The number of epochs to keep: those up to the first best one, or without patience all.
  [[nodiscard]] std::size_t kept_epochs(const History& history) const;
  [[nodiscard]] bool stops(const History& history) const {
    return patience && history.size() - kept_epochs(history) >= *patience;
  }

  std::optional<std::size_t> patience;
  std::optional<double> validation;
};

}  // namespace tessera
