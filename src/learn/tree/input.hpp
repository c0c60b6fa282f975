// A job's training rows on their way to a RowStore: from files, or from a pipe a batch at a time.
// The bins and the scale are fitted on the files, or on the pipe's first batch.
#pragma once

#include "jobs/kind.hpp"
#include "learn/training_data.hpp"
#include "learn/tree/row_blocks.hpp"
#include "learn/tree/row_store.hpp"
#include "learn/tree/scale.hpp"

namespace tessera::tree {

// All members that are not const are collective.
class Input {
 public:
  // Throws InputError. If the tree is to choose its size, and there are rows enough, some are kept
  // out for that.
  Input(Context& context, const Settings& settings, Seconds& seconds);

  TrainingData& data() { return data_; }
  [[nodiscard]] const TrainingData& data() const { return data_; }
  [[nodiscard]] const datasets::Table& table() const { return data_.table(); }
  [[nodiscard]] const datasets::Partition& partition() const { return data_.partition(); }
  [[nodiscard]] const datasets::Target& target() const { return target_; }
  [[nodiscard]] const Binning& binning() const { return binning_; }
  [[nodiscard]] const Scale& scale() const { return *scale_; }
  [[nodiscard]] const std::vector<bool>& had_missing() const { return had_missing_; }
  [[nodiscard]] RowStore::Form form() const;
  [[nodiscard]] std::uint64_t max_own_rows() const {
    return blocks_ ? table().rows() : table().own_rows();
  }
  [[nodiscard]] int picks() const {
    return settings_.picks_among(binning_.features().size(), target_.is_regression());
  }

  // Whether a GPU is worth its start for an ensemble of so many trees.
  [[nodiscard]] bool gpu_pays_for(double trees) const;

  // Whether some rows are kept out to prune on.
  [[nodiscard]] bool has_tuning_rows() const { return tuning_share_ > 0; }
  // Starts again, with those as training rows too.
  void take_tuning_rows();

  // Adds some more of this rank's rows, and returns whether all are in.
  bool load(RowStore& store);
  [[nodiscard]] double loaded_share() const {
    return static_cast<double>(std::min(next_batch_, max_batches_)) /
           static_cast<double>(max_batches_);
  }
  // Only streaming histograms have them.
  [[nodiscard]] const RowBlocks* blocks() const { return blocks_ ? &*blocks_ : nullptr; }
  void tell_of_idle_ranks(std::int64_t ranks);
  [[nodiscard]] bool has_several_batches() const { return rows_ > table().rows(); }
  // Moves to the pipe's next batch, whose new classes join the target. False if there is none.
  bool next_batch();

  // Once loaded: the sums of all ranks' rows; in regression, also of weight times target squared.
  [[nodiscard]] const std::vector<Sum>& sums() const { return sums_; }
  [[nodiscard]] double squares() const {
    return 0x1p30 * static_cast<double>(squares_[1]) + static_cast<double>(squares_[0]);
  }
  // The numbers of this rank's rows are kept only for an ensemble.
  [[nodiscard]] const RowNumbers& numbers() const { return numbers_; }
  // The share of the heaviest class: among the training rows, or among boosting's validation rows.
  [[nodiscard]] double baseline(bool of_validation) const;

 private:
  void fit();
  void fit_loss();
  void reduce_sums();
  void begin_table();
  [[nodiscard]] std::pair<std::size_t, std::size_t> batches_of(int rank) const;
  bool read_next_batch();
  void add_new_values();
  struct BatchSums;
  [[nodiscard]] BatchSums weigh(const datasets::Batch& batch, std::uint32_t* rows,
                                kernel::Term* terms) const;
  void add(std::span<const datasets::Batch> batches, RowStore& store);

  const kernels::Device& device_;
  const Settings& settings_;
  Seconds& seconds_;
  TrainingData data_;
  double tuning_share_;
  datasets::Profile profile_;  // while it is needed
  datasets::Target target_;
  Binning binning_;
  std::optional<Scale> scale_;
  std::vector<bool> had_missing_;
  std::vector<int> directions_;  // of the features' monotone constraints

  std::optional<RowBlocks> blocks_;
  std::uint64_t first_row_ = 0, end_row_ = UINT64_MAX;  // With blocks, this rank takes only these.
  std::size_t next_batch_ = 0, max_batches_ = 0;  // The latter is that of the rank with the most.
  std::vector<Sum> sums_, validation_sums_;
  RowNumbers numbers_;
  // The low 30 bits of each square, and the rest; then the rows that are too light to count.
  std::array<Sum, 3> squares_{};
  std::uint64_t rows_ = 0;
};

// Reads the tables as a job on so many ranks would.
inline void check_input(Context& context, const Parameters& given, JobCheck how) {
  if (!how.reads_all) return;
  Seconds seconds;
  const Settings settings(given);
  Input(context, settings, seconds).tell_of_idle_ranks(how.ranks);
}

}  // namespace tessera::tree
