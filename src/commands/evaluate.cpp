// `tessera evaluate`: a model's metrics on a table.
#include <fmt/core.h>

#include "commands/inference.hpp"
#include "learn/metrics.hpp"
#include "learn/validation.hpp"

namespace tessera {
namespace {

struct EvaluateParameters : ModelAndData {
  void declare(Declarer& d) {
    declare_files(d, "DATA", "The table to score on, with labels.");
    d.group("Metrics");
    d("positive", positive, "CLASS",
      "The class, of two, that average precision and F1 are about. The default is that of the "
      "model's decision threshold, or else the second.");
    reading.declare(d);
    resources.declare(d);
  }

  std::string positive;
};

Report evaluate(const Frontend& frontend, const EvaluateParameters& given) {
  Inference inference(frontend, given, true);
  const ReportFooter footer(frontend, inference.context, "predict");
  if (inference.model->is_clustering())
    throw InputError(given.model +
                     " has categories of its own, which no label can be right or wrong about; use "
                     "tessera predict, or train artmap");
  inference.table.require_labels();
  datasets::Truth truth_of(inference.model->target(), inference.table);
  Metrics metrics(*inference.model, positive_class(inference.model->target(), given.positive));
  const datasets::Target& target = inference.model->target();
  std::optional<datasets::LabelSets> labels_of;
  if (target.is_multi_label()) labels_of.emplace(target, inference.table);
  inference.run(metrics.takes_scores(), [&](const PredictedBatch& batch) {
    for (std::size_t row = 0; row < batch.labels.size(); ++row) {
      if (const std::size_t width = target.classes.size(); labels_of) {
        metrics.add((*labels_of)(batch.labels[row]),
                    std::span(batch.predictions.scores).subspan(row * width, width));
      } else {
        metrics.add(truth_of(batch.labels[row], batch.places[row]), batch.predictions, row);
      }
    }
  });
  if (!frontend.cluster.is_root()) return {};
  if (metrics.rows() == 0) throw InputError(fmt::format("no row of {} has a label", given.data));
  inference.context.notices(truth_of.notices());
  Evaluation result = metrics.evaluation();
  result.unseen_labels = labels_of ? labels_of->unseen_labels() : truth_of.unseen_labels();
  result.left_out = inference.table.left_out();
  Report report = report_of(result);
  footer.add_to(report, inference.digest);
  return report;
}

}  // namespace

Command evaluate_command() {
  return plain_command(
      {"evaluate",
       "Score a model: accuracy, ROC AUC, log loss and the confusion matrix, or regression errors.",
       "tessera evaluate tm.h5 test.csv"},
      Runs::on_all_ranks, evaluate);
}

}  // namespace tessera
