// What every trained model offers, so that predicting, evaluating and explaining are written once.
#pragma once

#include <optional>

#include "core/figure.hpp"
#include "core/report.hpp"
#include "datasets/target.hpp"
#include "ir/clause_set.hpp"
#include "ir/graph.hpp"
#include "ir/tree_ensemble.hpp"

namespace tessera {

class Enclosure;

struct BatchPredictions {
  // For each row: its class's number, or the value predicted. A multi-label row has each class
  // whose score is above 0, and here their count; it always gets its scores.
  std::vector<double> values;
  std::vector<double> scores;  // if asked for: each class's, row by row
};

struct Question {
  std::optional<int> class_number;         // about only this class
  std::size_t most = 0;                    // lines for each class; 0 for all
  const datasets::Batch* batch = nullptr;  // about this row's prediction, not the whole model
  std::size_t row = 0;
};

enum class ScoreKind : std::uint8_t { probability, votes, output, support, match };

class Model {
 public:
  virtual ~Model() = default;

  [[nodiscard]] virtual const datasets::Schema& schema() const = 0;
  [[nodiscard]] virtual const datasets::Target& target() const = 0;
  [[nodiscard]] virtual ScoreKind score_kind() const = 0;
  [[nodiscard]] std::string score_name() const {
    return std::array{"probability", "votes", "output", "support", "match"}.at(
        static_cast<std::size_t>(score_kind()));
  }
  // If not, a row has one score.
  [[nodiscard]] virtual bool scores_each_class() const { return !target().is_regression(); }
  // Whether its classes are groups that it found itself, which no label names.
  [[nodiscard]] virtual bool is_clustering() const { return false; }

  // What a cell is that a sparse row leaves out.
  [[nodiscard]] virtual double absent_cell() const { return 0; }

  // A rough time on one core, which decides whether a GPU is worth its start.
  [[nodiscard]] virtual double cpu_seconds_per_row() const { return 0; }
  // Whether the batches that it is given may be borrowed.
  [[nodiscard]] virtual datasets::Table::Values takes() const {
    return datasets::Table::Values::copied;
  }
  // It applies the target's decision threshold, if that has one.
  BatchPredictions predict(const datasets::Batch& batch, bool with_scores);
  // The objective of one prediction, if the model is a regressor with another than squared error.
  using LossOf = std::function<double(double truth, double prediction)>;
  [[nodiscard]] virtual LossOf own_loss() const { return nullptr; }
  // Collective. Notices about the rows of `table` that the ranks have predicted.
  virtual std::vector<std::string> notices(Cluster& /*cluster*/, const datasets::Table& /*table*/) {
    return {};
  }

  // Collective. A model whose file does not name its classes takes them from a table's labels.
  // Returns notices.
  virtual std::vector<std::string> name_classes(const datasets::Readers& /*readers*/,
                                                const datasets::Table& /*table*/) {
    return {};
  }

  // What the user should know of how its file was read.
  [[nodiscard]] virtual std::vector<std::string> remarks() const { return {}; }

  // Its inputs are the variables, among which the model's columns have these places. Its outputs
  // are the classes' scores or the value predicted. It lasts no longer than the model.
  [[nodiscard]] virtual std::shared_ptr<const Enclosure> enclosure(
      const Domain& /*variables*/, const std::vector<int>& /*places*/) const {
    throw InputError("this kind of model has no sound bounds, so nothing can be proved of it");
  }
  // Each column's least and greatest value in training, if the model knows them.
  [[nodiscard]] virtual std::vector<std::array<double, 2>> ranges() const { return {}; }
  // The shape in which its file takes a row, if that states one.
  [[nodiscard]] virtual std::vector<std::int64_t> input_shape() const { return {}; }
  [[nodiscard]] virtual std::optional<PortableNetwork> portable() const { return std::nullopt; }
  [[nodiscard]] virtual const TreeEnsemble* trees() const { return nullptr; }
  [[nodiscard]] virtual std::optional<ClauseSet> clauses() const { return std::nullopt; }

  [[nodiscard]] virtual Report explain(const Question& /*question*/) const {
    throw InputError("this kind of model has no rules to show");
  }
  [[nodiscard]] virtual std::optional<Chart> learning_curve() const { return std::nullopt; }
  [[nodiscard]] virtual std::optional<Diagram> diagram(int /*depth*/) const { return std::nullopt; }
  [[nodiscard]] virtual std::optional<Gallery> gallery() const { return std::nullopt; }

 protected:
  // Each row gets the class with the highest score.
  virtual BatchPredictions infer(const datasets::Batch& batch, bool with_scores) = 0;
};

// The score by which rows are ranked for one class: its share of the probabilities, or else its own
// score, less the other's if there are two.
double ranking_score(ScoreKind kind, std::span<const double> scores, int number);
// Turns rows of votes into probabilities: the softmax of the votes over the target's temperature,
// or with several labels the logistic function of each. Throws InputError if it has no temperature.
void calibrate(const datasets::Target& target, std::span<double> votes);
// The names of the classes that a multi-label row gets for these scores.
std::vector<std::string> labels_for(const datasets::Target& target, std::span<const double> scores);
// Gives each row the class that the threshold chooses from its two scores.
void apply_decision(const datasets::Decision& decision, ScoreKind kind,
                    BatchPredictions& predictions);
// Throws InputError if the model does not predict the class with the highest score, as `question`
// takes it to.
void refuse_threshold(const Model& model, const std::string& question);

// Throws InputError if the table's rows have the axes of the model's input in another order.
void require_same_axes(const Model& model, const datasets::Table& table);

// The categories in a table that `known` lacks, each with its column.
std::vector<std::string> new_categories(const datasets::Schema& known,
                                        const datasets::Table& table);

}  // namespace tessera
