// Encodes a table's chunk as HDF5's shuffle, deflate and Fletcher-32 filters would. The library
// runs them on one thread; doing it here lets threads share the work.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tessera::store {

inline constexpr int deflate_level = 1;

// `values` are padded with zeros to `count`, and each takes `width` bytes.
std::vector<unsigned char> encode_chunk(std::span<const std::uint64_t> values, std::size_t count,
                                        std::size_t width, int level);

}  // namespace tessera::store
