// A file of rows in any format, read in batches and never held whole.
#pragma once

#include <functional>

#include "core/error.hpp"
#include "datasets/selection.hpp"
#include "datasets/survey.hpp"

namespace tessera::datasets {

class Table {
 public:
  // Collective. Reads the file through once, and throws InputError, with its line, for anything
  // broken or ambiguous. With `known`, the columns are those of a training table; categories that
  // it lacks follow its own.
  Table(const Readers& readers, const std::string& path, Reading reading,
        const Schema* known = nullptr);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& format() const { return source_->layout.format; }
  [[nodiscard]] const Schema& schema() const { return selection_.schema; }
  [[nodiscard]] bool has_labels() const { return selection_.label.has_value(); }
  // Throws InputError, saying how to give them, if it has none.
  void require_labels() const;
  [[nodiscard]] std::uint64_t rows() const { return survey_.rows; }
  // The cells that the file spells out, which are few if it is sparse.
  [[nodiscard]] std::uint64_t cells() const { return survey_.cells; }
  [[nodiscard]] std::size_t batches() const { return survey_.blocks.size(); }
  // What was taken for granted, for the user to see.
  [[nodiscard]] const std::vector<std::string>& notices() const { return notices_; }

  // Visits this rank's share of the batches in order: of n ranks, every nth from its own number.
  void read_share(const std::function<void(const Batch&)>& visit) const;
  // The batch that holds a row.
  [[nodiscard]] Batch batch_with(std::uint64_t row) const;

  // "file:line", for one of a batch's places.
  [[nodiscard]] std::string where(std::uint64_t place) const;

 private:
  void select(const Reading& reading, const Schema* known);
  void take_survey();
  void place_indices(const Reading& reading, const Schema* known);
  bool find_text_columns(bool known);
  void check_marks() const;
  void list_categories();
  [[nodiscard]] Batch arrange(Cells cells, const Block& block) const;
  [[nodiscard]] InputError error_at(std::uint64_t place, const std::string& message) const;

  Readers readers_;
  std::string path_;
  std::unique_ptr<Source> source_;
  Selection selection_;
  Uses uses_;
  Survey survey_;
  std::map<std::size_t, std::unordered_map<std::string, double>> codes_;  // of each text column
  std::vector<std::string> notices_;
};

}  // namespace tessera::datasets
