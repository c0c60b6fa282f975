#include "tsetlin/history.hpp"

#include <algorithm>
#include <nlohmann/json.hpp>

namespace tessera::tsetlin {

Json to_json(const EpochScores& epoch, const std::string& metric) {
  Json json{{metric, epoch.scores.at(epoch.main_set()).value_or(0)}};
  for (std::size_t set = 0; set < set_count; ++set) {
    if (const auto score = epoch.scores.at(set)) json[set_names.at(set) + ("_" + metric)] = *score;
  }
  return json;
}

Json to_json(const History& history, const std::string& metric) {
  Json list = Json::array();
  for (const EpochScores& epoch : history) {
    list.push_back({{"epoch", list.size() + 1}, {"specificity", epoch.specificity}});
    list.back().update(to_json(epoch, metric));
  }
  return list;
}

History history_from(const Json& json, const std::string& metric) {
  History history;
  for (const Json& epoch : json) {
    history.push_back({epoch.at("specificity"), {}});
    for (std::size_t set = 0; set < set_count; ++set) {
      const std::string key = set_names.at(set) + ("_" + metric);
      if (epoch.contains(key)) history.back().scores.at(set) = epoch[key].get<double>();
    }
  }
  return history;
}

// As 1/s is a probability, no step goes below 1.
double Search::next(double step) const {
  return tried == 0   ? centre
         : tried == 1 ? std::max(centre - step, std::min(centre, 1.0))
                      : centre + step;
}

void Search::learn(const History& history, double step, bool higher_is_better) {
  if (step == 0 || ++tried < 3) return;
  tried = 0;
  const EpochScores* trials = &history[history.size() - 3];
  const auto merit = [&](int trial) {
    return (higher_is_better ? 1 : -1) * trials[trial].scores[tuning].value_or(0);
  };
  // A tie stays where it is, but not at 1 or below, where clauses forget all that they can.
  int best = centre <= 1 ? 2 : 0;
  for (int trial = 0; trial < 3; ++trial) best = merit(trial) > merit(best) ? trial : best;
  centre = trials[best].specificity;
}

Chart chart_of(const History& history, const std::string& metric) {
  const bool is_share = metric == "accuracy";
  Chart chart{
      "",
      "epoch",
      {{is_share ? "accuracy, %" : "root mean square error", {}}, {"specificity s", {{"", {}}}}}};
  for (std::size_t set = 0; set < set_count; ++set) {
    Chart::Series series{set_names.at(set), {}};
    for (std::size_t epoch = 0; epoch < history.size(); ++epoch) {
      if (const auto score = history[epoch].scores.at(set))
        series.points.push_back({static_cast<double>(epoch + 1), *score * (is_share ? 100 : 1)});
    }
    if (!series.points.empty()) chart.panels[0].series.push_back(std::move(series));
  }
  for (std::size_t epoch = 0; epoch < history.size(); ++epoch)
    chart.panels[1].series[0].points.push_back(
        {static_cast<double>(epoch + 1), history[epoch].specificity});
  return chart;
}

}  // namespace tessera::tsetlin
