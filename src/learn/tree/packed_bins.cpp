// The format is a byte for each of a bin's sums, with its number of bits and whether it is signed.
// The sums are then taken in runs that fit in a word. Each run has a bitmap of the bins where that
// word is not zero, followed by those words in as few bytes as the run needs.
#include "learn/tree/packed_bins.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>
#include <vector>

namespace tessera::tree {
namespace {

using kernels::tree::Sum;
using Word = std::uint64_t;

static_assert(std::endian::native == std::endian::little);

constexpr unsigned word_bits = 64, signed_flag = 128;

// Where one sum lies in a word.
struct BitField {
  unsigned shift;
  Word mask, sign;
};

// Calls `visit` with a compile-time count for the usual ones, so that its loops are unrolled.
template <class Visit>
void with_count(int count, const Visit& visit) {
  switch (count) {
    case 1: return visit(std::integral_constant<int, 1>());
    case 2: return visit(std::integral_constant<int, 2>());
    case 3: return visit(std::integral_constant<int, 3>());
    default: return visit(count);
  }
}

// Calls `visit(first sum, count, fields, bytes)` for each run of sums that is not all zeros.
template <class Visit>
void each_run(std::string_view sizes, const Visit& visit) {
  std::array<BitField, word_bits> fields;  // NOLINT(*member-init): only `count` of them are read
  for (std::size_t first = 0; first < sizes.size();) {
    unsigned used = 0;
    std::size_t count = 0;
    for (; first + count < sizes.size() && count < fields.size(); ++count) {
      const unsigned size = static_cast<unsigned char>(sizes[first + count]);
      const unsigned bits = size % signed_flag;
      if (used + bits > word_bits) break;
      const Word mask = bits == 0 ? 0 : ~Word{0} >> (word_bits - bits);
      fields[count] = {used % word_bits, mask, size >= signed_flag ? mask - mask / 2 : 0};
      used += bits;
    }
    if (used > 0) {
      with_count(static_cast<int>(count),
                 [&](auto fixed) { visit(first, fixed, fields, (used + 7) / 8); });
    }
    first += count;
  }
}

std::string sizes_of(std::span<const Sum> cells, int width) {
  std::string sizes;
  for (int first = 0; first < width; first += 3) {
    with_count(std::min(width - first, 3), [&](auto count) {
      std::array<Sum, 3> magnitudes{}, signs{};
      for (std::size_t at = first; at < cells.size(); at += width) {
        for (int k = 0; k < count; ++k) {
          const Sum value = cells[at + k];
          magnitudes[k] |= value ^ (value >> 63);
          signs[k] |= value;
        }
      }
      for (int k = 0; k < count; ++k)
        sizes += static_cast<char>(std::bit_width(static_cast<Word>(magnitudes[k])) +
                                   (signs[k] < 0 ? 1 + signed_flag : 0));
    });
  }
  return sizes;
}

}  // namespace

void append_packed_bins(std::span<const Sum> cells, int width, std::string& to) {
  const std::string sizes = sizes_of(cells, width);
  const std::size_t bins = cells.size() / width, bitmap_bytes = (bins + 7) / 8;
  to += sizes;
  each_run(sizes, [&](std::size_t first, auto count, const auto fields, std::size_t bytes) {
    const std::size_t start = to.size();
    to.resize(start + bitmap_bytes + bins * bytes + sizeof(Word));
    char *bitmap = &to[start], *next = bitmap + bitmap_bytes;
    const Sum* sums = cells.data() + first;
    const std::size_t stride = width;
    for (std::size_t bin = 0, end = bins; bin < end; bin += 8) {
      unsigned filled = 0;
      for (std::size_t i = 0; i < std::min<std::size_t>(8, end - bin); ++i) {
        Word word = 0;
        for (int k = 0; k < count; ++k)
          word |= (static_cast<Word>(sums[(bin + i) * stride + k]) & fields[k].mask)
                  << fields[k].shift;
        std::memcpy(next, &word, sizeof word);
        const unsigned is_filled = word != 0 ? 1 : 0;
        next += is_filled * bytes;
        filled |= is_filled << i;
      }
      *bitmap++ = static_cast<char>(filled);
    }
    to.resize(next - to.data());
  });
  to.append(sizeof(Word) - 1, '\0');  // The last word is read whole.
}

void add_packed_bins(std::string_view packed, int width, std::span<Sum> cells) {
  const std::size_t bitmap_bytes = (cells.size() / width + 7) / 8;
  const char* bitmap = packed.data() + width;
  each_run(packed.substr(0, width), [&](std::size_t first, auto count, const auto fields,
                                        std::size_t bytes) {
    const char* next = bitmap + bitmap_bytes;
    for (std::size_t at = 0; at < bitmap_bytes; at += sizeof(Word)) {
      Word filled = 0;
      std::memcpy(&filled, bitmap + at, std::min(sizeof filled, bitmap_bytes - at));
      for (; filled != 0; filled &= filled - 1, next += bytes) {
        Word word = 0;
        std::memcpy(&word, next, sizeof word);
        Sum* sums = &cells[(8 * at + std::countr_zero(filled)) * width + first];
        for (int k = 0; k < count; ++k) {
          const BitField field = fields[k];
          sums[k] +=
              static_cast<Sum>(((word >> field.shift & field.mask) ^ field.sign) - field.sign);
        }
      }
    }
    bitmap = next;
  });
}

}  // namespace tessera::tree
