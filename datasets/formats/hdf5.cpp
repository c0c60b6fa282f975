// HDF5 with the rows in `X` and any labels in `y`. Tessera's own also names columns and categories.
#include <fmt/core.h>

#include <cmath>

#include "core/text.hpp"
#include "datasets/formats/cell_text.hpp"
#include "datasets/formats/source.hpp"
#include "datasets/write.hpp"
#include "store/arrays.hpp"
#include "store/damage.hpp"
#include "store/migrate.hpp"

namespace tessera::datasets {
namespace {

class Hdf5 final : public ArraySource {
 public:
  Hdf5(Bytes bytes, const Reading& reading, const Schema* known)
      : file_(bytes.path(), bytes.size() ? "" : std::string(bytes.at(0, nowhere))),
        notation_(0, reading.missing_marks) {
    const std::string& path = bytes.path();
    if (const auto kind = file_.own_text("kind"); kind && *kind != table_format.kind)
      throw InputError(fmt::format("{} holds {}, not a table", path, with_article(*kind)));
    file_.require_version(table_format.version);
    const auto x = file_.open("X");
    if (!x || x->is_text) {
      throw InputError(fmt::format(
          "{} has no dataset 'X' of numbers; an HDF5 table has its rows in X and its labels in y",
          path));
    }
    set_shape(path, x->rows, x->columns, reading);
    layout.format = "HDF5";
    if (const auto y = file_.open("y")) {
      if (y->rows != x->rows || y->columns != 1) {
        throw InputError(
            fmt::format("{}: y is {} x {}, and must hold one label for each of the {} rows of X{}",
                        path, y->rows, y->columns, x->rows,
                        y->columns == x->columns ? "; MATLAB's arrays must be transposed" : ""));
      }
      // A model that has the members of an enumeration as numbers gets them so.
      const bool wants_numbers = known != nullptr ? known->label_column().kind != Column::Kind::text
                                                  : reading.is_first_revision;
      text_labels_ = y->is_text || (y->has_names && !wants_numbers);
      if (y->has_names && text_labels_) layout.codes.push_back(layout.width);
      layout.label_name = "y";
    }
    if (const auto text = file_.own_text("schema"))
      adopt(path, store::undamaged(path, [&] {
              return store::migrated("schema", Document::parse(*text)).as<Schema>();
            }));
  }

  Piece load(std::uint64_t begin, std::uint64_t until) override {
    Piece piece = ArraySource::load(begin, until);
    Cells& cells = piece.cells;
    piece.make_values = file_.fetch("X", begin, cells.rows);
    if (text_labels_) {
      for (const std::string& label : file_.texts("y", begin, cells.rows))
        cells.labels.push_back(notation_.is_missing(label) ? missing : cells.words.cell(label));
    } else if (layout.label_name) {
      cells.labels = file_.numbers("y", begin, cells.rows);
      for (double& label : cells.labels) label = std::isnan(label) ? missing : label;
    }
    return piece;
  }

  [[nodiscard]] Cells parse(Piece piece, const Uses& uses) const override {
    Cells& cells = piece.cells;
    cells.values = piece.make_values();
    for (double& value : cells.values) value = std::isnan(value) ? missing : value;
    const auto spell = [&](const Column& column, Use use, double* cell, std::size_t stride) {
      const bool is_text = column.kind == Column::Kind::text;
      const bool spells = is_text || use == Use::text;
      for (std::size_t row = 0; row < cells.rows && (spells || !notation_.scans());
           ++row, cell += stride) {
        if (!is_text && notation_.marks_missing(*cell)) *cell = missing;
        if (!spells || std::isnan(*cell)) continue;
        if (is_text && !(*cell >= 0 && *cell < static_cast<double>(column.categories.size()))) {
          cells.fault = {cells.places[row],
                         fmt::format("column '{}' has no category {}", column.name, *cell)};
          return;
        }
        *cell = cells.words.cell(column.spell(*cell));
      }
    };
    const Column plain;
    for (std::size_t i = 0; i < cells.width; ++i)
      spell(own_.features.empty() ? plain : own_.features[i], uses[i], cells.values.data() + i,
            cells.width);
    if (layout.label_name)
      spell(own_.label ? *own_.label : plain, uses.back(), cells.labels.data(), 1);
    return std::move(cells);
  }

 private:
  void adopt(const std::string& path, Schema schema) {
    if (schema.features.size() != layout.width)
      throw InputError(fmt::format("{} is damaged: X has not the columns that it lists", path));
    layout.origin = own_ = std::move(schema);
    layout.first_index = own_.first_index;
    for (std::size_t i = 0; i < layout.width; ++i) {
      if (own_.named) layout.names.push_back(own_.features[i].name);
      if (own_.features[i].kind != Column::Kind::number) layout.codes.push_back(i);
      if (own_.features[i].calendar != Calendar::none || !own_.features[i].unit.empty())
        layout.declared[i] = own_.features[i];
    }
    if (own_.label && layout.label_name) {
      layout.label_name = own_.label->name;
      if (own_.label->kind != Column::Kind::number) layout.codes.push_back(layout.width);
      if (!own_.label->unit.empty()) layout.declared[layout.width] = *own_.label;
    }
  }

  store::ArrayReader file_;
  Notation notation_;
  Schema own_;
  bool text_labels_ = false;
};

}  // namespace

std::unique_ptr<Source> open_hdf5(Bytes bytes, const Reading& reading, const Schema* known) {
  return std::make_unique<Hdf5>(std::move(bytes), reading, known);
}

}  // namespace tessera::datasets
