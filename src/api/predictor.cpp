#include "api/tessera/predictor.hpp"

#include "api/models.hpp"
#include "api/scratch.hpp"
#include "datasets/formats/lent.hpp"

namespace tessera {
namespace {

Options resources_in(const Arguments& arguments) {
  Options options(Context::options());
  for (const Argument& argument : arguments) {
    const auto* typed = std::get_if<std::string>(&argument.value);
    options.set(argument.name, typed != nullptr ? *typed : "");
  }
  return options;
}

}  // namespace

struct Predictor::Loaded {
  Loaded(File own, const Options& resources)
      : file(std::move(own)),
        context(alone, resources),
        may_move(resources.text("device") == "auto") {
    load();
    classes = model->target().classes;
  }

  void load() {
    model = reading(file, [&](const std::filesystem::path& path) {
      return load_model(path, context.device());
    });
  }

  // A model keeps what it has put on its device, so it is loaded again on another.
  void consider_gpu(std::size_t rows) {
    if (!model) load();
    const double seconds =
        static_cast<double>(rows) * model->cpu_seconds_per_row() / context.device().threads;
    if (seconds <= kernels::gpu_start_seconds || !std::exchange(may_move, false)) return;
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
  loaded_->consider_gpu(rows.count);
  Model& model = *loaded_->model;
  Cluster alone;
  alone.on_heed([&] {
    if (watch.should_stop && watch.should_stop())
      throw Error("stopped before the end", Status::stopped);
  });
  datasets::Reading lent;
  lent.label = "none";
  lent.loans["<data>"] = std::make_shared<datasets::LentRows>(rows);
  const datasets::Table table({alone, loaded_->context.device().threads}, "<data>", lent,
                              &model.schema());

  Predictions made{{}, {with_scores ? rows.count : 0}};
  made.values.reserve(rows.count);
  table.read_share([&](const datasets::Batch& batch) {
    const Answers answers = model.predict(batch, with_scores);
    made.values.insert(made.values.end(), answers.values.begin(), answers.values.end());
    made.scores.values.insert(made.scores.values.end(), answers.scores.begin(),
                              answers.scores.end());
  });
  made.scores.columns = made.scores.values.size() / rows.count;
  for (const auto& notices : {table.notices(), model.notices(alone, table)}) {
    if (watch.notice) std::ranges::for_each(notices, watch.notice);
  }
  return made;
}

}  // namespace tessera
