// `tessera predict`, `evaluate` and `explain`: a model's answers for a table, and its reasons.
#include <fmt/core.h>

#include "api/answering.hpp"
#include "api/memories.hpp"
#include "api/models.hpp"
#include "core/digest.hpp"
#include "core/idle.hpp"
#include "core/text.hpp"
#include "datasets/write.hpp"
#include "model/answer.hpp"
#include "model/metrics.hpp"

namespace tessera {
namespace {

std::vector<Option> model_and_data(const std::string& data_name, const std::string& data_help) {
  return {positional("model", OptionType::input, "MODEL", "a trained model, or an ONNX network"),
          positional("data", OptionType::input, data_name, data_help)};
}

datasets::Reading every_row(const Options& options) {
  datasets::Reading reading(options);
  reading.keeps_empty_rows = true;
  return reading;
}

// A model and the table that it is to answer for.
class Sitting {
 public:
  Sitting(const Frontend& frontend, const Options& options)
      : context(frontend.cluster, options, frontend.notify),
        model(load_model(options.text("model"), context.device())),
        table(datasets::readers_of(context,
                                   frontend.cluster.size() == 1 ? context.host_memory() / 8 : 0),
              options.text("data"), every_row(options), &model->schema()) {
    context.notices(table.notices());
    context.notices(model->name_classes(datasets::readers_of(context), table));
    offer_gpu_for(context, static_cast<double>(table.rows()) * model->cpu_seconds_per_row());
  }

  void answer(bool with_scores, const std::function<void(const Answered&)>& take) {
    answer_table(context.cluster(), *model, table, with_scores, take);
    context.notices(model->notices(context.cluster(), table));
  }

  Context context;
  std::unique_ptr<Model> model;
  datasets::Table table;
};

// Answers as the lines of a CSV file.
class Sheet {
 public:
  Sheet(const Model& model, bool with_scores) : target_(model.target()) {
    for (const std::string& name : target_.classes) cells_.push_back(datasets::csv_cell(name));
    header = "prediction";
    if (with_scores && !model.scores_each_class()) header += "," + model.score_name();
    for (std::size_t i = 0; with_scores && model.scores_each_class() && i < cells_.size(); ++i)
      header += "," + datasets::csv_cell(model.score_name() + "_" + target_.classes[i]);
    header += '\n';
  }

