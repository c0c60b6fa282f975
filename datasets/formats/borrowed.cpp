#include "datasets/formats/borrowed.hpp"

#include <fmt/core.h>

#include <cmath>

#include <set>
#include <utility>

#include "core/digest.hpp"
#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"
#include "datasets/formats/typed.hpp"
#include "kernels/device/gpu.hpp"

namespace tessera::datasets {
namespace {

constexpr std::size_t tile_cells = 1 << 12;

std::vector<double> widened(const Numbers& numbers, std::size_t first, std::size_t count) {
  return tessera::widened(without_first(numbers, first), count);
}

TypedColumn typed_from(const Rows::Column& column, std::size_t first) {
  return {without_first(column.cells, first), column.categories ? &*column.categories : nullptr};
}

std::vector<Numbers> features_from(const Rows& rows, std::size_t first) {
  std::vector<Numbers> columns(rows.features.size());
  for (std::size_t i = 0; i < columns.size(); ++i)
    columns[i] = without_first(rows.features[i].cells, first);
  return columns;
}

// The same where the host can read them. Those on a GPU are copied to `room`.
std::vector<Numbers> features_on_host(const Rows& rows, std::size_t first, std::size_t count,
                                      std::vector<double>& room) {
  if (!rows.gpu) return features_from(rows, first);
  Numbers cells = without_first(rows.features[0].cells, first);
  room.resize(count * cells.stride / sizeof(double) + 1);
  kernels::copy_from_gpu(room.data(), cells.first, count * cells.stride);
  cells.first = room.data();
  return columns_of(cells, rows.features.size(), static_cast<std::ptrdiff_t>(cells.size));
}

class BorrowedSource final : public TypedSource {
 public:
  BorrowedSource(const std::string& name, const Rows& rows, const Reading& reading)
      : TypedSource(reading), rows_(rows) {
    if (rows.sparse && !rows.features.empty())
      throw InputError(name + " has both sparse and dense features");
    set_shape(name, rows.count, rows.sparse ? rows.sparse->width : rows.features.size(), reading);
    layout.format = "memory";
    layout.is_in_memory = true;
    layout.gpu = rows.gpu;
    layout.is_sparse = rows.sparse.has_value();
    layout.is_typed = !layout.is_sparse;
    layout.has_weights = rows.weights.has_value();
    if (rows.sparse) {
      const std::size_t cells = rows.sparse->cells / std::max<std::size_t>(rows.count, 1) + 2;
      layout.block = std::max<std::size_t>(reading.block_size / cells, 1);
    }
    describe_frame(rows.features);
    if (rows.labels) describe_labels(name, *rows.labels);
  }

  [[nodiscard]] Cells parse(Piece piece, const Uses& uses) const override {
    const std::uint64_t first = piece.begin;
    Cells cells = TypedSource::parse(std::move(piece), uses);
    if (!rows_.sparse) return cells;
    cells.typed.reset();
    cells.width = layout.width;
    take_sparse(*rows_.sparse, first, uses, cells);
    return cells;
  }

 private:
  std::function<TypedBlock()> fetch(std::uint64_t first, std::size_t rows,
                                    const Demand& demand) override {
    return [=, this, has_features = demand.has_any(), stay_on_gpu = demand.on_gpu] {
      TypedBlock block;
      const auto room = std::make_shared<std::vector<double>>();
      if (has_features)
        block.set_columns(stay_on_gpu ? features_from(rows_, first)
                                      : features_on_host(rows_, first, rows, *room));
      block.owners.push_back(room);
      for (std::size_t i = 0; i < block.columns.size(); ++i)
        block.columns[i].categories = typed_from(rows_.features[i], first).categories;
      if (rows_.labels) block.labels = typed_from(*rows_.labels, first);
      if (rows_.weights) block.weights = without_first(*rows_.weights, first);
      return block;
    };
  }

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

BorrowedRows::BorrowedRows(Rows borrowed_rows) : rows(std::move(borrowed_rows)) {
  if (!rows.gpu) return;
  const auto run = as_one_run(features_from(rows, 0));
  if (!run || run->kind != Numbers::Kind::real || run->size < sizeof(float))
    throw InputError("rows on a GPU must be floats or doubles, one row after another");
  kernels::wait_for_gpu(*rows.gpu);
}

// The digest depends on the values alone, not on their type or their order in memory.
std::string BorrowedRows::digest() const {
  if (!digest_.empty()) return digest_;
  Digest all;
  const std::size_t width = rows.features.size();
  const std::size_t tile = std::max<std::size_t>(tile_cells / std::max<std::size_t>(width, 1), 16),
                    run = 256 * tile;
  std::vector<double> values, room;
  for (std::size_t first = 0; width > 0 && first < rows.count; first += run) {
    std::size_t left = std::min(run, rows.count - first);
    for (std::vector<Numbers> columns = features_on_host(rows, first, left, room); left > 0;) {
      const std::size_t count = std::min(tile, left);
      values.resize(count * width);
      interleave(columns, count, values.data());
      all.add<double>(values);
      for (Numbers& column : columns) column = without_first(column, count);
      left -= count;
    }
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
