// A source whose columns have types, such as HDF5, Parquet or a program's arrays. Plain numbers
// stay in their own type until a batch is made of them; only the other columns are parsed.
#pragma once

#include "datasets/formats/cell_text.hpp"
#include "datasets/formats/source.hpp"

namespace tessera::datasets {

class TypedSource : public Source {
 public:
  Piece load(std::uint64_t begin, std::uint64_t until, const Demand& demand) final;
  [[nodiscard]] Cells parse(Piece piece, const Uses& uses) const override;
  [[nodiscard]] std::vector<KeptCell> kept_cells(const Layout& whole, const Piece& piece,
                                                 const Cells& cells,
                                                 std::span<const KeptColumn> columns) const final;
  [[nodiscard]] bool is_parsed(std::size_t column, Use use) const final;

 protected:
  explicit TypedSource(const Reading& reading)
      : notation_(0, reading.missing_marks), needs_places_(reading.needs_places) {}

  void set_shape(const std::string& path, std::uint64_t rows, std::uint64_t width,
                 const Reading& reading);
  // Takes the names and types of a frame's columns.
  void describe_frame(std::span<const Rows::Column> columns);

  // The end of the longest block that can start at that row.
  [[nodiscard]] virtual std::uint64_t limit_of(std::uint64_t /*row*/) const { return nowhere; }
  // One thread calls this, and any may then call what it returns, once.
  virtual std::function<TypedBlock()> fetch(std::uint64_t first, std::size_t rows,
                                            const Demand& demand) = 0;

  std::vector<bool> has_categories_;  // for each column; it may be left short
  Notation notation_;

 private:
  void make_words(const TypedColumn& column, std::size_t number, Use use, double* cell,
                  std::size_t step, Cells& cells) const;

  bool needs_places_;
};

}  // namespace tessera::datasets
