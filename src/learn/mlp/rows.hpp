// Encoded rows that are spread over the ranks' devices. Each rank holds those that it has parsed.
// They are numbered in the table's order, and any rank can ask for any of them.
#pragma once

#include "core/exact_sum.hpp"
#include "learn/evaluate.hpp"
#include "learn/mlp/perceptron.hpp"
#include "mpi/context.hpp"

namespace tessera::mlp {

// Collective.
void add_over_ranks(Cluster& cluster, std::span<ExactSum> sums);

template <class T>
class SpreadRows {
 public:
  struct OnDevice {
    const T *values, *labels;
  };

  // This rank will hold at most `most` rows, of `pitch` values each. If they are weighted, each
  // label is followed by its row's weight.
  SpreadRows(Context& context, int pitch, std::size_t most, bool is_weighted);

  // Takes the rows of the table's batch that begins at `first_row`. Batches must come in order.
  void add(std::uint64_t first_row, const std::vector<T>& values, const std::vector<T>& labels);
  // Collective. It must follow the last `add`.
  void complete();

  [[nodiscard]] std::int64_t count() const { return count_; }  // on all ranks
  [[nodiscard]] int label_pitch() const { return static_cast<int>(label_pitch_); }
  // Collective. Each number becomes its row's place in the result, which lasts until the next call.
  // Consecutive numbers get consecutive places.
  OnDevice fetch(std::span<std::int64_t> numbers);
  // Collective. Returns NaN if there are no rows.
  [[nodiscard]] double mean_loss(const kernel::Net<T>& net, kernel::Loss loss) const;
  // This rank's rows, with the labels and the predictions in the target's own unit.
  [[nodiscard]] PredictedRows predict(const kernel::Net<T>& net, const Perceptron& shape) const;

 private:
  struct Run {
    std::int64_t first, count;  // `first` is the table's row until `complete` makes it a number.
    std::int64_t rank, place;
  };

  [[nodiscard]] std::size_t own_rows() const { return own_labels_.size() / label_pitch_; }
  [[nodiscard]] std::string rows_for(const std::string& request);

  Context& context_;
  std::size_t pitch_, label_pitch_;
  kernels::Buffer<T> values_, labels_, sent_, fetched_values_, fetched_labels_;
  kernels::Buffer<int> asked_;
  std::vector<T> own_labels_;
  std::vector<Run> runs_;
  std::int64_t count_ = 0;
  double weight_ = 0;  // of all ranks' rows
};

}  // namespace tessera::mlp
