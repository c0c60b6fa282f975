// A learner's rows: the training table or a pipe's batches, their partition, and the test table.
#pragma once

#include "datasets/partition.hpp"
#include "datasets/pipe.hpp"
#include "datasets/profile.hpp"
#include "ir/model.hpp"
#include "learn/parameters.hpp"
#include "learn/scores.hpp"
#include "mpi/context.hpp"

namespace tessera {

// Any member may throw InputError, and all that read rows are collective.
class TrainingData {
 public:
  struct Plan {
    const datasets::Schema* known = nullptr;  // The columns of a model that is trained further.
    std::size_t cache_bytes = 0;              // Parsed blocks may be kept in this much memory.
    std::size_t batch_rows = 0;               // If it is not 0, a pipe is read in such batches.
    bool needs_labels = true;
  };

  // `parameters` must outlast it. All rows but those of --holdout start as training rows.
  TrainingData(Context& context, const TrainParameters& parameters, const Plan& plan);

  [[nodiscard]] const datasets::Readers& readers() const { return readers_; }
  // Of a pipe, this is the latest batch.
  [[nodiscard]] const datasets::Table& table() const { return *table_; }
  [[nodiscard]] const datasets::Partition& partition() const { return partition_; }
  [[nodiscard]] Omissions omissions() const;
  [[nodiscard]] const datasets::LeftOut& left_out() const { return left_out_; }
  // Passes on each notice that has not been given yet.
  void tell(const std::vector<std::string>& notices);
  // Tells the user if rows are held out that the model of --from may have trained on.
  void check_holdout();

  // Sets aside this fraction of the rows that are not held out, as datasets::Part::tuning.
  void split(double fraction, std::uint64_t seed);
  [[nodiscard]] datasets::Profile profile(
      datasets::Samples samples,
      datasets::Unlabelled unlabelled = datasets::Unlabelled::left_out) const;
  datasets::Target fit_target(const datasets::Profile& profile, std::optional<datasets::Task> task);
  void free_cache() { table_->forget(); }

  // Opens the table of --test, if there is one, with the columns of training.
  void open_tests(const datasets::Schema& training);
  [[nodiscard]] const datasets::Table* tests() const { return tests_.get(); }

  // Scores a model on the rows of --holdout and --test, and on any sets of the table that are
  // listed. Only the root gets the scores.
  void score(Model& model, Scores& scores, std::vector<Set> sets = {});
  // Does that, and fills in the rest of a result.
  void complete(Model& model, TrainResult& result, std::vector<Set> sets = {});

  [[nodiscard]] bool is_pipe() const { return pipe_ != nullptr; }
  [[nodiscard]] bool batch_has_come() const { return pipe_->has_come(); }
  // Moves to the pipe's next batch that has rows. Returns false if there is none. The notices of
  // each batch go through `reword`.
  bool next_batch(const datasets::Schema& known,
                  const std::function<std::string(const std::string&)>& reword = nullptr);
  [[nodiscard]] std::optional<datasets::Pipe::Bookmark> bookmark() const;
  // Reaches a bookmark by calls of `advance`, which must call `next_batch`.
  void seek(const std::optional<datasets::Pipe::Bookmark>& bookmark,
            const std::function<bool()>& advance) const;

 private:
  void score(Model& model, const datasets::Table& table, const datasets::Partition& partition,
             const std::vector<Set>& sets, Scores& scores);

  Context& context_;
  const TrainParameters& parameters_;
  datasets::Readers readers_;
  std::unique_ptr<datasets::Pipe> pipe_;
  std::unique_ptr<datasets::Table> table_, tests_;
  datasets::Partition partition_{0, 0, 0, 0};
  datasets::LeftOut left_out_;
  std::vector<std::string> identifiers_;
  bool needs_labels_;
  std::set<std::string> told_;
  datasets::FreshNotices tell_of_batch_;
};

}  // namespace tessera
