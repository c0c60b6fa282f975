#include "datasets/first_rows.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/text.hpp"
#include "datasets/words.hpp"

namespace tessera::datasets {
namespace {

constexpr std::size_t first_bytes = 1 << 16;
constexpr std::size_t few_classes = 20;

bool counts_rows(const Cells& cells, std::size_t least_rows) {
  if (cells.rows < least_rows || (cells.values[0] != 0 && cells.values[0] != 1)) return false;
  for (std::size_t row = 1; row < cells.rows; ++row) {
    if (cells.values[row * cells.width] != cells.values[0] + static_cast<double>(row)) return false;
  }
  return true;
}

// Whole numbers are left alone: 1 and 1.0 are meant as one class.
bool are_few_fractions(const Cells& cells) {
  if (cells.words.size() > few_classes) return false;
  for (std::uint32_t word = 0; word < cells.words.size(); ++word) {
    const double value = parse_real(cells.words[word]).value_or(0);
    if (value != std::floor(value)) return true;
  }
  return false;
}

}  // namespace

std::string counter_notice(const std::string& path, const Column& column) {
  return fmt::format(
      "{}: the column {} counts the rows, as an identifier does, and is taken as a feature; "
      "consider --ignore",
      path, quoted_text(column.name));
}

std::vector<std::string> doubts_about_first_rows(const std::string& path, Source& source,
                                                 Selection& selection, bool is_known) {
  const Layout& layout = source.layout;
  if (is_known && !layout.names.empty()) return {};
  const std::size_t label = is_known ? layout.width : selection.label.value_or(layout.width);
  const auto holds_numbers = [&](std::size_t number) {
    const Column* column = number < layout.width ? selection.column(number) : nullptr;
    return column != nullptr && column->kind == Column::Kind::number;
  };
  Uses uses(layout.width + 1, Use::none);
  if (holds_numbers(0) && selection.feature_of[0] != Selection::unused) uses[0] = Use::number;
  if (holds_numbers(label)) uses[label] = Use::text;
  const Cells cells = source.parse(source.load(layout.begin, layout.begin + first_bytes), uses);

  std::vector<std::string> notices;
  // New rows may be few, and with an index they are as wide as rows with a label.
  if (uses[0] == Use::number && counts_rows(cells, is_known ? 3 : 30)) {
    const Column& column = *selection.column(0);
    notices.push_back(is_known ? fmt::format("{}: column 1 counts the rows, and is taken as the "
                                             "feature {}; if it is an index, take it out",
                                             path, quoted_text(column.name))
                               : counter_notice(path, column));
  }
  if (holds_numbers(label) && are_few_fractions(cells)) {
    if (const std::string doubt = doubt_about_codes(cells, label); !doubt.empty())
      notices.push_back(fmt::format("{}: the label has {}", path, doubt));
  }
  return notices;
}

}  // namespace tessera::datasets
