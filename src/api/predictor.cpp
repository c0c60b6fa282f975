#include "api/tessera/predictor.hpp"

#include <fmt/core.h>

#include "api/arguments.hpp"
#include "api/scratch.hpp"
#include "core/numbers.hpp"
#include "core/options.hpp"
#include "core/text.hpp"
#include "datasets/formats/borrowed.hpp"
#include "learn/learners.hpp"
#include "learn/shapley.hpp"

namespace tessera {
namespace {

Resources resources_in(const Arguments& arguments) {
  Options options(options_of<Resources>());
  for (const Argument& argument : arguments) options.set(argument.name, plain_value(argument));
  return options.bind<Resources>();
}

void stop_when_asked(Cluster& cluster, const Watch& watch) {
  cluster.on_poll([&watch] {
    if (watch.should_stop && watch.should_stop())
      throw Error("stopped before the end", Status::stopped);
  });
}

void tell_of(Model& model, Cluster& cluster, const datasets::Table& table, const Watch& watch) {
  for (const auto& notices : {table.notices(), model.notices(cluster, table)}) {
    if (watch.notice) std::ranges::for_each(notices, watch.notice);
  }
}

}  // namespace

struct Predictor::Loaded {
  Loaded(File own, const Resources& resources)
      : file(std::move(own)),
        context(alone, resources),
        may_move(resources.device == Resources::Device::automatic) {
    load();
    classes = model->target().classes;
  }

  void load() {
    model = reading(file, [&](const std::filesystem::path& path) {
      return load_model(path, context.device());
    });
  }

  // A model keeps what it has put on its device, so it is loaded again on another.
  void consider_gpu(const Rows& rows, bool for_shap) {
    if (!model) load();
    const double each =
        for_shap ? shap_seconds_per_row(trees_to_explain(*model)) : model->cpu_seconds_per_row();
    const double seconds = static_cast<double>(rows.count) * each / context.device().threads;
    if ((seconds <= kernels::gpu_start_seconds && !rows.gpu) || !std::exchange(may_move, false))
      return;
    shapley.reset();
    model.reset();
    context.offer_gpu();
    load();
  }

  // The reading must outlast the table, which points into it.
  datasets::Table table_of(Cluster& cluster, const Rows& rows, datasets::Reading& reading) const {
    reading.label = "none";
    reading.borrowed_inputs["<data>"] = std::make_shared<datasets::BorrowedRows>(rows);
    return {{cluster, context.device().threads, 0, datasets::readers_of(context).gpu},
            "<data>",
            reading,
            &model->schema()};
  }

  File file;
  Cluster alone;
  Context context;
  bool may_move;
  std::unique_ptr<Model> model;
  std::optional<Shapley> shapley;
  std::vector<std::string> classes;
  std::mutex turn;
};

Predictor::Predictor(File model, const Arguments& resources)
    : loaded_(std::make_shared<Loaded>(std::move(model), resources_in(resources))) {}

const std::vector<std::string>& Predictor::classes() const { return loaded_->classes; }

Predictions Predictor::predict(const Rows& rows, bool with_scores, const Watch& watch) const {
  if (rows.count == 0) return {};
  const std::lock_guard turn(loaded_->turn);
  loaded_->consider_gpu(rows, false);
  Model& model = *loaded_->model;
  with_scores = with_scores || model.target().is_multi_label();
  Cluster alone;
  stop_when_asked(alone, watch);
  datasets::Reading borrowed_rows;
  // A matrix that the model reads where it lies costs nothing to cut into long batches.
  std::vector<Numbers> columns(rows.features.size());
  std::ranges::transform(rows.features, columns.begin(), &Rows::Column::cells);
  if (const auto run = as_one_run(columns);
      run && run->kind == Numbers::Kind::real && model.takes() != datasets::Table::Values::copied &&
      std::ranges::all_of(model.schema().features, [](const datasets::Column& column) {
        return column.kind == datasets::Column::Kind::number;
      })) {
    borrowed_rows.block_size *= loaded_->context.device().gpu ? 64 : 8;
    borrowed_rows.needs_places = false;
  }
  const datasets::Table table = loaded_->table_of(alone, rows, borrowed_rows);

  Predictions made{{}, {with_scores ? rows.count : 0}};
  table.read_share(
      [&](const datasets::Batch& batch) {
        BatchPredictions predictions = model.predict(batch, with_scores);
        if (batch.rows == rows.count) {
          made.values = std::move(predictions.values);
          made.scores.values = std::move(predictions.scores);
          return;
        }
        made.values.reserve(rows.count);
        made.scores.values.reserve(predictions.scores.size() / batch.rows * rows.count);
        made.values.insert(made.values.end(), predictions.values.begin(), predictions.values.end());
        made.scores.values.insert(made.scores.values.end(), predictions.scores.begin(),
                                  predictions.scores.end());
      },
      0, datasets::nowhere, model.takes());
  made.scores.columns = made.scores.values.size() / rows.count;
  tell_of(model, alone, table, watch);
  return made;
}

ShapValues Predictor::shap_values(const Rows& rows, const Watch& watch) const {
  const std::lock_guard turn(loaded_->turn);
  loaded_->consider_gpu(rows, true);
  Model& model = *loaded_->model;
  const TreeEnsemble& trees = trees_to_explain(model);
  const std::size_t outputs = shap_outputs(trees), features = model.schema().features.size();
  const std::size_t columns = rows.sparse ? rows.sparse->width : rows.features.size();
  ShapValues made{outputs, {rows.count * outputs, columns + 1}};
  if (rows.count == 0) return made;
  if (!loaded_->shapley)
    loaded_->shapley.emplace(loaded_->context.device(), trees, model.absent_cell());
  Cluster alone;
  stop_when_asked(alone, watch);
  datasets::Reading borrowed_rows;
  const datasets::Table table = loaded_->table_of(alone, rows, borrowed_rows);
  if (columns < features)
    throw InputError(fmt::format("the rows have {}, and the model has {}",
                                 counted(columns, "column"), counted(features, "feature")));
  made.values.values.resize(made.values.rows * made.values.columns);
  double* next = made.values.values.data();
  table.read_share(
      [&](const datasets::Batch& batch) {
        const std::vector<double> own =
            loaded_->shapley->explain(batch, [&] { alone.poll_for_stop(); });
        for (std::size_t first = 0; first < own.size(); first += features + 1) {
          for (const int feature : table.features_of_columns())
            *next++ = feature == datasets::Selection::unused ? 0 : own[first + feature];
          *next++ = own[first + features];
        }
      },
      0, datasets::nowhere, datasets::Table::Values::borrowed);
  tell_of(model, alone, table, watch);
  return made;
}

}  // namespace tessera
