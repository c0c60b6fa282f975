#include "datasets/formats/verbatim.hpp"

#include <fmt/core.h>

#include <cmath>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"

namespace tessera::datasets {
namespace {

// Calls `visit` with the text from the start of each of the lines on.
template <class Visit>
void visit_lines(std::string_view text, char line_end, std::span<const std::uint64_t> lines,
                 const Visit& visit) {
  std::uint64_t line = 0;
  for (const std::uint64_t wanted : lines) {
    for (; line < wanted; ++line) text.remove_prefix(text.find(line_end) + 1);
    visit(text);
  }
}

KeptCell unquoted_cell(std::string_view text) {
  return {std::string(text), is_usual_missing_mark(text) ? KeptCell::mark : KeptCell::plain};
}

// The scanner takes the blanks off a cell and evens out its line ends, so this goes back to the
// text that it has passed since `start`.
KeptCell cell_behind(const CellScanner& scanner, const char* start, std::string_view taken,
                     char separator) {
  if (!scanner.was_quoted && (scanner.is_arff || separator == ' ')) return unquoted_cell(taken);
  if (scanner.is_arff) return {std::string(taken)};
  std::string_view text(start, scanner.at);
  if (scanner.was_quoted) {
    text = text.substr(0, text.rfind('"')).substr(text.find('"') + 1);
    return {replaced(std::string(text), "\"\"", "\"")};
  }
  text.remove_suffix(1);
  while (text.ends_with('\r') || text.ends_with('\x1a')) text.remove_suffix(1);
  while (text.starts_with('\r') || text.starts_with('\n')) text.remove_prefix(1);
  return unquoted_cell(text);
}

// The shortest digits that give a float back may not be those of the integer that it holds.
KeptCell number_cell(double value, bool is_float, Calendar calendar) {
  if (std::isnan(value)) return {"", KeptCell::null};
  if (calendar != Calendar::none) return {format_value(value, calendar)};
  return {is_float && value != std::floor(value) ? fmt::format("{}", static_cast<float>(value))
                                                 : fmt::format("{}", value)};
}

KeptCell typed_cell(const TypedColumn& column, std::size_t row, double value, Calendar calendar) {
  if (std::isnan(value) || (column.categories != nullptr && value < 0)) return {"", KeptCell::null};
  if (column.categories != nullptr) {
    if (value >= static_cast<double>(column.categories->size()))
      throw InputError(fmt::format("a column that is to be kept has no category {}", value));
    return {(*column.categories)[static_cast<std::size_t>(value)]};
  }
  const Numbers exact = column.exact.value_or(column.cells);
  if (is_long_integer(exact) && calendar == Calendar::none) return {spell_long_integer(exact, row)};
  return number_cell(value, exact.size == sizeof(float), calendar);
}

}  // namespace

std::vector<KeptCell> delimited_cells(CellScanner scanner, const Layout& layout, char line_end,
                                      std::string_view text, std::span<const std::uint64_t> lines,
                                      std::span<const KeptColumn> columns) {
  const std::size_t last = std::ranges::max(columns, {}, &KeptColumn::number).number;
  std::vector<KeptCell> kept;
  kept.reserve(lines.size() * columns.size());
  visit_lines(text, line_end, lines, [&](std::string_view row) {
    kept.resize(kept.size() + columns.size());
    const std::span own = std::span(kept).last(columns.size());
    scanner.at = row.data();
    auto after = CellScanner::After::cell;
    for (std::size_t number = 0; number <= last && after == CellScanner::After::cell; ++number) {
      const char* start = scanner.at;
      std::string_view taken;
      after = scanner.take(taken);
      for (std::size_t i = 0; i < columns.size(); ++i) {
        if (columns[i].number == number)
          own[i] = cell_behind(scanner, start, taken, layout.separator);
      }
    }
  });
  return kept;
}

std::vector<KeptCell> libsvm_cells(const Layout& layout, char line_end, std::string_view text,
                                   std::span<const std::uint64_t> lines,
                                   std::span<const KeptColumn> columns) {
  std::vector<KeptCell> kept;
  visit_lines(text, line_end, lines, [&](std::string_view rest) {
    std::string row(rest.substr(0, rest.find_first_of(std::string{line_end, '#'})));
    std::ranges::replace_if(
        row, [](unsigned char c) { return c < ' '; }, ' ');
    const std::vector<std::string> tokens = split(row, ' ');
    for (const KeptColumn& column : columns) {
      const bool is_label = column.number == KeptColumn::labels_apart;
      KeptCell& cell = kept.emplace_back(is_label ? KeptCell{"", KeptCell::null} : KeptCell{"0"});
      for (const std::string_view token : tokens) {
        const std::size_t colon = token.find(':');
        if (token.empty() || is_label != (colon == std::string_view::npos)) continue;
        if (is_label || parse_integer(token.substr(0, colon)) ==
                            static_cast<std::int64_t>(column.number) + layout.first_index.value())
          cell = unquoted_cell(token.substr(colon + 1));
      }
    }
  });
  return kept;
}

std::vector<KeptCell> typed_cells(const Layout& layout, const Cells& cells,
                                  std::span<const KeptColumn> columns) {
  std::vector<KeptCell> kept(cells.rows * columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const std::size_t number = columns[i].number;
    const bool is_label = number == KeptColumn::labels_apart;
    const auto fill = [&](const auto& cell_of) {
      for (std::size_t row = 0; row < cells.rows; ++row)
        kept[row * columns.size() + i] = cell_of(row);
    };
    if (!cells.typed) {
      fill([&](std::size_t row) {
        const double value = is_label ? cells.labels[row] : cells.cell(row, number);
        return Words::is_word(value) ? KeptCell{cells.words[Words::number(value)]}
                                     : number_cell(value, false, Calendar::none);
      });
    } else if (const auto own = cells.typed->originals.find(number);
               own != cells.typed->originals.end()) {
      fill([&](std::size_t row) {
        std::optional<std::string> text = own->second(row);
        return text ? KeptCell{std::move(*text)} : KeptCell{"", KeptCell::null};
      });
    } else {
      const TypedColumn& column =
          is_label ? cells.typed->labels.value() : cells.typed->columns[number];
      const auto declared = layout.declared.find(is_label ? layout.width : number);
      const Calendar calendar =
          declared == layout.declared.end() ? Calendar::none : declared->second.calendar;
      const std::vector<double> values = widened(column.cells, cells.rows);
      fill([&](std::size_t row) { return typed_cell(column, row, values[row], calendar); });
    }
  }
  return kept;
}

}  // namespace tessera::datasets
