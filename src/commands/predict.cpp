// `tessera predict`: a model's predictions for a table.
#include <fmt/core.h>

#include "commands/inference.hpp"
#include "core/text.hpp"
#include "datasets/write.hpp"

namespace tessera {
namespace {

struct PredictParameters : ModelAndData {
  void declare(Declarer& d) {
    declare_files(d, "DATA", "The table to predict for, with or without labels.");
    d("output", output, "FILE", "Write the CSV to this file, and not to standard output.").output();
    d.flag("probabilities", probabilities,
           "Also give each class's score: its probability, its votes in a Tsetlin machine, or a "
           "network's output. An ART network gives its match.");
    d.flag("votes", votes, "This is the same as --probabilities.");
    reading.declare(d);
    resources.declare(d);
  }

  std::string output;
  bool votes = false, probabilities = false;
};

// Predictions as the lines of a CSV file.
class PredictionCsv {
 public:
  PredictionCsv(const Model& model, bool with_scores) : target_(model.target()) {
    for (const std::string& name : target_.classes) cells_.push_back(datasets::csv_cell(name));
    header = "prediction";
    if (with_scores && !model.scores_each_class()) header += "," + model.score_name();
    for (std::size_t i = 0; with_scores && model.scores_each_class() && i < cells_.size(); ++i)
      header += "," + datasets::csv_cell(model.score_name() + "_" + target_.classes[i]);
    header += '\n';
  }

  [[nodiscard]] std::string lines(const BatchPredictions& predictions) const {
    std::string text;
    auto score = predictions.scores.begin();
    for (const double value : predictions.values) {
      text += target_.is_regression() ? fmt::format("{}", value)
                                      : cells_[static_cast<std::size_t>(value)];
      for (std::size_t i = 0; i < predictions.scores.size() / predictions.values.size(); ++i)
        text += fmt::format(",{}", *score++);
      text += '\n';
    }
    return text;
  }

  std::string header;

 private:
  const datasets::Target& target_;
  std::vector<std::string> cells_;
};

struct PredictResult {
  void fields(Archive& a) {
    std::vector<std::string> classes = model.target().classes;
    a("rows", rows).optional("classes", classes);
    if (!values.empty())
      a.at("predictions").elements(values, [&](Archive& own, double value) {
        write_prediction(own, model.target(), value);
      });
    a.optional(model.score_name(), scores);
  }

  void append(const BatchPredictions& batch) {
    values.insert(values.end(), batch.values.begin(), batch.values.end());
    for (std::size_t at = 0; at < batch.scores.size(); ++at) {
      if (at % (batch.scores.size() / batch.values.size()) == 0) scores.emplace_back();
      scores.back().push_back({batch.scores[at]});
    }
  }

  const Model& model;
  std::uint64_t rows;
  std::vector<double> values = {};  // These two are empty if the predictions went to a CSV.
  std::vector<std::vector<Number>> scores = {};
};

Report predict(const Frontend& frontend, const PredictParameters& given) {
  const bool is_root = frontend.cluster.is_root();
  if (is_root) frontend.check_output(given.output, Written::csv);
  Inference inference(frontend, given, false);
  const ReportFooter footer(frontend, inference.context, "predict");
  const bool with_scores = given.votes || given.probabilities;
  const PredictionCsv csv(*inference.model, with_scores);
  OutputSink sink(frontend, given.output);
  PredictResult result{*inference.model, inference.table.rows()};
  if (is_root && sink.is_open()) sink.write(csv.header);
  inference.run(with_scores, [&](const PredictedBatch& batch) {
    sink.is_open() ? sink.write(csv.lines(batch.predictions)) : result.append(batch.predictions);
  });
  Report report{Document::of(result)};
  if (sink.commit())
    report.lines.say("wrote",
                     fmt::format("{} to {}", counted(result.rows, "prediction"), given.output));
  footer.add_to(report, inference.digest);
  return report;
}

}  // namespace

Command predict_command() {
  return plain_command({"predict", "Write a model's prediction for each row of a table, as CSV.",
                        "tessera predict tm.h5 new.csv --votes -o predictions.csv"},
                       Runs::on_all_ranks, predict);
}

}  // namespace tessera
