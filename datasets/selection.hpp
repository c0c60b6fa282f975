// Which of a file's columns are features and which is the label: as the user chooses them, or as
// a known schema has them.
#pragma once

#include "datasets/formats/source.hpp"

namespace tessera::datasets {

// Columns are numbered from 0 in the file; the number `layout.width` is of labels apart from them.
struct Selection {
  static constexpr int unused = -1;

  Schema schema;                // without a known one, all but the columns' kinds and categories
  std::vector<int> feature_of;  // for each column
  std::optional<std::size_t> label, weight;
  Column weight_column;
  std::vector<std::size_t> asked_for;  // as features, whatever they hold
  std::vector<KeptColumn> kept;
  std::vector<KeptColumn> texts;  // the features that are free text, in the schema's order
  std::vector<std::string> notices;

  // Returns null if the column is unused.
  [[nodiscard]] Column* column(std::size_t number);
  // The columns whose cells are taken as they are written: those that are kept, and then the texts.
  [[nodiscard]] std::vector<KeptColumn> verbatim() const;
  void leave_out_identifier(std::size_t number);
};

// `known` may be null. Throws InputError.
Selection select_columns(const std::string& path, const Layout& layout, const Reading& reading,
                         const Schema* known);

// Throws InputError if a column that is in use has a type that no cell can hold.
void require_readable(const std::string& path, const Layout& layout, Selection& selection);
// Throws InputError if a file has numbers where the table has dates, or dates where it has times.
void require_like_types(const std::string& path, const Layout& layout, Selection& selection);

}  // namespace tessera::datasets
