// Cells exactly as a file has them, for the columns that are copied to an output.
#pragma once

#include <span>

#include "datasets/formats/cell_text.hpp"
#include "datasets/formats/source.hpp"

namespace tessera::datasets {

// Each of these gives the kept columns' cells, row by row. `layout` is the whole table's.

// From the text of a piece, in which `lines` are those on which the rows start, counted from 0.
std::vector<KeptCell> delimited_cells(CellScanner scanner, const Layout& layout, char line_end,
                                      std::string_view text, std::span<const std::uint64_t> lines,
                                      std::span<const KeptColumn> columns);
std::vector<KeptCell> libsvm_cells(const Layout& layout, char line_end, std::string_view text,
                                   std::span<const std::uint64_t> lines,
                                   std::span<const KeptColumn> columns);
// From the typed columns or the sparse rows of a source without text.
std::vector<KeptCell> typed_cells(const Layout& layout, const Cells& cells,
                                  std::span<const KeptColumn> columns);

}  // namespace tessera::datasets
