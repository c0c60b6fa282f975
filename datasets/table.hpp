// A file of rows in any format, read in batches. It need not fit in memory.
#pragma once

#include <functional>
#include <span>

#include "core/error.hpp"
#include "datasets/categories.hpp"
#include "datasets/schema_scan.hpp"
#include "datasets/selection.hpp"

namespace tessera::datasets {

// The lines of a table that hold cells, and yet are not learnt from or scored on.
struct LeftOut {
  std::uint64_t unlabelled = 0, bad_lines = 0, commented_out = 0;

  void operator+=(const LeftOut& more);
  void fields(Archive& a) {
    a("unlabelled", unlabelled)("bad_lines", bad_lines)("commented_out", commented_out);
  }
};

class Table {
 public:
  // A reader that can take `Batch::borrowed` gets typed columns without their becoming doubles.
  // With `on_gpu`, plain numbers that lie on the readers' GPU are borrowed there.
  enum class Values : std::uint8_t { copied, borrowed, on_gpu };

  // Collective. Reads the file through once, and throws InputError, with its line, for anything
  // broken or ambiguous. With `known`, the columns are those of a training table; categories that
  // it lacks follow its own.
  Table(const Readers& readers, const std::string& path, Reading reading,
        const Schema* known = nullptr)
      : Table(readers, std::vector{path}, std::move(reading), known) {}
  // The rows of files that have the same columns, one after another.
  Table(const Readers& readers, const std::vector<std::string>& paths, Reading reading,
        const Schema* known = nullptr);

  [[nodiscard]] const std::string& path() const { return path_; }
  [[nodiscard]] const std::string& format() const { return layout_.format; }
  [[nodiscard]] const Schema& schema() const { return selection_.schema; }
  // For each of the file's columns, the feature that it is, or `Selection::unused`.
  [[nodiscard]] const std::vector<int>& features_of_columns() const {
    return selection_.feature_of;
  }
  // Those of `Reading::keep`, in its order.
  [[nodiscard]] const std::vector<KeptColumn>& kept_columns() const { return selection_.kept; }
  [[nodiscard]] bool has_labels() const { return selection_.label.has_value(); }
  // Throws InputError, saying how to give them, if it has none.
  void require_labels() const;
  [[nodiscard]] std::uint64_t rows() const { return scan_.rows; }
  // The cells that the file spells out, which are few if it is sparse.
  [[nodiscard]] std::uint64_t cells() const { return scan_.cells; }
  [[nodiscard]] std::size_t batches() const { return scan_.blocks.size(); }
  [[nodiscard]] bool is_sparse() const { return layout_.is_sparse; }
  [[nodiscard]] LeftOut left_out() const {
    return {unlabelled_, scan_.bad_lines.count, scan_.comments.count};
  }
  // Whether its features are all identifiers, which then have not been left out.
  [[nodiscard]] bool has_only_identifiers() const { return has_only_identifiers_; }
  // A label that is one number under two spellings, as in "2.5 and 2.50"; or else nothing.
  [[nodiscard]] std::string label_spelt_twice() const;
  [[nodiscard]] bool is_first_revision() const { return is_first_revision_; }
  // The decimal mark that its numbers show beyond doubt, or else 0.
  [[nodiscard]] char decimal_mark() const { return decimal_; }
  // What the first file says of itself.
  [[nodiscard]] const Layout& layout() const { return layout_; }
  // What the user should know of how it was read.
  [[nodiscard]] const std::vector<std::string>& notices() const { return notices_; }

