// One file of rows, whatever its format. One thread loads its blocks, and any may parse them.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "datasets/formats/bytes.hpp"
#include "datasets/formats/cells.hpp"
#include "datasets/parts.hpp"
#include "datasets/reading.hpp"
#include "datasets/schema.hpp"

namespace tessera::datasets {

// What a file says of itself at its start.
struct Layout {
  std::string format;
  char separator = 0;
  bool has_lines = true;                // or else numbered rows
  std::size_t width = 0;                // 0 for LIBSVM, whose columns are their file's indices
  std::vector<std::int64_t> row_shape;  // of an array's rows, which are read flat
  bool is_sparse = false;
  bool is_in_memory = false;
  std::optional<int> gpu;  // in whose memory its features are
  bool is_typed = false;   // as a TypedSource with dense rows is
  bool is_frame = false;   // so that, as in delimited text, a column may only tell the rows apart
  std::vector<std::string> names;
  std::optional<int> first_index;    // as in Schema
  std::size_t unnamed_columns = 0;   // at the start of a header that names the others
  bool numbers_rows = false;         // whether the first of those looks like an index at its start
  std::size_t trailing_indices = 0;  // columns at the end that pandas has as its index
  std::map<std::size_t, std::string> unreadable;  // what such columns hold, as in "lists"
  std::vector<std::size_t> integers;  // columns that have that type, in a format that has dates too
  std::vector<std::size_t> codes;     // columns that it declares categorical
  std::map<std::size_t, Column> declared;  // columns of numbers with a calendar or a unit
  // As the first rows of delimited text show: the columns that hold numbers or dates, and whether
  // all cells are in quotes, which then say nothing about a cell.
  std::vector<bool> holds_values;
  bool quotes_all = false;
  // Labels apart from the columns, and whether the format has them so, even if this file does not.
  std::optional<std::string> label_name;
  bool labels_apart = false;
  bool has_weights = false;          // apart from the columns
  std::vector<std::string> classes;  // all that its labels may be, in order, if it says
  bool points_may_group = false;
  std::optional<Schema> origin;  // of the file that it was converted from

  // Offsets are in bytes of text, or in rows. `end` is known only if any offset is quick to reach.
  std::uint64_t begin = 0;
  std::optional<std::uint64_t> end;
  std::uint64_t block = 1;
  std::uint64_t first_line = 1;
  std::vector<std::string> notices;
};

// How a column's cells are taken. The last use is that of labels apart from the columns.
enum class Use : std::uint8_t {
  any,
  number,  // a row with a word there is a bad line, unless the source `accepts` that word
  label,   // as `any`; text notes the spellings of fractions, and a typed source parses it
  text,
  spelt,  // as `text`, for a column whose type is still open; a typed source spells only long
          // integers
  none
};
using Uses = std::vector<Use>;

class BlockCache;

// What a pass wants of a typed source.
struct Demand {
  [[nodiscard]] bool has_any() const { return std::ranges::count(columns, true) > 0; }

  std::vector<bool> columns;
  int threads;
  BlockCache& cache;
  std::uint64_t end = nowhere;  // of the rows that this rank will come to
  bool on_gpu = false;          // whether the columns may stay there
};

struct Piece {
  std::uint64_t begin = 0, end = 0;
  std::string bytes = {};
  Cells cells = {};                             // as far as loading makes them
  std::function<TypedBlock()> typed = nullptr;  // what it leaves to parsing
};

class Source {
 public:
  virtual ~Source() = default;

  // The rows that start from `begin`, where one does, to before `until`. Empty at the file's end.
  virtual Piece load(std::uint64_t begin, std::uint64_t until, const Demand& demand) = 0;
  [[nodiscard]] virtual Cells parse(Piece piece, const Uses& uses) const = 0;
  // Some columns of the rows that `parse` has made of a piece, as the file has them. `whole` is the
  // layout of the table that this file is a part of.
  [[nodiscard]] virtual std::vector<KeptCell> kept_cells(
      const Layout& whole, const Piece& piece, const Cells& cells,
      std::span<const KeptColumn> columns) const = 0;
  // Where the first row from `offset` on starts, unless `offset` lies within quotes.
  virtual std::uint64_t guess_start(std::uint64_t offset) { return offset; }

  // The file that its blocks come from, if they are read as they are needed.
  virtual Bytes* file() { return nullptr; }

  // For delimited text, once its numbers have shown their decimal mark.
  virtual void set_decimal(char /*mark*/) {}

  // Whether the column's cells must be looked at one by one, as they may hold words.
  [[nodiscard]] virtual bool is_parsed(std::size_t /*column*/, Use /*use*/) const { return true; }

  Layout layout;
  std::function<bool(std::size_t column, std::string_view word)> accepts = [](auto...) {
    return false;
  };
};

// The content decides the format. `known` helps to tell a header from a row. Throws InputError.
std::unique_ptr<Source> open_source(const TablePart& part, const Reading& reading,
                                    const Schema* known);

std::unique_ptr<Source> open_delimited(Bytes bytes, const Reading& reading, const Schema* known);
std::unique_ptr<Source> open_libsvm(Bytes bytes, const Reading& reading, const Schema* known);
std::unique_ptr<Source> open_lines(Bytes bytes, const Reading& reading, const Schema& known);
std::unique_ptr<Source> open_idx(Bytes bytes, const Reading& reading);
std::unique_ptr<Source> open_hdf5(Bytes bytes, const Reading& reading, const Schema* known);
std::unique_ptr<Source> open_npy(Bytes bytes, const Reading& reading);
std::unique_ptr<Source> open_npz(const std::string& path, const Reading& reading);
std::unique_ptr<Source> open_arrow(const Bytes& bytes, bool is_parquet, const Reading& reading,
                                   std::vector<PartitionKey> keys);
std::unique_ptr<Source> open_borrowed(const std::string& name, const Reading& reading);

bool looks_like_libsvm(std::string_view start, const Reading& reading);
bool looks_like_lines(std::string_view start, const Reading& reading, const Schema* known);
bool looks_like_idx(std::string_view start);
bool looks_like_npy(std::string_view start);

// A source of lines, which may run on within quotes if `separator` is set.
class TextSource : public Source {
 public:
  TextSource(Bytes bytes, const Reading& reading);
  Piece load(std::uint64_t begin, std::uint64_t until, const Demand& /*demand*/) override {
    return rows_from(begin, until);
  }
  std::uint64_t guess_start(std::uint64_t offset) override;
  Bytes* file() override { return &bytes_; }

 protected:
  // A piece always ends in a line end.
  Piece rows_from(std::uint64_t begin, std::uint64_t until);
  // The lines of a piece on which its rows start, counted from 0.
  static std::vector<std::uint64_t> lines_of(const Piece& piece, const Cells& cells);

  Bytes bytes_;
  char line_end_ = '\n';
  char separator_ = 0;

 private:
  [[nodiscard]] std::size_t row_end(std::string_view text, std::size_t from, bool is_all) const;
};

}  // namespace tessera::datasets
