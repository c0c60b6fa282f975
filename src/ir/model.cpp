#include "ir/model.hpp"

#include <fmt/format.h>

#include "core/text.hpp"

namespace tessera {

BatchPredictions Model::predict(const datasets::Batch& batch, bool with_scores) {
  const std::optional<datasets::Decision>& decision = target().decision;
  with_scores = with_scores || target().is_multi_label();
  BatchPredictions predictions = infer(batch, with_scores || decision);
  if (decision) apply_decision(*decision, score_kind(), predictions);
  if (!with_scores) predictions.scores.clear();
  return predictions;
}

// Probabilities whose sum is 1 but for rounding stay as they are, and so keep their ties.
double ranking_score(ScoreKind kind, std::span<const double> scores, int number) {
  if (kind != ScoreKind::probability)
    return scores.size() == 2 ? scores[number] - scores[1 - number] : scores[number];
  const double total = std::accumulate(scores.begin(), scores.end(), 0.0);
  return std::abs(total - 1) < 1e-6 || total == 0 ? scores[number] : scores[number] / total;
}

void calibrate(const datasets::Target& target, std::span<double> votes) {
  if (!target.temperature)
    throw InputError(
        target.is_regression()
            ? "the machine predicts a number, so it has no probabilities; --votes gives its votes"
            : "the machine has no probabilities, as Tessera 0.1.0 began its training; train it for "
              "one more epoch with --from, or ask for its --votes");
  for (double& own : votes) own /= *target.temperature;
  if (target.is_multi_label()) {
    for (double& own : votes) own = 1 / (1 + std::exp(-own));
    return;
  }
  for (; !votes.empty(); votes = votes.subspan(target.classes.size())) {
    const std::span row = votes.first(target.classes.size());
    const double most = std::ranges::max(row);
    double total = 0;
    for (double& own : row) total += own = std::exp(own - most);
    for (double& own : row) own /= total;
  }
}

std::vector<std::string> labels_for(const datasets::Target& target,
                                    std::span<const double> scores) {
  std::vector<std::string> names;
  for (std::size_t i = 0; i < scores.size(); ++i) {
    if (scores[i] > 0) names.push_back(target.classes[i]);
  }
  return names;
}

void apply_decision(const datasets::Decision& decision, ScoreKind kind,
                    BatchPredictions& predictions) {
  for (std::size_t row = 0; row < predictions.values.size(); ++row) {
    const double score =
        ranking_score(kind, std::span(predictions.scores).subspan(2 * row, 2), decision.positive);
    predictions.values[row] =
        score >= decision.threshold ? decision.positive : 1 - decision.positive;
  }
}

void refuse_threshold(const Model& model, const std::string& question) {
  if (model.target().is_multi_label())
    throw InputError(question +
                     " is about the class with the highest score, but this model gives each label "
                     "whose votes are above 0; ask about its scores, as with --where");
  if (!model.target().decision) return;
  throw InputError(question +
                   " is about the class with the highest score, but this model predicts by a "
                   "decision threshold; ask about its scores, as with --where, or train it without "
                   "--decision-threshold");
}

void require_same_axes(const Model& model, const datasets::Table& table) {
  std::vector<std::int64_t> wanted = model.input_shape(), given = table.layout().row_shape;
  for (auto* shape : {&wanted, &given})
    std::erase_if(*shape, [](std::int64_t side) { return side <= 1; });
  if (wanted != given && std::ranges::is_permutation(wanted, given))
    throw InputError(
        fmt::format("{} has rows of the shape {}, and the network takes {}; transpose them, or "
                    "flatten them if they are in its order",
                    table.path(), fmt::join(given, "x"), fmt::join(wanted, "x")));
}

std::vector<std::string> new_categories(const datasets::Schema& known,
                                        const datasets::Table& table) {
  std::vector<std::string> found;
  for (std::size_t i = 0; i < known.features.size(); ++i) {
    const datasets::Column& column = table.schema().features[i];
    for (std::size_t k = known.features[i].categories.size(); k < column.categories.size(); ++k)
      found.push_back(
          fmt::format("{} in {}", quoted_text(column.categories[k]), quoted_text(column.name)));
  }
  return found;
}

}  // namespace tessera
