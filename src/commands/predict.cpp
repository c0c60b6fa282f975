// `tessera predict`, `evaluate` and `explain`: a model's predictions for a table, and its reasons.
#include <fmt/core.h>

#include "commands/output_sink.hpp"
#include "core/text.hpp"
#include "datasets/write.hpp"
#include "formats/onnx/read.hpp"
#include "learn/learners.hpp"
#include "learn/metrics.hpp"
#include "learn/predict.hpp"

namespace tessera {
namespace {

// A model, and a table of which every row is to get a prediction.
struct ModelAndData {
  ModelAndData() { reading.keeps_empty_rows = true; }

  void declare_files(Declarer& d, const char* data_name, const char* data_help) {
    d.group("Files");
    d("model", model, "MODEL", "A trained model, or an ONNX network.")
        .input()
        .linking(onnx_weight_files)
        .argument();
    d("data", data, data_name, data_help).input().argument();
  }

  std::string model, data;
  datasets::Reading reading;
  Resources resources;
};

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

struct EvaluateParameters : ModelAndData {
  void declare(Declarer& d) {
    declare_files(d, "DATA", "The table to score on, with labels.");
    reading.declare(d);
    resources.declare(d);
  }
};

struct ExplainParameters : ModelAndData {
  void declare(Declarer& d) {
    declare_files(d, "[DATA]", "A table, to explain the prediction for one of its rows.");
    d.group("Question");
    d("row", row, "N", "The row of DATA to explain, counted from 1 without the header.");
    d("class", class_name, "NAME", "Explain only this class.");
    d("top", top, "N",
      "Number of rules to show for each class, and of clauses against it. 0 shows all.")
        .at_least(0);
    reading.declare(d);
  }

  std::optional<std::uint64_t> row;
  std::optional<std::string> class_name;
  std::size_t top = 5;
};

// A column is taken for a label that has no name only where one is needed.
datasets::Reading reading_for(const Model& model, datasets::Reading reading, bool needs_labels) {
  reading.drops_label = !needs_labels && reading.label.empty() && model.schema().label &&
                        model.schema().label_column().name.empty();
  return reading;
}

// A model at work on a table.
struct Inference {
  Inference(const Frontend& frontend, const ModelAndData& given, bool needs_labels)
      : context(frontend.cluster, given.resources, frontend.notify),
        model(load_model(given.model, context.device())),
        table(datasets::readers_of(context,
                                   frontend.cluster.size() == 1 ? context.host_memory() / 8 : 0),
              given.data, reading_for(*model, given.reading, needs_labels), &model->schema()) {
    require_same_axes(*model, table);
    context.notices(model->remarks());
    context.notices(table.notices());
    context.notices(model->name_classes(datasets::readers_of(context), table));
    offer_gpu_for(context, static_cast<double>(table.rows()) * model->cpu_seconds_per_row());
  }

  // The digest goes row by row, as batches differ with the ranks.
  void run(bool with_scores, const std::function<void(const PredictedBatch&)>& take) {
    predict_table(context.cluster(), *model, table, with_scores, [&](const PredictedBatch& batch) {
      for (const double& value : batch.predictions.values) digest.add(std::span(&value, 1));
      take(batch);
    });
    context.notices(model->notices(context.cluster(), table));
  }

  Context context;
  std::unique_ptr<Model> model;
  datasets::Table table;
  Digest digest;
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

// Writes a prediction as its class's name, or as a number.
void write_prediction(Archive& a, const datasets::Target& target, double value) {
  if (target.is_regression()) return a.value(value);
  std::string name = target.classes[static_cast<std::size_t>(value)];
  a.value(name);
}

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

Report evaluate(const Frontend& frontend, const EvaluateParameters& given) {
  Inference inference(frontend, given, true);
  const ReportFooter footer(frontend, inference.context, "predict");
  if (inference.model->is_clustering())
    throw InputError(given.model +
                     " has categories of its own, which no label can be right or wrong about; use "
                     "tessera predict, or train artmap");
  inference.table.require_labels();
  datasets::Truth truth_of(inference.model->target(), inference.table);
  Metrics metrics(inference.model->target());
  inference.run(false, [&](const PredictedBatch& batch) {
    for (std::size_t row = 0; row < batch.labels.size(); ++row)
      metrics.add(truth_of(batch.labels[row], batch.places[row]), batch.predictions.values[row]);
  });
  if (!frontend.cluster.is_root()) return {};
  if (metrics.rows() == 0) throw InputError(fmt::format("no row of {} has a label", given.data));
  inference.context.notices(truth_of.notices());
  Evaluation result = metrics.evaluation();
  result.unseen_labels = truth_of.unseen_labels();
  result.left_out = inference.table.left_out();
  Report report = report_of(result);
  footer.add_to(report, inference.digest);
  return report;
}

struct ExplainedRow {
  void fields(Archive& a) {
    Archive own = a("row", row).at("prediction");
    write_prediction(own, target, value);
  }

  const datasets::Target& target;
  std::uint64_t row;
  double value;
};

Report explain(const Frontend& frontend, const ExplainParameters& given) {
  if (given.data.empty()) frontend.tell(idle_notices(changed_flags(given.reading), "without DATA"));
  if (const auto memory = open_memory(given.model)) {
    if (!given.data.empty() || given.row || given.class_name)
      throw InputError(
          "a memory has no classes, and its answer for a row comes from tessera recall");
    return memory->explain(given.top);
  }
  const kernels::Device device;
  const auto model = load_model(given.model, device);
  Question question{std::nullopt, given.top};
  if (given.class_name)
    question.class_number = model->target().class_named(*given.class_name, "--class");
  if (given.data.empty()) {
    if (given.row) throw InputError("--row needs the table: tessera explain MODEL DATA --row N");
    return model->explain(question);
  }

  Cluster alone;
  const datasets::Table table({alone}, given.data, reading_for(*model, given.reading, false),
                              &model->schema());
  frontend.tell(table.notices());
  const std::uint64_t row = given.row.value_or(table.rows() == 1 ? 1 : 0);
  if (row == 0 || row > table.rows())
    throw InputError(
        fmt::format("give --row, from 1 to {}, the rows of {}", table.rows(), table.path()));
  const datasets::Batch batch = table.batch_with(row - 1);
  question.batch = &batch;
  question.row = row - 1 - batch.first_row;
  const ExplainedRow result{model->target(), row,
                            model->predict(batch, false).values[question.row]};
  const Report reasons = model->explain(question);
  Report report{Document::of(result).with(reasons.values)};
  report.lines.say("row", fmt::format("{}, at {}", row, table.where(batch.places[question.row])));
  report.lines.say("answer", result.target.is_regression()
                                 ? Document::of(result.value).dump()
                                 : result.target.classes[static_cast<std::size_t>(result.value)]);
  report.lines.append(reasons.lines);
  return report;
}

}  // namespace

Command predict_command() {
  return plain_command({"predict", "Write a model's prediction for each row of a table, as CSV.",
                        "tessera predict tm.h5 new.csv --votes -o predictions.csv"},
                       Runs::on_all_ranks, predict);
}

Command evaluate_command() {
  return plain_command(
      {"evaluate",
       "Score a model: accuracy, precision, recall and the confusion matrix, or regression errors.",
       "tessera evaluate tm.h5 test.csv"},
      Runs::on_all_ranks, evaluate);
}

Command explain_command() {
  return plain_command(
      {"explain",
       "Print a model's rules and feature importance, or the reasons for one row's prediction.",
       "tessera explain tm.h5 test.csv --row 12"},
      Runs::on_stored_file, explain);
}

}  // namespace tessera
