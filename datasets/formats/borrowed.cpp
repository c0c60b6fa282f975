#include "datasets/formats/borrowed.hpp"

#include <fmt/core.h>

#include <cmath>
#include <cstring>
#include <set>
#include <utility>

#include "core/digest.hpp"
#include "core/error.hpp"
#include "core/text.hpp"
#include "datasets/formats/source.hpp"

namespace tessera::datasets {
namespace {

constexpr std::size_t tile_cells = 1 << 12;  // so that a matrix in either order is read from cache

template <class T>
void widen_as(const Numbers& numbers, std::size_t first, std::size_t count, double* to,
              std::size_t step) {
  const char* from =
      static_cast<const char*>(numbers.first) + static_cast<std::ptrdiff_t>(first) * numbers.stride;
  const auto widen_one = [from](std::ptrdiff_t offset) {
    T cell;
    std::memcpy(&cell, from + offset, sizeof cell);
    // A NaN of the caller's could pass for a word.
    const auto wide = static_cast<double>(cell);
    return std::isnan(wide) ? missing : wide;
  };
  if (step == 1 && numbers.stride == sizeof(T)) {
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i)
      to[i] = widen_one(static_cast<std::ptrdiff_t>(i * sizeof(T)));
    return;
  }
  for (std::size_t i = 0; i < count; ++i)
    to[i * step] = widen_one(static_cast<std::ptrdiff_t>(i) * numbers.stride);
}

// Puts `count` of the numbers, from the `first`, in every `step`th place of `to`.
void widen(const Numbers& numbers, std::size_t first, std::size_t count, double* to,
           std::size_t step = 1) {
  const auto as = [&]<class T>(Numbers::Kind kind, T /*type*/) {
    if (numbers.kind != kind || numbers.size != sizeof(T)) return false;
    widen_as<T>(numbers, first, count, to, step);
    return true;
  };
  using enum Numbers::Kind;
  if (!(as(real, 0.0) || as(real, 0.0F) || as(whole, std::int64_t{}) || as(whole, std::int32_t{}) ||
        as(whole, std::int16_t{}) || as(whole, std::int8_t{}) ||
        as(unsigned_whole, std::uint64_t{}) || as(unsigned_whole, std::uint32_t{}) ||
        as(unsigned_whole, std::uint16_t{}) || as(unsigned_whole, std::uint8_t{})))
    throw InputError(fmt::format("numbers of {} bytes cannot be read", numbers.size));
}

std::vector<double> widened(const Numbers& numbers, std::size_t first, std::size_t count) {
  std::vector<double> values(count);
  widen(numbers, first, count, values.data());
  return values;
}

// All the features as one run of numbers, if they lie row by row without gaps.
std::optional<Numbers> as_one_run(const Rows& rows) {
  if (rows.features.empty()) return std::nullopt;
  Numbers run = rows.features[0].cells;
  const char* next = static_cast<const char*>(run.first);
  for (const Rows::Column& column : rows.features) {
    const Numbers& own = column.cells;
    if (own.first != next || own.kind != run.kind || own.size != run.size ||
        std::cmp_not_equal(own.stride, rows.features.size() * run.size))
      return std::nullopt;
    next += run.size;
  }
  run.stride = static_cast<std::ptrdiff_t>(run.size);
  return run;
}

std::optional<FirstCell> as_matrix(const Rows& rows) {
  const std::optional<Numbers> run = as_one_run(rows);
  if (!run || run->kind != Numbers::Kind::real || (run->size != 4 && run->size != 8) ||
      reinterpret_cast<std::uintptr_t>(run->first) % run->size != 0)
    return std::nullopt;
  if (run->size == 4) return static_cast<const float*>(run->first);
  return static_cast<const double*>(run->first);
}

// Fills `values` row by row. It may leave out the columns whose use is `none`.
void widen_features(const Rows& rows, std::size_t first, std::size_t count, const Uses& uses,
                    std::vector<double>& values) {
  const std::size_t width = rows.features.size();
  const std::size_t tile = std::max<std::size_t>(tile_cells / width, 16);
  values.resize(count * width);
  if (const auto run = as_one_run(rows))
    return widen(*run, first * width, values.size(), values.data());
  for (std::size_t row = 0; row < count; row += tile) {
    for (std::size_t column = 0; column < width; ++column) {
      if (uses[column] != Use::none)
        widen(rows.features[column].cells, first + row, std::min(tile, count - row),
              &values[row * width + column], width);
    }
  }
}

Calendar calendar_of(const Rows::Column& column) {
  using enum Rows::Column::Type;
  return column.type == date        ? Calendar::date
         : column.type == timestamp ? Calendar::timestamp
         : column.type == time      ? Calendar::time
                                    : Calendar::none;
}

class BorrowedSource final : public ArraySource {
 public:
  BorrowedSource(const std::string& name, const Rows& rows, const Reading& reading) : rows_(rows) {
    if (rows.sparse && !rows.features.empty())
      throw InputError(name + " has both sparse and dense features");
    set_shape(name, rows.count, rows.sparse ? rows.sparse->width : rows.features.size(), reading);
    layout.format = "memory";
    layout.is_in_memory = true;
    layout.is_sparse = rows.sparse.has_value();
    layout.has_weights = rows.weights.has_value();
    if (rows.sparse) {
      const std::size_t cells = rows.sparse->cells / std::max<std::size_t>(rows.count, 1) + 2;
      layout.block = std::max<std::size_t>(reading.block_size / cells, 1);
    }
    const bool named = std::ranges::any_of(
        rows.features, [](const Rows::Column& column) { return !column.name.empty(); });
    for (std::size_t i = 0; i < rows.features.size(); ++i) {
      if (named) layout.names.push_back(rows.features[i].name);
      const Rows::Column& column = rows.features[i];
      if (column.categories && column.type != Rows::Column::Type::inferred)
        layout.codes.push_back(i);
      if (calendar_of(column) != Calendar::none) layout.declared[i].calendar = calendar_of(column);
    }
    layout.has_only_numbers =
        !rows.sparse && std::ranges::none_of(rows.features, [](const Rows::Column& column) {
          return column.categories.has_value();
        });
    layout.matrix = as_matrix(rows);
    if (rows.labels) describe_labels(name, *rows.labels);
  }

