// The parameters that all learners share. Each learner derives its own from these, and declares the
// parts that it takes.
#pragma once

#include "core/files.hpp"
#include "datasets/reading.hpp"
#include "learn/team_tables.hpp"
#include "learn/validation.hpp"

namespace tessera {

struct TrainParameters {
  // How the training rows may be given.
  enum class Files : std::uint8_t { one, several, several_or_pipe };

  // Declares the training rows and the model's file, which open the help.
  void declare_files(Declarer& d, Files files);
  // Declares the rows that the model is scored on.
  void declare_evaluation(Declarer& d);
  void declare_task(Declarer& d);
  void declare_weights(Declarer& d);
  void declare_seed(Declarer& d, const char* help);
  void declare_start_model(Declarer& d, const char* help);
  void declare_batch_rows(Declarer& d, const char* help);
  // Declares how tables are read, which closes the help.
  void declare_reading(Declarer& d);

  // A learner may replace these two. The first throws InputError.
  void check() const;
  // For a scaling study, names each file so many times.
  void enlarge(int factor);

  [[nodiscard]] std::vector<std::string> paths() const {
    return one_file.empty() ? data : std::vector{one_file};
  }
  [[nodiscard]] std::vector<std::string> input_files() const;
  [[nodiscard]] bool is_weighted() const {
    return !reading.weights.empty() || !class_weights.empty();
  }
  [[nodiscard]] bool reads_pipe() const;
  [[nodiscard]] datasets::Reading table_reading() const;

  std::vector<std::string> data;
  std::string one_file;  // It stands for `data` where a learner takes no list.
  std::string output, start_model, test, test_labels;
  std::optional<double> holdout;
  std::optional<datasets::Task> task;
  std::optional<std::uint64_t> seed = 1;
  std::optional<std::size_t> batch_rows;
  std::string class_weights;
  Validation validation;
  datasets::Reading reading;

  std::optional<TrialRows> trial;
  // It stands for the pipe that the job was given, which several trials must each read.
  std::shared_ptr<const MemoryFile> copy_of_pipe;
};

}  // namespace tessera
