#include "datasets/formats/typed.hpp"

#include <fmt/core.h>

#include <cmath>
#include <numeric>

#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"
#include "datasets/formats/verbatim.hpp"

namespace tessera::datasets {

void TypedBlock::set_labels(std::vector<std::string> texts) {
  const auto own = std::make_shared<std::pair<std::vector<std::string>, std::vector<int>>>();
  for (const std::string& text : texts)
    own->second.push_back(is_usual_missing_mark(text) ? -1 : static_cast<int>(own->second.size()));
  own->first = std::move(texts);
  labels = {Numbers(own->second.data()), &own->first};
  originals[KeptColumn::labels_apart] = [own](std::size_t row) { return own->first[row]; };
  owners.push_back(own);
}

void TypedSource::set_shape(const std::string& path, std::uint64_t rows, std::uint64_t width,
                            const Reading& reading) {
  if (width == 0 || width > max_columns) {
    throw InputError(
        fmt::format("{} has {} columns, and must have 1 to {}", path, width, max_columns));
  }
  layout.has_lines = false;
  layout.is_typed = layout.labels_apart = true;
  layout.width = width;
  layout.end = rows;
  // Each block has a cost for each column, so one of a wide table may be a few times larger.
  const std::uint64_t usual = reading.block_size / (width + 2);
  const std::uint64_t larger = std::min<std::uint64_t>(4 * reading.block_size / (width + 2), 64);
  layout.block = std::bit_floor(std::max<std::uint64_t>({usual, larger, 1}));
}

void TypedSource::describe_frame(std::span<const Rows::Column> columns) {
  layout.is_frame = true;
  const bool named =
      std::ranges::any_of(columns, [](const Rows::Column& column) { return !column.name.empty(); });
  for (std::size_t i = 0; i < columns.size(); ++i) {
    const Rows::Column& column = columns[i];
    if (named) layout.names.push_back(column.name);
    has_categories_.push_back(column.categories.has_value());
    if (column.categories && column.type != Rows::Column::Type::inferred) layout.codes.push_back(i);
    if (calendar_of(column) != Calendar::none) layout.declared[i].calendar = calendar_of(column);
  }
}

bool TypedSource::is_parsed(std::size_t column, Use use) const {
  return use != Use::none &&
         (use == Use::text || use == Use::spelt || use == Use::label || !notation_.scans() ||
          (column < has_categories_.size() && has_categories_[column]));
}

Piece TypedSource::load(std::uint64_t begin, std::uint64_t until, const Demand& demand) {
  Piece piece{begin, std::max(begin, std::min({until, limit_of(begin), layout.end.value_or(0)}))};
  piece.cells.lines = piece.cells.rows = piece.end - begin;
  if (piece.cells.rows > 0) piece.typed = fetch(begin, piece.cells.rows, demand);
  return piece;
}

Cells TypedSource::parse(Piece piece, const Uses& uses) const {
  Cells cells = std::move(piece.cells);

  const TypedBlock& block = cells.typed.emplace(piece.typed());
  std::vector<Numbers> parsed;
  for (std::size_t i = 0; i < block.columns.size(); ++i) {
    if (!is_parsed(i, uses[i])) continue;
    cells.parsed.push_back(i);
    parsed.push_back(block.columns[i].cells);
  }
  cells.places.resize(needs_places_ || !parsed.empty() || block.labels ? cells.rows : 0);
  std::iota(cells.places.begin(), cells.places.end(), piece.begin);
  cells.width = parsed.size();
  cells.values.resize(cells.rows * cells.width);
  if (!parsed.empty()) interleave(parsed, cells.rows, cells.values.data());
  for (std::size_t k = 0; k < cells.width; ++k) {
    const std::size_t i = cells.parsed[k];
    make_words(block.columns[i], i, uses[i], &cells.values[k], cells.width, cells);
  }
  if (block.labels) {
    cells.labels = widened(block.labels->cells, cells.rows);
    if (uses.back() != Use::none)
      make_words(*block.labels, layout.width, uses.back(), cells.labels.data(), 1, cells);
  }
  if (block.weights) cells.weights = widened(*block.weights, cells.rows);
  return cells;
}

std::vector<KeptCell> TypedSource::kept_cells(const Layout& /*whole*/, const Piece& /*piece*/,
                                              const Cells& cells,
                                              std::span<const KeptColumn> columns) const {
  return typed_cells(layout, cells, columns);
}

// Makes words of categories, and of numbers where a model has text.
void TypedSource::make_words(const TypedColumn& column, std::size_t number, Use use, double* cell,
                             std::size_t step, Cells& cells) const {
  const auto* categories = column.categories;
  const Numbers exact = column.exact.value_or(column.cells);
  const bool spells_long = is_long_integer(exact) && (use == Use::text || use == Use::spelt);
  if (categories == nullptr && use != Use::text && !spells_long && notation_.scans()) return;
  const auto declared = layout.declared.find(number);
  const Calendar calendar =
      declared == layout.declared.end() ? Calendar::none : declared->second.calendar;
  // A category's word is looked up once, unless there are more of them than rows.
  std::vector<std::optional<double>> words(
      categories != nullptr ? std::min(categories->size(), cells.rows) : 0);
  const auto word_of = [&](const std::string& text) {
    return notation_.is_given_mark(text) ? missing : cells.words.cell(text);
  };
  for (std::size_t row = 0; row < cells.rows; ++row, cell += step) {
    if (std::isnan(*cell)) continue;
    if (categories == nullptr) {
      *cell = notation_.marks_missing(*cell) ? missing
              : spells_long && may_be_rounded(*cell)
                  ? cells.words.cell(spell_long_integer(exact, row))
              : use == Use::text ? cells.words.cell(format_value(*cell, calendar))
                                 : *cell;
    } else if (*cell < 0) {
      *cell = missing;
    } else if (*cell < static_cast<double>(categories->size()) && *cell == std::floor(*cell)) {
      const auto place = static_cast<std::size_t>(*cell);
      if (place < words.size() && !words[place]) words[place] = word_of((*categories)[place]);
      *cell = place < words.size() ? words[place].value_or(0) : word_of((*categories)[place]);
    } else {
      const std::string name = number < layout.names.size() ? layout.names[number]
                               : number == layout.width     ? layout.label_name.value_or("")
                                                            : std::to_string(number + 1);
      cells.fault = {cells.places[row],
                     fmt::format("the column {} has no category {}", quoted_text(name), *cell)};
      return;
    }
  }
}

}  // namespace tessera::datasets
