// Tables of words whose rows are padded in memory, but not in a file.
#pragma once

#include "store/file.hpp"

namespace tessera::store {

void write_padded(Writer& file, const std::string& table, std::span<const std::uint64_t> rows,
                  std::size_t columns, std::size_t stride);
// Throws InputError unless the table has that shape.
std::vector<std::uint64_t> read_padded(const Reader& file, const std::string& table,
                                       TableShape shape, std::size_t stride);
void require_shape(const Reader& file, const std::string& table, TableShape shape);

}  // namespace tessera::store
