#include "store/padded.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace tessera::store {

void write_padded(Writer& file, const std::string& table, std::span<const std::uint64_t> rows,
                  std::size_t columns, std::size_t stride) {
  file.add_table(table, columns, Element::uint64);
  for (std::size_t at = 0; at < rows.size(); at += stride)
    file.append(table, rows.subspan(at, columns));
}

void require_shape(const Reader& file, const std::string& table, TableShape shape) {
  const TableShape found = file.shape(table);
  if (found.rows != shape.rows || found.columns != shape.columns)
    throw InputError(fmt::format("{} is damaged: its table '{}' is {} x {}, and not {} x {}",
                                 with_article(file.kind()), table, found.rows, found.columns,
                                 shape.rows, shape.columns));
}

std::vector<std::uint64_t> read_padded(const Reader& file, const std::string& table,
                                       TableShape shape, std::size_t stride) {
  require_shape(file, table, shape);
  std::vector<std::uint64_t> rows(shape.rows * stride);
  const std::uint64_t step = (1 << 21) / std::max<std::uint64_t>(shape.columns, 1) + 1;
  for (std::uint64_t first = 0; first < shape.rows; first += step) {
    const std::uint64_t count = std::min(step, shape.rows - first);
    const std::vector<std::uint64_t> part = file.rows(table, first, count);
    for (std::uint64_t row = 0; row < count; ++row)
      std::copy_n(&part[row * shape.columns], shape.columns, &rows[(first + row) * stride]);
  }
  return rows;
}

}  // namespace tessera::store
