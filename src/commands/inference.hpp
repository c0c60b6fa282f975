// A model and a table, as `predict`, `evaluate` and `explain` open them.
#pragma once

#include "commands/output_sink.hpp"
#include "formats/onnx/read.hpp"
#include "learn/learners.hpp"
#include "learn/predict.hpp"

namespace tessera {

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

// A column is taken for a label that has no name only where one is needed.
inline datasets::Reading reading_for(const Model& model, datasets::Reading reading,
                                     bool needs_labels) {
  reading.drops_label = !needs_labels && reading.label.empty() && model.schema().label &&
                        model.schema().label_column().name.empty();
  return reading;
}

// The numbers that settle a row's prediction: its value, or with several labels its scores.
inline std::span<const double> prediction_at(const datasets::Target& target,
                                             const BatchPredictions& predictions, std::size_t row) {
  const std::size_t width = target.classes.size();
  return target.is_multi_label() ? std::span(predictions.scores).subspan(row * width, width)
                                 : std::span(predictions.values).subspan(row, 1);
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
      for (std::size_t row = 0; row < batch.predictions.values.size(); ++row)
        digest.add(prediction_at(model->target(), batch.predictions, row));
      take(batch);
    });
    context.notices(model->notices(context.cluster(), table));
  }

  Context context;
  std::unique_ptr<Model> model;
  datasets::Table table;
  Digest digest;
};

// Writes a prediction as its class's name, a list of those, or a number.
inline void write_prediction(Archive& a, const datasets::Target& target,
                             std::span<const double> prediction) {
  double value = prediction[0];
  if (target.is_regression()) return a.value(value);
  if (target.is_multi_label()) {
    std::vector<std::string> names = labels_for(target, prediction);
    return a.value(names);
  }
  std::string name = target.classes[static_cast<std::size_t>(value)];
  a.value(name);
}

}  // namespace tessera
