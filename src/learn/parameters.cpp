#include "learn/parameters.hpp"

#include <algorithm>
#include "core/files.hpp"
#include "core/require.hpp"

namespace tessera {

void TrainParameters::declare_files(Declarer& d, Files files) {
  d.group("Files");
  if (files == Files::one) {
    d("data", one_file, "DATA",
      "The training table, as CSV, Parquet, Feather, HDF5, NPY, NPZ, ARFF, LIBSVM or IDX.")
        .input()
        .argument();
  } else {
    d("data", data, "DATA...",
      files == Files::several
          ? "The training table, as a folder of parts or as files with the same columns: "
            "CSV, Parquet, Feather, HDF5, NPY, NPZ, ARFF, LIBSVM or IDX."
          : "The training table, as a folder of parts or as files with the same columns "
            "(CSV, Parquet, Feather, HDF5, NPY, NPZ, ARFF, LIBSVM or IDX), or - for standard "
            "input.")
        .input()
        .argument();
  }
  d("output", output, "FILE", "Write the trained model to this HDF5 file.").output();
}

void TrainParameters::declare_evaluation(Declarer& d) {
  d.group("Evaluation");
  d("test", test, "FILE",
    "Score the trained model on this table. Nothing is learnt or chosen from it.")
      .input();
  d("holdout", holdout, "SHARE",
    "Leave this fraction of the rows, chosen by the seed, out of training, and score the model on "
    "them.")
      .fraction();
  d("test-labels", test_labels, "FILE",
    "The file with the labels of --test, if that holds IDX images.")
      .input();
}

void TrainParameters::declare_task(Declarer& d) {
  using enum datasets::Task;
  d.group("Columns");
  d.choice(
       "task", task, {{"auto", {}}, {"classification", classification}, {"regression", regression}},
       "Whether the target is a class or a number. With auto, texts and a few repeated numbers are "
       "classes, measurements are regression, and a target that could be either is an error.")
      .kept_by_model();
}

void TrainParameters::declare_weights(Declarer& d) {
  d.group("Columns");
  d("weights", reading.weights, "COLUMN", "The column that holds each row's sample weight.");
  d("class-weights", class_weights, "balanced|NAME=W,...",
    "Weight the rows by their class: in inverse proportion to the classes' sizes, or as listed, "
    "with 1 for a class that is not.");
}

void TrainParameters::declare_seed(Declarer& d, const char* help) {
  d("seed", seed, "N", help).at_least(0);
}

void TrainParameters::declare_start_model(Declarer& d, const char* help) {
  d.group("Files");
  d("from", start_model, "MODEL", help).input().with_role(Option::Role::start_model);
}

void TrainParameters::declare_batch_rows(Declarer& d, const char* help) {
  d.group("Reading tables");
  d("batch-rows", batch_rows, "N", help);
}

void TrainParameters::declare_reading(Declarer& d) {
  reading.declare_format(d, reading.ends_with_label
                                ? datasets::Reading::usual_label_help
                                : "A column that only names the rows and is not stored, by its "
                                  "name or its number from 1. By default there is none.");
  reading.declare_columns(d);
}

void TrainParameters::check() const {
  require(test_labels.empty() || !test.empty(), "--test-labels needs --test FILE");
  require(reading.labels_file.empty() || paths().size() == 1, "--labels is for one file of images");
  validation.check();
  require(!reads_pipe() || validation.fraction() == 0,
          "a pipe is read only once, so no validation rows can be set aside from it; use "
          "--validation-file, or save it to a file");
}

void TrainParameters::enlarge(int factor) {
  const std::vector<std::string> files = data;
  require(!files.empty(), "this learner takes one file, so a study cannot give it more rows");
  for (int copy = 1; copy < factor; ++copy) data.insert(data.end(), files.begin(), files.end());
}

std::vector<std::string> TrainParameters::input_files() const {
  std::vector<std::string> files = paths();
  files.insert(files.end(), {start_model, test, test_labels, reading.labels_file,
                             reading.names_file, validation.file, validation.labels_file});
  std::erase(files, "");
  return files;
}

bool TrainParameters::reads_pipe() const { return std::ranges::any_of(paths(), is_pipe); }

datasets::Reading TrainParameters::table_reading() const {
  datasets::Reading own = reading;
  own.has_numeric_label = task == datasets::Task::regression;
  return own;
}

}  // namespace tessera
