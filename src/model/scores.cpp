#include "model/scores.hpp"

#include <fmt/core.h>

#include "model/answer.hpp"
#include "model/metrics.hpp"

namespace tessera {

void Scores::measure(const datasets::Table& table, const datasets::Partition& partition,
                     const std::vector<std::pair<datasets::Part, std::string>>& parts) {
  datasets::Truth truth_of(model_.target(), table);
  std::vector metrics(parts.size(), Metrics(model_.target()));
  std::uint64_t row = 0;
  answer_table(cluster_, model_, table, false, [&](const Answered& batch) {
    for (std::size_t i = 0; i < batch.labels.size(); ++i) {
      const datasets::Part part = partition(row++);
      for (std::size_t k = 0; k < parts.size(); ++k) {
        if (parts[k].first == part)
          metrics[k].add(truth_of(batch.labels[i], batch.places[i]), batch.answers.values[i]);
      }
    }
  });
  // Cells unlike training's are worth a notice only in other rows than training's own.
  const std::vector<std::string> oddities = model_.notices(cluster_, table);
  if (parts[0].second == "test") notices.insert(notices.end(), oddities.begin(), oddities.end());
  if (!cluster_.is_root()) return;
  for (std::size_t k = 0; k < parts.size(); ++k) {
    if (metrics[k].rows() == 0)
      throw InputError(fmt::format("no row with a label is left for --{}", parts[k].second));
    set(parts[k].second, metrics[k].score(), metrics[k].rows(),
        model_.target().is_regression() ? 0 : metrics[k].baseline());
  }
  for (const std::string& notice : truth_of.notices()) notices.push_back(notice);
  Json& unseen = values["unseen_labels"];
  for (const auto& label : truth_of.unseen_labels())
    unseen[label.first] = unseen.value(label.first, std::uint64_t{0}) + label.second;
}

void Scores::measure(const datasets::Table& tests) {
  measure(tests, datasets::Partition::all_for_training(tests.rows()),
          {{datasets::Part::training, "test"}});
}

void Scores::set(const std::string& name, double score, std::uint64_t rows, double baseline) {
  const std::string metric = Metrics::name(model_.target());
  values[metric] = score;
  values[fmt::format("{}_{}", name, metric)] = score;
  values["rows"][name] = rows;
  if (!model_.target().is_regression()) values["baseline"] = values[name + "_baseline"] = baseline;
}

}  // namespace tessera