  [[nodiscard]] Cells parse(Piece piece, const Uses& uses) const override {
    Cells& cells = piece.cells;
    if (rows_.sparse) {
      take_sparse(*rows_.sparse, piece.begin, uses, cells);
    } else if (!piece.without_values) {
      widen_features(rows_, piece.begin, cells.rows, uses, cells.values);
      for (std::size_t i = 0; i < cells.width; ++i)
        spell(rows_.features[i], uses[i], cells.values.data() + i, cells.width, cells);
    }
    if (rows_.labels) {
      cells.labels = widened(rows_.labels->cells, piece.begin, cells.rows);
      spell(*rows_.labels, uses.back(), cells.labels.data(), 1, cells);
    }
    if (rows_.weights) cells.weights = widened(*rows_.weights, piece.begin, cells.rows);
    return std::move(cells);
  }

 private:
  void describe_labels(const std::string& name, const Rows::Column& labels) {
    std::string own = labels.name.empty() ? "y" : labels.name;
    while (std::ranges::count(layout.names, own) > 0) own += '_';
    layout.label_name = own;
    if (labels.categories) layout.codes.push_back(layout.width);
    for (const double label : std::set(rows_.classes.begin(), rows_.classes.end())) {
      if (labels.categories && !is_place(label, labels.categories->size()))
        throw InputError(fmt::format("{}: the labels have no category {}", name, label));
      layout.classes.push_back(labels.categories
                                   ? (*labels.categories)[static_cast<std::size_t>(label)]
                                   : Column{}.spell(label));
    }
    if (labels.categories) std::ranges::sort(layout.classes);
  }

  static bool is_place(double cell, std::size_t places) {
    return cell >= 0 && cell < static_cast<double>(places) && cell == std::floor(cell);
  }

