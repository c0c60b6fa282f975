// Encodes and decodes a table's chunk as HDF5's shuffle, deflate and Fletcher-32 filters would. The
// library runs them on one thread, with zlib; here threads share the work, with libdeflate.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tessera::store {

inline constexpr int deflate_level = 1;
inline constexpr std::size_t values_per_chunk = std::size_t{1} << 16;  // unless a row has more
inline constexpr std::size_t max_chunk_bytes = 9 * values_per_chunk;   // of such a chunk, encoded

inline std::size_t rows_per_chunk(std::size_t columns) {
  return columns > values_per_chunk ? 1 : values_per_chunk / columns;
}

// The bytes of the narrowest type that holds values below 2^bits.
inline std::size_t width_for(int bits) {
  return bits <= 8 ? 1 : bits <= 16 ? 2 : bits <= 32 ? 4 : 8;
}

// `values` are padded with zeros to `count`, and each takes `width` bytes.
std::vector<unsigned char> encode_chunk(std::span<const std::uint64_t> values, std::size_t count,
                                        std::size_t width, int level);

// The first byte of each value, then the second of each, and so on. False if the chunk is damaged,
// or does not just fill `planes`.
bool decode_chunk(std::span<const unsigned char> bytes, std::span<unsigned char> planes);

}  // namespace tessera::store
