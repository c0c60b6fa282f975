// A learner's rows: the training table or a pipe's batches, their partition, and the tables
// for validation and test.
#pragma once

#include "datasets/partition.hpp"
#include "datasets/pipe.hpp"
#include "datasets/profile.hpp"
#include "learn/evaluate.hpp"
#include "learn/parameters.hpp"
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

  // `parameters` must outlast it. All rows but those of --holdout and --validation start as
  // training rows.
  TrainingData(Context& context, const TrainParameters& parameters, const Plan& plan);

  [[nodiscard]] const datasets::Readers& readers() const { return readers_; }
  // Of a pipe, this is the latest batch.
  [[nodiscard]] const datasets::Table& table() const { return *table_; }
  [[nodiscard]] const datasets::Partition& partition() const { return partition_; }
  [[nodiscard]] Omissions omissions() const;
  [[nodiscard]] const datasets::LeftOut& left_out() const { return left_out_; }
  // Passes on each notice that has not been given yet.
  void tell(const std::vector<std::string>& notices);
  struct Holdout {
    std::uint64_t seed = 1;
    double share = 0;
  };
  // Throws InputError if the model of --from has trained on rows that are to score it, and gives a
  // notice if it may have. What it held out is in its record, unless `before` is given.
  void check_holdout(std::uint64_t seed, std::optional<Holdout> before = std::nullopt);

  // Sets aside this fraction of the rows that are left for training, as datasets::Part::tuning.
  void split(double fraction, std::uint64_t seed);
  [[nodiscard]] datasets::Profile profile(
      datasets::Samples samples,
      datasets::Unlabelled unlabelled = datasets::Unlabelled::left_out) const;
  datasets::Target fit_target(const datasets::Profile& profile, std::optional<datasets::Task> task);
  // Frees the parsed rows, unless they are to be scored or another trial is to have them.
  void free_cache();

  // Opens the tables of --validation-file and --test, with the columns of training, and checks that
  // the options for validation suit the target and the rows.
  void open_other_tables(const datasets::Schema& training, const datasets::Target& target);
  // Returns nothing for a set that the job does not have.
  [[nodiscard]] std::optional<RowSet> rows_of(Set set) const;
  // Whether it has any rows that are to be scored and not learnt from.
  [[nodiscard]] bool has_unseen_rows() const {
    return rows_of(Set::holdout) || rows_of(Set::validation) || rows_of(Set::test);
  }

  // What --decision-threshold makes of a model that has no threshold yet. All ranks get it.
  std::optional<datasets::Decision> decide(Model& model);
  // Scores a model on the rows of --validation, --holdout and --test, and on any other sets that
  // are listed. Only the root gets the scores.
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
  [[nodiscard]] std::shared_ptr<datasets::Table> open_table(const std::string& path,
                                                            const std::string& labels_file,
                                                            const datasets::Schema& training);
  void require_two_validation_classes(const datasets::Target& target) const;

  Context& context_;
  const TrainParameters& parameters_;
  datasets::Readers readers_;
  std::unique_ptr<datasets::Pipe> pipe_;
  std::shared_ptr<datasets::Table> table_, validations_, tests_;
  datasets::FoldParts fold_;
  datasets::Partition partition_{0, 0, {}};
  datasets::LeftOut left_out_;
  std::vector<std::string> identifiers_;
  bool needs_labels_;
  std::set<std::string> told_;
  datasets::FreshNotices tell_of_batch_;
};

}  // namespace tessera
