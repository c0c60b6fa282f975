// The training rows in order, encoded a few at a time: from files, or from a pipe a batch at a
// time. Every rank gets every row. The encoder is fitted on the files, or on the pipe's first
// batch.
#pragma once

#include <deque>

#include "learn/art/encoder.hpp"
#include "learn/training_data.hpp"

namespace tessera::art {

struct EncodedBatch {
  kernel::RowStore rows;
  std::vector<int> classes;            // Each row's class, or -1 if it has none.
  std::vector<std::uint64_t> numbers;  // Each row's number in the input, from 1.
};

// All members that are not const are collective.
class Feed {
 public:
  // Where the feed stands, for a checkpoint.
  struct Bookmark {
    void fields(Archive& a);

    std::uint64_t row = 0;  // It counts within the current table.
    bool has_ended = false;
    std::vector<std::string> classes;
    CellWarnings warnings;
    std::uint64_t unlabelled = 0, empty = 0;
    std::optional<datasets::Pipe::Bookmark> pipe;
  };

  // Throws InputError.
  Feed(Context& context, const Settings& settings);

  TrainingData& data() { return data_; }
  [[nodiscard]] const TrainingData& data() const { return data_; }
  [[nodiscard]] const datasets::Table& table() const { return data_.table(); }
  [[nodiscard]] const datasets::Schema& schema() const { return schema_; }
  [[nodiscard]] const Encoder& encoder() const { return encoder_; }
  // Without supervision they only describe the categories, and are none if they are too many.
  [[nodiscard]] const std::vector<std::string>& classes() const { return state_.classes; }

  // Encodes up to `most` further rows. There are none while a pipe waits for its writer.
  EncodedBatch take(std::size_t most);
  [[nodiscard]] bool has_ended() const { return state_.has_ended; }
  [[nodiscard]] std::uint64_t rows_taken() const { return rows_before_ + state_.row; }
  // Tells the user of the rows' warnings, the first time, and starts again.
  void rewind(bool is_first_time);

  // Visits this rank's share of the labelled training rows again. Of a pipe, only the latest
  // are kept.
  void revisit(const std::function<void(const kernel::Rows&)>& visit) const;

  [[nodiscard]] Bookmark bookmark() const;
  // Throws InputError if a pipe does not bring the same lines again.
  void seek(const Bookmark& bookmark);

 private:
  void name_classes(const datasets::Profile& profile);
  bool next_table();
  void keep_table();
  [[nodiscard]] kernel::RowStore labelled_rows(
      const datasets::Batch& batch, const std::function<double(std::size_t)>& class_in) const;
  int class_of(double label);
  void add(const datasets::Batch& batch, std::size_t first, std::size_t end, EncodedBatch& encoded);

  Context& context_;
  const Settings& settings_;
  TrainingData data_;
  datasets::Schema schema_;
  Encoder encoder_;
  Bookmark state_;  // Its `unlabelled` and `pipe` are filled in only by `bookmark`.
  std::map<double, int> class_numbers_;              // The class of each label in this table.
  std::map<std::string, std::size_t> class_places_;  // It catches up with the classes on demand.

  std::deque<datasets::Batch> parsed_;
  std::deque<kernel::RowStore> kept_;  // a pipe's latest tables
  std::size_t kept_pairs_ = 0;
  std::uint64_t rows_before_ = 0;  // The rows of a pipe's earlier tables.
};

}  // namespace tessera::art
