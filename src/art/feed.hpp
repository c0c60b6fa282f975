// The training rows in order, encoded a few at a time: from files, or from a pipe a batch at a
// time. Every rank gets every row. The encoder is fitted on the files, or on the pipe's first
// batch.
#pragma once

#include <deque>

#include "art/encoder.hpp"
#include "datasets/pipe.hpp"
#include "mpi/context.hpp"

namespace tessera::art {

struct Meal {
  kernel::RowStore rows;
  std::vector<int> classes;            // of each; -1 for none
  std::vector<std::uint64_t> numbers;  // of each in the input, from 1
};

// All members that are not const are collective.
class Feed {
 public:
  // Throws InputError.
  Feed(Context& context, const Options& options, const Settings& settings);

  [[nodiscard]] const datasets::Table& table() const { return *table_; }
  [[nodiscard]] const datasets::Schema& schema() const { return schema_; }
  [[nodiscard]] const datasets::Partition& partition() const { return partition_; }
  [[nodiscard]] const Encoder& encoder() const { return encoder_; }
  // Without supervision they only describe the categories, and are none if they are too many.
  [[nodiscard]] const std::vector<std::string>& classes() const { return classes_; }

  // From the next `most` rows or fewer; none while a pipe waits for its writer.
  Meal take(std::size_t most);
  [[nodiscard]] bool has_ended() const { return has_ended_; }
  [[nodiscard]] std::uint64_t rows_taken() const { return rows_before_ + row_; }
  [[nodiscard]] datasets::LeftOut left_out() const;
  // Tells the user what was odd about the rows, the first time, and starts again.
  void rewind(bool is_first_time);

  // Visits this rank's share of the labelled training rows again. Of a pipe, only the latest
  // are kept.
  void revisit(const std::function<void(const kernel::Rows&)>& visit) const;

  [[nodiscard]] Json bookmark() const;
  // Throws InputError if a pipe does not bring the same lines again.
  void seek(const Json& bookmark);

 private:
  void name_classes(const datasets::Profile& profile, std::vector<std::string>& notices);
  [[nodiscard]] datasets::Profile profile() const;
  bool next_table();
  void keep_table();
  [[nodiscard]] kernel::RowStore labelled_rows(
      const datasets::Batch& batch, const std::function<double(std::size_t)>& class_in) const;
  int class_of(double label);
  void add(const datasets::Batch& batch, std::size_t first, std::size_t end, Meal& meal);

  Context& context_;
  const Settings& settings_;
  std::unique_ptr<datasets::Pipe> pipe_;
  std::unique_ptr<datasets::Table> table_;
  datasets::Schema schema_;
  datasets::Partition partition_{0, 0, 0, 0};
  Encoder encoder_;
  bool fits_unlabelled_;  // whether rows without a label count for it
  std::vector<std::string> classes_;
  std::map<double, int> class_numbers_;              // of this table's labels
  std::map<std::string, std::size_t> class_places_;  // of the first `placed_` classes
  std::size_t placed_ = 0;
  datasets::FreshNotices tell_;
  datasets::LeftOut left_out_;

  std::deque<datasets::Batch> parsed_;
  std::deque<kernel::RowStore> kept_;  // a pipe's latest tables
  std::size_t kept_pairs_ = 0;
  std::uint64_t rows_before_ = 0, row_ = 0;  // the last is within the table
  bool has_ended_ = false;
  Doubts doubts_;
  std::uint64_t empty_ = 0;
};

}  // namespace tessera::art
