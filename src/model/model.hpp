// What every trained model offers, so that predicting, evaluating and explaining are written once.
#pragma once

#include <optional>

#include "core/figure.hpp"
#include "core/report.hpp"
#include "datasets/target.hpp"

namespace tessera {

struct Answers {
  std::vector<double> values;  // for each row, its class's number, or the value predicted
  std::vector<double> scores;  // if asked for: each class's, row by row
};

struct Question {
  std::optional<int> class_number;         // about only this class
  std::size_t most = 0;                    // lines for each class; 0 for all
  const datasets::Batch* batch = nullptr;  // about this row's answer, and not the whole model
  std::size_t row = 0;
};

class Model {
 public:
  virtual ~Model() = default;

  [[nodiscard]] virtual const datasets::Schema& schema() const = 0;
  [[nodiscard]] virtual const datasets::Target& target() const = 0;
  // What its scores are, such as "votes".
  [[nodiscard]] virtual std::string score_name() const = 0;

  // Roughly, on one core, to judge whether a GPU is worth its start.
  [[nodiscard]] virtual double cpu_seconds_per_row() const = 0;
  virtual Answers predict(const datasets::Batch& batch, bool with_scores) = 0;
  // Collective. Notices about the rows of `table` that the ranks have had answered.
  virtual std::vector<std::string> notices(Cluster& cluster, const datasets::Table& table) = 0;

  [[nodiscard]] virtual Report explain(const Question& question) const = 0;
  // A model has at least one of these.
  [[nodiscard]] virtual std::optional<Chart> learning_curve() const = 0;
  [[nodiscard]] virtual std::optional<Diagram> diagram(int /*depth*/) const { return std::nullopt; }
};

}  // namespace tessera
