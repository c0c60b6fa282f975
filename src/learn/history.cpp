#include "learn/history.hpp"

#include <algorithm>
#include "core/text.hpp"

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
    own.optional("holdout_loss", epoch.holdout_loss).optional("test_loss", epoch.test_loss);
    for (auto i = static_cast<std::size_t>(Metric::balanced_accuracy);
         i < static_cast<std::size_t>(Metric::loss); ++i) {
      const std::string key = std::string("validation_") + metric_names.at(i);
      if (own.has(key)) epoch.monitored = {static_cast<Metric>(i), 0};
      if (epoch.monitored && epoch.monitored->first == static_cast<Metric>(i))
        own(key, epoch.monitored->second);
    }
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
  add_curve(*this, "holdout", &Epoch::holdout_loss, panel);
  add_curve(*this, "test", &Epoch::test_loss, panel);
  return panel;
}

std::vector<Chart::Panel> History::with_monitored(std::vector<Chart::Panel> panels) const {
  if (const auto last = epochs.empty() ? std::nullopt : epochs.back().monitored) {
    Chart::Panel& panel =
        panels.emplace_back(Chart::Panel{replaced(name_of(last->first), "_", " "), {}});
    const auto value_in = [&](const Epoch& epoch) { return on_validation(epoch, last->first); };
    add_curve(*this, "validation", value_in, panel);
  }
  std::erase_if(panels, [](const Chart::Panel& panel) { return panel.series.empty(); });
  return panels;
}

std::optional<double> History::on_validation(const Epoch& epoch, Metric wanted) const {
  if (wanted == metric) return epoch.scores[Set::validation];
  return epoch.monitored && epoch.monitored->first == wanted
             ? std::optional(epoch.monitored->second)
             : std::nullopt;
}

void History::note_validation(Epoch& epoch, Metric watched, const Measures& measures) const {
  if (!epoch.scores[Set::validation]) epoch.scores[Set::validation] = measures[metric];
  if (const auto value = measures[watched]; value && watched != metric)
    epoch.monitored = {watched, *value};
}

}  // namespace tessera