  // Visits this rank's share of the batches in order: of n ranks, every nth from `first` plus its
  // own number.
  void read_share(const std::function<void(const Batch&)>& visit, std::size_t first = 0,
                  std::size_t end = nowhere, Values values = Values::copied) const;
  // The same for all of the batches, on every rank that asks. `visit` may keep them.
  void read_all(const std::function<void(Batch&)>& visit, std::size_t first = 0,
                std::size_t end = nowhere) const;
  // Collective. Returns the next few batches from `first` on to every rank. Each parses some of
  // them.
  [[nodiscard]] std::vector<Batch> read_shared(std::size_t first) const;
  // Visits those of the batches that this rank scanned, and so may have kept: in order, some at a
  // time, from the `first` of its own. They may be borrowed. No rank has more than
  // `max_own_batches`.
  void read_own(const std::function<void(std::span<const Batch>)>& visit, std::size_t first,
                std::size_t end, Values values = Values::borrowed) const;
  [[nodiscard]] bool lends_on_gpu() const;
  [[nodiscard]] std::size_t max_own_batches() const { return max_own_; }
  [[nodiscard]] std::uint64_t own_rows() const;
  // Visits all of its own, several at once. Visits with the same `worker`, which is below
  // `workers`, never overlap. Of several errors, the earliest batch's is thrown.
  void read_own_together(int workers, const std::function<void(const Batch&, int worker)>& visit,
                         Values values = Values::copied) const;
  // Frees what it has kept. Later passes read the files again.
  void forget() { block_cache_->clear(); }
  // Batches differ with the ranks, so a checkpoint keeps a row's number.
  [[nodiscard]] std::size_t batch_of(std::uint64_t row) const;
  [[nodiscard]] std::uint64_t rows_before(std::size_t batch) const {
    return batch < batches() ? scan_.blocks[batch].first_row : rows();
  }
  // The batch that holds a row.
  [[nodiscard]] Batch batch_with(std::uint64_t row) const;

  // "file:line", for one of a batch's places.
  [[nodiscard]] std::string where(std::uint64_t place) const;

 private:
  void open(const std::vector<TablePart>& parts, const Reading& reading, const Schema* known);
  void tell_skipped();
  [[nodiscard]] Piece load(const Block& block, std::uint64_t end, bool on_gpu) const;
  void select(const Reading& reading, const Schema* known);
  void scan_files();
  void place_indices(const Reading& reading, const Schema* known);
  // These are in table_types.cpp. Those that return a bool say whether to scan the file again.
  void choose_uses(const Reading& reading, const Schema* known);
  void settle_types(Reading reading, const Schema* known);
  [[nodiscard]] std::size_t use_of(std::size_t number) const;
  [[nodiscard]] std::optional<ScannedColumn> scanned(std::size_t number, const Reading& reading,
                                                     bool is_known);
  [[nodiscard]] std::vector<std::size_t> columns_with_words() const;
  bool type_columns(const Reading& reading, bool is_known);
  bool settle_decimal_mark(Reading& reading, const Schema* known);
  void leave_out_identifiers(const Reading& reading);
  void refuse_hidden_index(const Reading& reading, const Schema& known) const;
  void list_words(const Reading& reading, bool is_known);
  [[nodiscard]] std::vector<std::size_t> every(std::size_t stride, std::size_t first,
                                               std::size_t end) const;
  [[nodiscard]] bool keeps_columns() const;

  void read_in_order(std::span<const std::size_t> numbers, const std::function<void(Batch&)>& visit,
                     Values values = Values::copied) const;
  [[nodiscard]] std::vector<Batch> read(std::span<const std::size_t> numbers, Values values) const;
  void read_together(std::span<const std::size_t> numbers, Values values,
                     const std::function<void(Batch&, int)>& visit) const;
  [[nodiscard]] Batch arrange(Piece piece, const Block& block, Values values) const;
  [[nodiscard]] Cells parse(Piece piece, const Block& block) const;
  void take_verbatim(std::vector<KeptCell> cells, Batch& batch) const;
  void arrange_typed(Cells& cells, Values values, Batch& batch) const;
  [[nodiscard]] InputError error_at(std::uint64_t place, const std::string& message) const;

  Readers readers_;
  std::string path_;
  std::vector<std::string> names_;
  std::uint64_t lines_left_out_;
  Sources sources_;
  Layout layout_;
  Selection selection_;
  Uses uses_;
  SchemaScan scan_;
  std::unique_ptr<BlockCache> block_cache_;
  std::vector<std::size_t> own_;  // the numbers of this rank's blocks
  std::size_t max_own_ = 0;
  std::vector<std::size_t> counters_;             // the columns that may only count the rows
  std::map<std::size_t, CategoryCodes> codes_;    // of each column of text
  std::map<std::size_t, Column> written_values_;  // the other columns that have words
  char decimal_ = 0;
  std::uint64_t unlabelled_ = 0;
  bool has_only_identifiers_ = false;
  bool is_first_revision_ = false;
  std::vector<std::string> notices_;
};

// Throws what opening a Table of them would, as far as the files' first lines show.
void check_first_lines(const std::vector<std::string>& paths, const Reading& reading);
// What a Table's first file says of itself, without a scan of its rows.
Layout first_layout(const std::string& path, const Reading& reading, const Schema& known);

}  // namespace tessera::datasets
