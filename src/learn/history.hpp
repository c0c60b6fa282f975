// What a learner measured after each epoch or boosting round.
#pragma once

#include "core/figure.hpp"
#include "learn/scores.hpp"

namespace tessera {

// A learner fills in what it measures.
struct Epoch {
  SetValues scores{};
  std::optional<double> loss = {}, validation_loss = {};  // The mean over the rows.
  std::optional<double> holdout_loss = {}, test_loss = {};
  // The validation rows' value of --metric, if that is not what `scores` hold.
  std::optional<std::pair<Metric, double>> monitored = {};
  std::optional<double> specificity = {};  // Only a Tsetlin machine has it.
};

struct History {
  void fields(Archive& a);
  [[nodiscard]] std::size_t size() const { return epochs.size(); }
  // These have a curve for each set that was measured.
  [[nodiscard]] Chart::Panel score_panel() const;
  [[nodiscard]] Chart::Panel loss_panel(std::string label) const;
  // Returns these with a panel for --metric, and without those that have no curve.
  [[nodiscard]] std::vector<Chart::Panel> with_monitored(std::vector<Chart::Panel> panels) const;

  [[nodiscard]] std::optional<double> on_validation(const Epoch& epoch, Metric wanted) const;
  void note_validation(Epoch& epoch, Metric watched, const Measures& measures) const;

  Metric metric = Metric::accuracy;
  std::vector<Epoch> epochs = {};
};

// A chart's label for a metric, and a score in that label's unit.
std::string axis_label(Metric metric);
double axis_value(Metric metric, double score);

}  // namespace tessera
