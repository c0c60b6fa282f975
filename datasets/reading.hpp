// How a table is to be read, where the file does not say.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/parameters.hpp"

namespace tessera::datasets {

struct Layout;

struct Reading : InputContext {
  // The options for any table. `label_help` says what the label is to this command.
  void declare(Declarer& d) { declare_format(d, usual_label_help); }
  void declare_format(Declarer& d, const char* label_help);
  // The options that choose columns, where no model has chosen them.
  void declare_columns(Declarer& d);

  static const char* const usual_label_help;

  std::string format;  // these are empty, zero or unset where the file is to show it
  char separator = 0;
  char decimal = 0;
  std::optional<bool> header;
  std::optional<int> first_index;
  std::optional<std::size_t> date_order;
  std::optional<bool> ignores_case;
  std::size_t skip_lines = 0;
  std::vector<std::string> missing_marks;

  bool skips_bad_lines = false;
  bool keeps_empty_rows = false;  // where each row is to get a prediction
  bool ends_with_label = true;    // unless `label` says otherwise
  bool drops_label = false;       // whatever it holds
  bool needs_places = true;       // If not, rows of plain numbers without labels have none.
  bool keeps_totals = false;
  bool keeps_identifiers = false;  // but for an unnamed index
  bool has_numeric_label = false;  // as in regression
  bool has_label_lists = false;    // as in multi-label classification
  bool holds_symbols = false;      // every feature names categories, spelt as this file has them
  // For a part of a longer text: its name, the lines before it that the file lacks, and the layout
  // of the first part, whose head it repeats.
  std::string shown_name;
  std::uint64_t lines_left_out = 0;
  std::shared_ptr<const Layout> first_part;
  char mark_so_far = 0;  // the decimal mark that earlier parts have shown

  std::string label, weights;
  std::string labels_file, names_file;
  std::vector<std::string> ignore, categorical, include, text;
  std::vector<std::string> keep;  // the columns whose cells each batch also has as they are written

  std::size_t block_size = std::size_t{1} << 20;  // bytes of text, or cells of an array
};

}  // namespace tessera::datasets