  // Makes words of categories, and of numbers where a model has text.
  static void spell(const Rows::Column& column, Use use, double* cell, std::size_t step,
                    Cells& cells) {
    if (use == Use::none || (!column.categories && use != Use::text)) return;
    for (std::size_t row = 0; row < cells.rows; ++row, cell += step) {
      if (std::isnan(*cell)) continue;
      if (!column.categories) {
        *cell = cells.words.cell(format_value(*cell, calendar_of(column)));
      } else if (*cell < 0) {
        *cell = missing;
      } else if (is_place(*cell, column.categories->size())) {
        *cell = cells.words.cell((*column.categories)[static_cast<std::size_t>(*cell)]);
      } else {
        cells.fault = {cells.places[row], fmt::format("the column {} has no category {}",
                                                      quoted_text(column.name), *cell)};
        return;
      }
    }
  }

  static void take_sparse(const Rows::Sparse& sparse, std::size_t first, const Uses& uses,
                          Cells& cells) {
    const std::vector<double> starts = widened(sparse.starts, first, cells.rows + 1);
    cells.starts = {0};
    for (std::size_t row = 0; row < cells.rows; ++row) {
      if (!is_place(starts[row], sparse.cells + 1) ||
          !is_place(starts[row + 1], sparse.cells + 1) || starts[row + 1] < starts[row]) {
        cells.fault = {cells.places[row], "this sparse row does not lie within the values"};
        return;
      }
      cells.starts.push_back(static_cast<std::size_t>(starts[row + 1] - starts[0]));
    }
    const auto from = static_cast<std::size_t>(starts[0]);
    const std::vector<double> columns = widened(sparse.columns, from, cells.starts.back());
    cells.values = widened(sparse.values, from, cells.starts.back());
    for (std::size_t row = 0, at = 0; at < columns.size(); ++at) {
      while (at == cells.starts[row + 1]) ++row;
      if (!is_place(columns[at], sparse.width) ||
          (at > cells.starts[row] && columns[at] <= columns[at - 1])) {
        cells.fault = {cells.places[row], "a sparse row's columns must rise, within its width"};
        return;
      }
      cells.columns.push_back(static_cast<std::uint32_t>(columns[at]));
    }
    if (std::find(uses.begin(), uses.end() - 1, Use::text) != uses.end() - 1)
      cells.fault = {first, "training had a column of text, which sparse rows cannot hold"};
  }

  const Rows& rows_;
};

void add_numbers(const Numbers& numbers, std::size_t count, Digest& digest) {
  for (std::size_t first = 0; first < count; first += tile_cells)
    digest.add<double>(widened(numbers, first, std::min(tile_cells, count - first)));
}

void add_texts(const Rows::Column& column, Digest& digest) {
  digest.add(column.name);
  if (calendar_of(column) != Calendar::none)
    digest.add(calendar_names.at(static_cast<std::size_t>(calendar_of(column))));
  if (!column.categories) return;
  for (const std::string& category : *column.categories) digest.add(category);
}

}  // namespace

// The digest depends on the values alone, not on their type or their order in memory.
std::string BorrowedRows::digest() const {
  if (!digest_.empty()) return digest_;
  Digest all;
  const std::size_t width = rows.features.size();
  const Uses uses(width, Use::any);
  std::vector<double> values;
  for (std::size_t first = 0, count = 0; width > 0 && first < rows.count; first += count) {
    count = std::min(std::max<std::size_t>(tile_cells / width, 16), rows.count - first);
    widen_features(rows, first, count, uses, values);
    all.add<double>(values);
  }
  for (const Rows::Column& column : rows.features) add_texts(column, all);
  if (rows.sparse) {
    all.add(std::to_string(rows.sparse->width));
    add_numbers(rows.sparse->starts, rows.count + 1, all);
    add_numbers(rows.sparse->columns, rows.sparse->cells, all);
    add_numbers(rows.sparse->values, rows.sparse->cells, all);
  }
  if (rows.labels) {
    add_texts(*rows.labels, all);
    add_numbers(rows.labels->cells, rows.count, all.add<double>(rows.classes));
  }
  if (rows.weights) add_numbers(*rows.weights, rows.count, all);
  return digest_ = all.hex();
}

std::unique_ptr<Source> open_borrowed(const std::string& name, const Reading& reading) {
  return std::make_unique<BorrowedSource>(
      name, dynamic_cast<const BorrowedRows&>(*reading.borrowed_inputs.at(name)).rows, reading);
}

}  // namespace tessera::datasets
