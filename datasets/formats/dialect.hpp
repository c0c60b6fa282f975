// How a delimited table is written, judged from its first rows.
#pragma once

#include "datasets/formats/cell_text.hpp"
#include "datasets/formats/source.hpp"

namespace tessera::datasets {

struct TableStart {
  const std::string& path;
  std::string_view text;  // whole lines, from the layout's beginning
  char line_end;
  const Notation& notation;
  bool is_arff = false;
};

// Whether a cell is a number, an amount, a date or a time.
bool is_ordered(const std::string& cell, const Notation& notation);

char find_separator(const TableStart& start, const Reading& reading, const Schema* known);

// Sets the width and the names, and moves the beginning past titles and the header, whose cells it
// returns. Throws InputError if the first row may as well be a header as not.
std::vector<std::string> find_header(const TableStart& start, char separator,
                                     const Reading& reading, const Schema* known, Layout& layout);

}  // namespace tessera::datasets
