// `tessera explain`: a model's rules, or its reasons for one prediction.
#include <fmt/core.h>

#include "commands/inference.hpp"

namespace tessera {
namespace {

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

struct ExplainedRow {
  void fields(Archive& a) {
    Archive own = a("row", row).at("prediction");
    write_prediction(own, target, prediction);
  }

  const datasets::Target& target;
  std::uint64_t row;
  std::span<const double> prediction;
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
    if (given.row) throw InputError("--row needs the table that the row is in");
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
  const datasets::Target& target = model->target();
  const BatchPredictions predictions = model->predict(batch, false);
  const ExplainedRow result{target, row, prediction_at(target, predictions, question.row)};
  const Report reasons = model->explain(question);
  Report report{Document::of(result).with(reasons.values)};
  report.lines.say("row", fmt::format("{}, at {}", row, table.where(batch.places[question.row])));
  const double value = predictions.values[question.row];
  report.lines.say("answer", target.is_regression() ? Document::of(value).dump()
                             : !target.is_multi_label()
                                 ? target.classes[static_cast<std::size_t>(value)]
                             : value == 0 ? "no label"
                                          : join(labels_for(target, result.prediction), ", "));
  report.lines.append(reasons.lines);
  return report;
}

}  // namespace

Command explain_command() {
  return plain_command(
      {"explain",
       "Print a model's rules and feature importance, or the reasons for one row's prediction.",
       "tessera explain tm.h5 test.csv --row 12"},
      Runs::on_stored_file, explain);
}

}  // namespace tessera
