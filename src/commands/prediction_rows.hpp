// What `predict` gives for each row, as lines of CSV and as JSON.
#pragma once

#include "commands/output_sink.hpp"
#include "datasets/table.hpp"
#include "ir/model.hpp"

namespace tessera {

// Each member has the same number of values for each row, which may be none.
struct PredictionRows {
  void append(PredictionRows more);

  BatchPredictions predictions;
  std::vector<double> scores = {};       // those that are shown
  std::vector<double> shap_values = {};  // as Shapley::explain gives them
  std::vector<datasets::KeptCell> kept = {};
};

// Collective. Gives the root one rank's kept cells.
void hand_over_cells(Cluster& cluster, std::vector<datasets::KeptCell>& cells, int from);

// The columns of the output: those that are kept, the prediction, the scores and the SHAP values.
class PredictionColumns {
 public:
  // `score_name` is empty without scores, and `shap_outputs` is 0 without SHAP values. Throws
  // InputError if a kept column's name is taken.
  PredictionColumns(const Model& model, const datasets::Table& table, const std::string& score_name,
                    std::size_t shap_outputs);

  [[nodiscard]] std::string csv_header() const;
  [[nodiscard]] std::string csv_lines(const PredictionRows& rows, int threads) const;
  // `rows` is empty if they went to a CSV.
  [[nodiscard]] Document json(std::uint64_t count, const PredictionRows& rows) const;

 private:
  void add_line(const PredictionRows& rows, std::size_t row, std::string& text) const;

  const Model& model_;
  std::string score_name_;
  std::size_t shap_outputs_;
  std::vector<std::string> kept_names_, names_, class_cells_;
};

}  // namespace tessera
