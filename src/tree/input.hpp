// A job's training rows on their way to a RowStore: from files, or from a pipe a batch at a time.
// The bins and the scale are fitted on the files, or on the pipe's first batch.
#pragma once

#include "datasets/pipe.hpp"
#include "mpi/context.hpp"
#include "tree/cached_scores.hpp"
#include "tree/grower.hpp"

namespace tessera::tree {

// All members that are not const are collective.
class Input {
 public:
  // Throws InputError. If the tree is to choose its size, and there are rows enough, some are kept
  // out for that.
  Input(Context& context, const Options& options, const Settings& settings, Seconds& seconds);

  [[nodiscard]] const datasets::Table& table() const { return *table_; }
  [[nodiscard]] const datasets::Partition& partition() const { return partition_; }
  [[nodiscard]] const datasets::Target& target() const { return target_; }
  [[nodiscard]] const Binning& binning() const { return binning_; }
  [[nodiscard]] const Scale& scale() const { return *scale_; }
  [[nodiscard]] const std::vector<bool>& had_missing() const { return had_missing_; }
  [[nodiscard]] RowStore::Form form() const;

  // Whether some rows are kept out to prune or to validate on.
  [[nodiscard]] bool has_tuning_rows() const { return tuning_share_ > 0; }
  // Starts again, with those as training rows too.
  void take_tuning_rows();

  // Adds some more of this rank's rows, and returns whether all are in.
  bool load(RowStore& store);
  [[nodiscard]] double loaded_share() const {
    return static_cast<double>(std::min(next_batch_, table_->most_own_batches())) /
           static_cast<double>(table_->most_own_batches());
  }
  [[nodiscard]] bool batch_has_come() const { return pipe_->has_come(); }
  [[nodiscard]] bool has_several_batches() const { return rows_ > table_->rows(); }
  // Moves to the pipe's next batch, whose new classes join the target. False if there is none.
  bool next_batch();
  // How far the pipe has been read; null for files.
  [[nodiscard]] Json bookmark() const;
  // Passes over the batches before a bookmark. Throws InputError if they are not the same.
  void seek(const Json& bookmark);

  // Once loaded: the sums of all ranks' rows; in regression, also of weight times target squared.
  [[nodiscard]] const std::vector<Sum>& sums() const { return sums_; }
  // Throws InputError unless they are a checkpoint's.
  void require_sums(const std::vector<Sum>& saved) const;
  [[nodiscard]] double squares() const {
    return 0x1p30 * static_cast<double>(squares_[1]) + static_cast<double>(squares_[0]);
  }
  // Of this rank's rows; only an ensemble has them.
  [[nodiscard]] const RowNumbers& numbers() const { return numbers_; }
  [[nodiscard]] const datasets::LeftOut& left_out() const { return left_out_; }
  // The share of the heaviest class: among the training rows, or among boosting's validation rows.
  [[nodiscard]] double baseline(bool of_validation) const;

 private:
  void fit();
  void finish_loading();
  void begin_table();
  std::unique_ptr<datasets::Table> next_table();
  void take_in_batch();
  struct Lot;
  [[nodiscard]] Lot weigh(const datasets::Batch& batch, std::uint32_t* rows,
                          kernel::Term* terms) const;
  void add(std::span<const datasets::Batch> batches, RowStore& store);

  Context& context_;
  Options options_;
  const Settings& settings_;
  Seconds& seconds_;
  datasets::Readers readers_;
  std::unique_ptr<datasets::Pipe> pipe_;
  std::unique_ptr<datasets::Table> table_;
  double tuning_share_;
  datasets::Partition partition_;
  datasets::Profile profile_;  // while it is needed
  datasets::Target target_;
  Binning binning_;
  std::unique_ptr<Scale> scale_;
  std::vector<bool> had_missing_;
  datasets::FreshNotices tell_;

  std::size_t next_batch_ = 0;
  std::vector<Sum> sums_, validation_sums_;
  RowNumbers numbers_;
  // The low 30 bits of each square, and the rest; then the rows that are too light to count.
  std::array<Sum, 3> squares_{};
  datasets::LeftOut left_out_;
  std::uint64_t rows_ = 0;
};

// Collective. Null if there is no --test.
std::unique_ptr<datasets::Table> open_tests(Context& context, const Options& options,
                                            const Input& input);
// As in a JobKind.
void check_input(Context& context, const Options& options, const Settings& settings,
                 bool reads_all);

}  // namespace tessera::tree
