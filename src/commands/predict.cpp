// `tessera predict`: a model's predictions for a table or a pipe.
#include <fmt/core.h>

#include "commands/inference.hpp"
#include "commands/prediction_rows.hpp"
#include "core/files.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "datasets/pipe.hpp"
#include "learn/shapley.hpp"

namespace tessera {
namespace {

struct PredictParameters : ModelAndData {
  void declare(Declarer& d) {
    declare_files(d, "DATA",
                  "The table to predict for, with or without labels. Text may also come through a "
                  "pipe, or from standard input as -.");
    d("output", output, "FILE", "Write the CSV to this file, and not to standard output.").output();
    d("keep", reading.keep, "COLUMNS",
      "Copy these columns of DATA, such as an ID, to the start of the output. They are given by "
      "name or number and separated by commas. It may be repeated.");
    d.flag(
        "probabilities", probabilities,
        "Also give each class's probability. A network gives its outputs, and an ART network its "
        "match.");
    d.flag("votes", votes,
           "Also give a Tsetlin machine's votes for each class. For other models this is the same "
           "as --probabilities.");
    d.flag("shap", shap,
           "Also give each feature's exact SHAP value and the base value, which add up to the raw "
           "output of a tree, a forest or boosted trees (XGBoost's pred_contribs).");
    reading.declare(d);
    d("batch-rows", batch_rows, "N",
      "The most lines of a pipe that are read before their predictions are written. The first "
      "batch has at least 100.");
    resources.declare(d);
  }

  std::string output;
  bool votes = false, probabilities = false, shap = false;
  std::size_t batch_rows = 100000;
};

// The rows of a file as one table, or those of a pipe as a table for each batch of its lines.
class TablesToPredict {
 public:
  // `width` is the number of SHAP values of a row, which may far exceed the cells in its text.
  TablesToPredict(Context& context, const Model& model, const PredictParameters& given,
                  std::size_t width)
      : cluster_(context.cluster()), schema_(model.schema()) {
    constexpr std::size_t max_values = 1 << 22, max_pipe_bytes = 16 << 20, min_first_lines = 100;
    const std::size_t max_rows = max_values / (width + 1) + 1;
    const datasets::Readers readers =
        datasets::readers_of(context, cluster_.size() == 1 ? context.host_memory() / 8 : 0);
    datasets::Reading reading = reading_for(model, given.reading, false);
    if (!cluster_.broadcast(tessera::is_pipe(given.data) ? "pipe" : "").empty()) {
      pipe_.emplace(readers, given.data, reading, std::min(given.batch_rows, max_rows),
                    max_pipe_bytes, min_first_lines);
      advance();
      return;
    }
    table_ = std::make_unique<datasets::Table>(readers, given.data, reading, &schema_);
    if (const std::size_t excess = table_->rows() / table_->batches() / max_rows; excess > 1) {
      reading.block_size = reading.block_size / excess + 1;
      table_.reset();
      table_ = std::make_unique<datasets::Table>(readers, given.data, reading, &schema_);
    }
  }

  [[nodiscard]] bool is_pipe() const { return pipe_.has_value(); }
  // It is null at the end.
  [[nodiscard]] const datasets::Table* table() const { return table_.get(); }

  // Collective. The ranks stay in touch while a pipe's writer stalls, so that none times out.
  void advance() {
    table_.reset();
    if (!pipe_) return;
    while (cluster_.broadcast(pipe_->has_come() ? "come" : "").empty()) cluster_.poll_for_stop();
    table_ = pipe_->next(&schema_);
  }

 private:
  Cluster& cluster_;
  const datasets::Schema& schema_;
  std::optional<datasets::Pipe> pipe_;
  std::unique_ptr<datasets::Table> table_;
};

class Prediction {
 public:
  Prediction(const Frontend& frontend, const PredictParameters& given)
      : frontend_(frontend),
        given_(given),
        context_(frontend.cluster, given.resources, frontend.notify),
        model_(load_model(given.model, context_.device())),
        trees_(given.shap ? &trees_to_explain(*model_) : nullptr),
        outputs_(given.shap ? shap_outputs(*trees_) : 0),
        width_(outputs_ * (model_->schema().features.size() + 1)),
        tables_(context_, *model_, given, width_),
        tell_once_([this](const std::string& notice) { context_.notice(notice); }),
        sink_(frontend, given.output) {}

  Report run() {
    const datasets::Table& first = *tables_.table();
    require_same_axes(*model_, first);
    tell(model_->remarks());
    introduce(first);
    const PredictionColumns columns(*model_, first, score_name(), outputs_);
    choose_device(first);
    const ReportFooter footer(frontend_, context_, "predict");
    if (frontend_.cluster.is_root() && sink_.is_open()) sink_.write(columns.csv_header());
    const std::vector<std::string> classes = model_->target().classes;
    for (predict(first, columns); tables_.advance(), tables_.table() != nullptr;) {
      introduce(*tables_.table());
      if (model_->target().classes != classes)
        throw InputError(fmt::format(
            "{} has labels that its first batch lacked, which would rename the classes of {}; "
            "raise --batch-rows, or give --label none",
            tables_.table()->path(), given_.model));
      predict(*tables_.table(), columns);
    }
    Report report{columns.json(count_, unwritten_)};
    if (sink_.commit())
      report.lines.say("wrote",
                       fmt::format("{} to {}", counted(count_, "prediction"), given_.output));
    footer.add_to(report, digest_);
    return report;
  }

