#include "learn/history.hpp"

#include <algorithm>
#include "core/require.hpp"

namespace tessera {
namespace {

template <class ValueOf>
void add_curve(const History& history, std::string name, const ValueOf& value_of,
               Chart::Panel& panel) {
  Chart::Series curve{std::move(name), {}};
  for (std::size_t i = 0; i < history.size(); ++i) {
    if (const std::optional<double> value = std::invoke(value_of, history.epochs[i]))
      curve.points.push_back({static_cast<double>(i + 1), *value});
  }
  if (!curve.points.empty()) panel.series.push_back(std::move(curve));
}

}  // namespace

void History::fields(Archive& a) {
  std::size_t number = 0;
  a.elements(epochs, [&](Archive& own, Epoch& epoch) {
    own.derived("epoch", ++number).optional("specificity", epoch.specificity);
    own.optional("loss", epoch.loss).optional("validation_loss", epoch.validation_loss);
    if (own.has("rmse")) metric = Metric::rmse;
    if (const auto headline = epoch.scores[headline_set(epoch.scores)])
      own.derived(name_of(metric), headline);
    set_fields(own, name_of(metric), epoch.scores);
  });
}

std::string axis_label(Metric metric) {
  return metric == Metric::accuracy ? "accuracy, %" : "root mean square error";
}

double axis_value(Metric metric, double score) {
  return metric == Metric::accuracy ? 100 * score : score;
}

Chart::Panel History::score_panel() const {
  Chart::Panel panel{axis_label(metric), {}};
  for (std::size_t set = 0; set < set_names.size(); ++set) {
    const auto score_in = [&](const Epoch& epoch) {
      const std::optional<double> score = epoch.scores.at(set);
      return score ? axis_value(metric, *score) : score;
    };
    add_curve(*this, set_names.at(set), score_in, panel);
  }
  return panel;
}

Chart::Panel History::loss_panel(std::string label) const {
  Chart::Panel panel{std::move(label), {}};
  add_curve(*this, "training", &Epoch::loss, panel);
  add_curve(*this, "validation", &Epoch::validation_loss, panel);
  return panel;
}

void EarlyStopping::declare(Declarer& d, const char* patience_help) {
  d.group("Early stopping");
  d("patience", patience, "N", patience_help);
  d("validation", validation, "SHARE",
    "Fraction of the training rows that is set aside to compute the validation loss. The default "
    "is 0.15 with early stopping, and otherwise 0.")
      .fraction();
}

void EarlyStopping::check() const {
  require(!patience || fraction() > 0, "--patience needs a --validation share above 0");
}

std::size_t EarlyStopping::kept_epochs(const History& history) const {
  if (!patience || history.epochs.empty()) return history.size();
  return std::ranges::min_element(history.epochs, {}, &Epoch::validation_loss) -
         history.epochs.begin() + 1;
}

}  // namespace tessera
