#include "store/chunk.hpp"

#include <libdeflate.h>

#include <algorithm>
#include <memory>
#include <new>

namespace tessera::store {
namespace {

template <class T>
std::unique_ptr<T, void (*)(T*)> own(T* made, void (*release)(T*)) {
  if (made == nullptr) throw std::bad_alloc();
  return {made, release};
}

// Two ones'-complement sums of big-endian 16-bit words.
std::uint32_t fletcher32(std::span<const unsigned char> bytes) {
  const auto fold = [](std::uint64_t x) {
    return static_cast<std::uint32_t>(x == 0 ? 0 : (x - 1) % 65535 + 1);
  };
  std::uint64_t sum = 0;
  std::uint64_t sum_of_sums = 0;
  for (std::size_t at = 0; at < bytes.size();) {
    // Runs of this length overflow nothing. Only bytes that are all 0 may give a sum of 0.
    for (const std::size_t end = std::min(at + (1 << 20), bytes.size()); at < end; at += 2) {
      sum += bytes[at] * 256U + (at + 1 < bytes.size() ? bytes[at + 1] : 0U);
      sum_of_sums += sum;
    }
    sum = fold(sum);
    sum_of_sums = fold(sum_of_sums);
  }
  return fold(sum_of_sums) << 16U | fold(sum);
}

}  // namespace

std::vector<unsigned char> encode_chunk(std::span<const std::uint64_t> values, std::size_t count,
                                        std::size_t width, int level) {
  std::vector<unsigned char> planes(count * width);
  for (std::size_t byte = 0; byte < width; ++byte) {
    unsigned char* plane = &planes[byte * count];
#pragma omp simd
    for (std::size_t i = 0; i < values.size(); ++i)
      plane[i] = static_cast<unsigned char>(values[i] >> (8 * byte));
  }
  const auto packer = own(libdeflate_alloc_compressor(level), libdeflate_free_compressor);
  std::vector<unsigned char> bytes(libdeflate_zlib_compress_bound(packer.get(), planes.size()));
  bytes.resize(libdeflate_zlib_compress(packer.get(), planes.data(), planes.size(), bytes.data(),
                                        bytes.size()));
  const std::uint32_t check = fletcher32(bytes);
  for (unsigned shift = 0; shift < 32; shift += 8)
    bytes.push_back(static_cast<unsigned char>(check >> shift));
  return bytes;
}

bool decode_chunk(std::span<const unsigned char> bytes, std::span<unsigned char> planes) {
  if (bytes.size() < 4) return false;
  const auto packed = bytes.first(bytes.size() - 4);
  std::uint32_t check = 0;
  for (unsigned byte = 0; byte < 4; ++byte)
    check |= std::uint32_t{bytes[packed.size() + byte]} << (8 * byte);
  const auto unpacker = own(libdeflate_alloc_decompressor(), libdeflate_free_decompressor);
  return check == fletcher32(packed) &&
         libdeflate_zlib_decompress(unpacker.get(), packed.data(), packed.size(), planes.data(),
                                    planes.size(), nullptr) == LIBDEFLATE_SUCCESS;
}

}  // namespace tessera::store