 private:
  [[nodiscard]] bool with_scores() const { return given_.votes || given_.probabilities; }
  [[nodiscard]] bool calibrates() const {
    return given_.probabilities && model_->score_kind() == ScoreKind::votes;
  }

  [[nodiscard]] std::string score_name() const {
    if (!calibrates()) return with_scores() ? model_->score_name() : "";
    require(!given_.votes, "--votes and --probabilities exclude each other; give one");
    calibrate(model_->target(), {});
    return "probability";
  }

  void tell(const std::vector<std::string>& notices) {
    for (const std::string& notice : notices)
      tables_.is_pipe() ? tell_once_(notice) : context_.notice(notice);
  }

  void introduce(const datasets::Table& table) {
    tell(table.notices());
    if (table.rows() > 0) tell(model_->name_classes(datasets::readers_of(context_), table));
  }

  // A pipe's length is unknown, so it counts as a good many batches like its first.
  void choose_device(const datasets::Table& first) {
    constexpr double usual_batches = 16;
    const double rows = static_cast<double>(first.rows()) * (tables_.is_pipe() ? usual_batches : 1);
    offer_gpu_for(context_, rows * (model_->cpu_seconds_per_row() +
                                    (trees_ != nullptr ? shap_seconds_per_row(*trees_) : 0)));
    if (trees_ != nullptr) shapley_.emplace(context_.device(), *trees_, model_->absent_cell());
  }

  // Collective. Each rank predicts its batches and spells their lines, and the root writes them.
  void predict(const datasets::Table& table, const PredictionColumns& columns) {
    if (table.rows() == 0) return;
    Cluster& cluster = context_.cluster();
    PredictionRows own;
    std::string own_lines;
    const auto work = [&](const datasets::Batch& batch) {
      own = {batch.rows > 0 ? model_->predict(batch, with_scores()) : BatchPredictions()};
      if (with_scores()) own.scores = own.predictions.scores;
      if (calibrates()) calibrate(model_->target(), own.scores);
      if (!model_->target().is_multi_label()) own.predictions.scores.clear();
      if (shapley_) own.shap_values = shapley_->explain(batch, [&] { cluster.poll_for_stop(); });
      own.kept = batch.kept;
      if (sink_.is_open()) own_lines = columns.csv_lines(own, context_.device().threads);
    };
    const auto hand_in = [&](int rank) {
      const bool is_own = rank == cluster.rank();
      PredictionRows rows = is_own ? std::exchange(own, {}) : PredictionRows();
      hand_over(cluster, rows.predictions.values, rank);
      if (model_->target().is_multi_label()) hand_over(cluster, rows.predictions.scores, rank);
      hand_over(cluster, rows.shap_values, rank);
      if (cluster.is_root()) add_to_digest(rows);
      if (sink_.is_open()) {
        const std::string lines =
            cluster.broadcast(is_own ? std::exchange(own_lines, {}) : "", rank);
        if (cluster.is_root()) sink_.write(lines);
        return;
      }
      hand_over(cluster, rows.scores, rank);
      hand_over_cells(cluster, rows.kept, rank);
      if (cluster.is_root()) unwritten_.append(std::move(rows));
    };
    take_turns(cluster, table, work, hand_in,
               shapley_ ? datasets::Table::Values::borrowed : model_->takes());
    count_ += table.rows();
    tell(model_->notices(cluster, table));
  }

  // The digest goes row by row, as batches differ with the ranks.
  void add_to_digest(const PredictionRows& rows) {
    for (std::size_t row = 0; row < rows.predictions.values.size(); ++row) {
      digest_.add(prediction_at(model_->target(), rows.predictions, row));
      if (shapley_) digest_.add(std::span(rows.shap_values).subspan(row * width_, width_));
    }
  }

  const Frontend& frontend_;
  const PredictParameters& given_;
  Context context_;
  std::unique_ptr<Model> model_;
  const TreeEnsemble* trees_;    // It is null without SHAP values.
  std::size_t outputs_, width_;  // of the SHAP values
  TablesToPredict tables_;
  datasets::FreshNotices tell_once_;
  OutputSink sink_;
  std::optional<Shapley> shapley_;
  Digest digest_;
  std::uint64_t count_ = 0;
  PredictionRows unwritten_;  // for the report, if there is no CSV
};

Report predict(const Frontend& frontend, const PredictParameters& given) {
  if (frontend.cluster.is_root()) frontend.check_output(given.output, Written::csv);
  return Prediction(frontend, given).run();
}

}  // namespace

Command predict_command() {
  return plain_command({"predict", "Write a model's prediction for each row of a table, as CSV.",
                        "tessera predict model.h5 new.csv --keep id -o predictions.csv"},
                       Runs::on_all_ranks, predict);
}

}  // namespace tessera
