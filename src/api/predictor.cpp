#include "api/tessera/predictor.hpp"

#include "api/arguments.hpp"
#include "api/scratch.hpp"
#include "core/numbers.hpp"
#include "core/options.hpp"
#include "datasets/formats/borrowed.hpp"
#include "learn/learners.hpp"

namespace tessera {
namespace {

Resources resources_in(const Arguments& arguments) {
  Options options(options_of<Resources>());
  for (const Argument& argument : arguments) options.set(argument.name, plain_value(argument));
  return options.bind<Resources>();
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
  void consider_gpu(const Rows& rows) {
    if (!model) load();
    const double seconds =
        static_cast<double>(rows.count) * model->cpu_seconds_per_row() / context.device().threads;
    if ((seconds <= kernels::gpu_start_seconds && !rows.gpu) || !std::exchange(may_move, false))
      return;
    model.reset();
    context.offer_gpu();
    load();
  }

  File file;
  Cluster alone;
  Context context;
  bool may_move;
  std::unique_ptr<Model> model;
  std::vector<std::string> classes;
  std::mutex turn;
};

Predictor::Predictor(File model, const Arguments& resources)
    : loaded_(std::make_shared<Loaded>(std::move(model), resources_in(resources))) {}

const std::vector<std::string>& Predictor::classes() const { return loaded_->classes; }

Predictions Predictor::predict(const Rows& rows, bool with_scores, const Watch& watch) const {
  if (rows.count == 0) return {};
  const std::lock_guard turn(loaded_->turn);
  loaded_->consider_gpu(rows);
  Model& model = *loaded_->model;
  Cluster alone;
  alone.on_poll([&] {
    if (watch.should_stop && watch.should_stop())
      throw Error("stopped before the end", Status::stopped);
  });
  datasets::Reading borrowed_rows;
  borrowed_rows.label = "none";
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
  borrowed_rows.borrowed_inputs["<data>"] = std::make_shared<datasets::BorrowedRows>(rows);
  const datasets::Table table(
      {alone, loaded_->context.device().threads, 0, datasets::readers_of(loaded_->context).gpu},
      "<data>", borrowed_rows, &model.schema());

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
  for (const auto& notices : {table.notices(), model.notices(alone, table)}) {
    if (watch.notice) std::ranges::for_each(notices, watch.notice);
  }
  return made;
}

}  // namespace tessera