  [[nodiscard]] std::string lines(const Answers& answers) const {
    std::string text;
    auto score = answers.scores.begin();
    for (const double value : answers.values) {
      text += target_.is_regression() ? fmt::format("{}", value)
                                      : cells_[static_cast<std::size_t>(value)];
      for (std::size_t i = 0; i < answers.scores.size() / answers.values.size(); ++i)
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

Json answer_as_json(const Model& model, double value) {
  return model.target().is_regression()
             ? Json(value)
             : Json(model.target().classes[static_cast<std::size_t>(value)]);
}

void append_json(const Model& model, const Answers& answers, Json& values) {
  const double* scores = answers.scores.data();
  for (const double value : answers.values) {
    values["predictions"].push_back(answer_as_json(model, value));
    const std::size_t width = answers.scores.size() / answers.values.size();
    if (width == 0) continue;
    Json& row = values[model.score_name()].emplace_back();
    for (const double* end = scores + width; scores < end; ++scores)
      row.push_back(*scores == std::trunc(*scores) && std::abs(*scores) < 0x1p63
                        ? Json(static_cast<std::int64_t>(*scores))
                        : Json(*scores));
  }
}

// Row by row, as batches differ with the ranks.
void add_to_digest(const Answers& answers, Digest& digest) {
  for (const double& value : answers.values) digest.add(std::span(&value, 1));
}

Report predict(const Frontend& frontend, const Options& options) {
  const bool is_root = frontend.cluster.is_root();
  if (is_root) frontend.tell(require_new_output(options, Written::csv));
  Sitting sitting(frontend, options);
  const Signature signature(frontend, sitting.context, "predict");
  const Model& model = *sitting.model;
  const bool with_scores = options.flag("votes") || options.flag("probabilities");
  const Sheet sheet(model, with_scores);
  Outlet outlet(frontend, options);

  Report report{{{"rows", sitting.table.rows()}}, {}};
  if (!model.target().is_regression()) report.values["classes"] = model.target().classes;
  Digest digest;
  if (is_root && outlet.is_open()) outlet.write(sheet.header);
  sitting.answer(with_scores, [&](const Answered& batch) {
    add_to_digest(batch.answers, digest);
    outlet.is_open() ? outlet.write(sheet.lines(batch.answers))
                     : append_json(model, batch.answers, report.values);
  });
  if (outlet.commit()) {
    report.say("wrote", fmt::format("{} to {}", counted(sitting.table.rows(), "prediction"),
                                    options.text("output")));
  }
  signature.add_to(report, digest);
  return report;
}

Report evaluate(const Frontend& frontend, const Options& options) {
  Sitting sitting(frontend, options);
  const Signature signature(frontend, sitting.context, "predict");
  if (sitting.model->is_clustering())
    throw InputError(options.text("model") +
                     " has categories of its own, which no label can be right or wrong about; use "
                     "tessera predict, or train artmap");
  sitting.table.require_labels();
  datasets::Truth truth_of(sitting.model->target(), sitting.table);
  Metrics metrics(sitting.model->target());
  Digest digest;
  sitting.answer(false, [&](const Answered& batch) {
    add_to_digest(batch.answers, digest);
    for (std::size_t row = 0; row < batch.labels.size(); ++row)
      metrics.add(truth_of(batch.labels[row], batch.places[row]), batch.answers.values[row]);
  });
  if (!frontend.cluster.is_root()) return {};
  if (metrics.rows() == 0)
    throw InputError(fmt::format("no row of {} has a label", options.text("data")));
  sitting.context.notices(truth_of.notices());
  Report report = metrics.report();
  report.values["unseen_labels"] = truth_of.unseen_labels();
  report.values["left_out"] = to_json(sitting.table.left_out());
  describe_unseen(report.values, report);
  describe_left_out(report.values, report);
  signature.add_to(report, digest);
  return report;
}

Report explain(const Frontend& frontend, const Options& options) {
  if (!frontend.cluster.is_root()) return {};
  if (!options.has("data"))
    frontend.tell(idle_options(options, option_names(datasets::format_options()), "without DATA"));
  if (const auto memory = open_memory(options.text("model"))) {
    if (options.has("data") || options.has("row") || options.has("class"))
      throw InputError(
          "a memory has no classes, and its answer for a row comes from tessera recall");
    return memory->explain(options.integer("top"));
  }
  const kernels::Device device;
  const auto model = load_model(options.text("model"), device);
  Question question{std::nullopt, static_cast<std::size_t>(options.integer("top"))};
  if (options.has("class"))
    question.class_number = model->target().class_named(options.text("class"), "--class");
  if (!options.has("data")) {
    if (options.has("row"))
      throw InputError("--row needs the table: tessera explain MODEL DATA --row N");
    return model->explain(question);
  }
  Cluster alone;
  const datasets::Table table({alone}, options.text("data"), every_row(options), &model->schema());
  frontend.tell(table.notices());
  const std::uint64_t row = options.has("row") ? options.integer("row") : table.rows() == 1 ? 1 : 0;
  if (row == 0 || row > table.rows())
    throw InputError(
        fmt::format("give --row, from 1 to {}, the rows of {}", table.rows(), table.path()));
  const datasets::Batch batch = table.batch_with(row - 1);
  question.batch = &batch;
  question.row = row - 1 - batch.first_row;

  const Json answer = answer_as_json(*model, model->predict(batch, false).values[question.row]);
  Report report{{{"row", row}, {"prediction", answer}}, {}};
  report.say("row", fmt::format("{}, at {}", row, table.where(batch.places[question.row])));
  report.say("answer", answer.is_string() ? answer.get<std::string>() : answer.dump());
  const Report reasons = model->explain(question);
  report.values.update(reasons.values);
  report.lines.insert(report.lines.end(), reasons.lines.begin(), reasons.lines.end());
  return report;
}

}  // namespace

Command predict_command() {
  std::vector<Option> own = model_and_data("DATA", "rows as they are, with or without labels");
  own.insert(own.end(),
             {{"votes", OptionType::flag, "",
               "also give each class's votes, probability or output, or an ART network's match"},
              {"probabilities", OptionType::flag, "", "the same"},
              {"output", OptionType::path, "FILE", "write the CSV here, and not to standard output",
               "", 'o'}});
  return {
      "predict",
      "Give a model's answer for each row, as CSV",
      "tessera predict tm.h5 new.csv --votes -o answers.csv",
      {{"Files", own}, {"Reading", datasets::format_options()}, {"Resources", Context::options()}},
      false,
      predict};
}

Command evaluate_command() {
  return {"evaluate",
          "Measure a model's accuracy, precision, recall and confusion, or its error",
          "tessera evaluate tm.h5 test.csv",
          {{"Files", model_and_data("DATA", "rows with labels")},
           {"Reading", datasets::format_options()},
           {"Resources", Context::options()}},
          false,
          evaluate};
}

Command explain_command() {
  std::vector<Option> own =
      model_and_data("[DATA]", "a table, to explain the answer for one of its rows");
  own.insert(own.end(),
             {{"row", OptionType::count, "N", "that row, counted from 1 without the header"},
              {"class", OptionType::text, "NAME", "explain only this class"},
              {"top", OptionType::whole, "N",
               "rules to show for each class, and clauses against it; 0 for all", "5"}});
  return {"explain",
          "Print a model's rules, or those behind one row's answer",
          "tessera explain tm.h5 test.csv --row 12",
          {{"Question", own}, {"Reading", datasets::format_options()}},
          false,
          blaming("model", explain)};
}

}  // namespace tessera
