// Flips and shifts an image's bits. What is done to a row depends only on the seed, the epoch and
// the row's number.
#pragma once

#include "core/random.hpp"
#include "kernels/tsetlin/patches.hpp"

namespace tessera::kernels::tsetlin {

struct Augmentation {
  Patches image;
  std::uint32_t chance;  // that a row is changed, in units of 2^-31
  bool flips_x, flips_y;
  int shift;
  // [axis][plane]: the plane that a flip along x, or else y, puts in its place. It is on the
  // device.
  const int* mirrors;
};

// The image is flipped, and then moved right and down. Its border is repeated to fill the gap.
struct Transform {
  [[nodiscard]] TESSERA_RULE bool is_identity() const {
    return !flips_x && !flips_y && (x | y) == 0;
  }

  bool flips_x, flips_y;
  int x, y;
};

TESSERA_RULE Transform transform_of(const Augmentation& how, Random random, std::uint32_t epoch,
                                    std::uint64_t row) {
  const RandomWords draws = random(Purpose::augmentation, epoch, row);
  if (draws.v[0] >> 1U >= how.chance) return {false, false, 0, 0};
  return {how.flips_x && (draws.v[1] & 1U) != 0, how.flips_y && (draws.v[1] & 2U) != 0,
          static_cast<int>(below(draws.v[2], 2 * how.shift + 1)) - how.shift,
          static_cast<int>(below(draws.v[3], 2 * how.shift + 1)) - how.shift};
}

TESSERA_RULE Word reversed(Word word) {
#if defined(__CUDA_ARCH__)
  return __brevll(word);
#else
  word = __builtin_bswap64(word);
  word = (word >> 4U & 0x0f0f0f0f0f0f0f0f) | (word & 0x0f0f0f0f0f0f0f0f) << 4U;
  word = (word >> 2U & 0x3333333333333333) | (word & 0x3333333333333333) << 2U;
  return (word >> 1U & 0x5555555555555555) | (word & 0x5555555555555555) << 1U;
#endif
}

TESSERA_RULE int within(int value, int least, int most) {
  return value < least ? least : value > most ? most : value;
}

// One word of the changed image, which is put together from runs of the old one's lines.
TESSERA_RULE Word transformed_word(const Augmentation& how, Transform change, const Word* row,
                                   int word) {
  const int width = how.image.image_width, height = how.image.image_height;
  const int planes = how.image.planes, line = 64 * word / width;
  int x = 64 * word - line * width, y = line / planes, plane = line - y * planes;
  Word found = 0;
  for (int filled = 0; filled < 64 && y < height; x = 0) {
    const int length = width - x < 64 - filled ? width - x : 64 - filled;
    int from_y = within(y - change.y, 0, height - 1), from_plane = plane;
    if (change.flips_y) from_y = height - 1 - from_y, from_plane = how.mirrors[planes + from_plane];
    if (change.flips_x) from_plane = how.mirrors[from_plane];
    const int first = within(x - change.x, 0, width - 1);
    const int count = within(x - change.x + length - 1, 0, width - 1) + 1 - first;
    const int at =
        (from_y * planes + from_plane) * width + (change.flips_x ? width - first - count : first);
    // NOLINTBEGIN(clang-analyzer-core.BitwiseShift): A run has from 1 to 64 bits.
    Word run = row[at >> 6] >> (at & 63);
    if ((at & 63) + count > 64) run |= row[(at >> 6) + 1] << (64 - (at & 63));
    run = change.flips_x ? reversed(run) >> (64 - count) : run & low_bits(count);
    const int before = within(first - x + change.x, 0, length - count);
    const Word head = low_bits(before), tail = low_bits(length) & ~low_bits(before + count);
    found |= (run << before | (head & (0 - (run & 1U))) | (tail & (0 - (run >> (count - 1)))))
             << filled;
    // NOLINTEND(clang-analyzer-core.BitwiseShift)
    filled += length;
    if (++plane == planes) plane = 0, ++y;
  }
  return found;
}

}  // namespace tessera::kernels::tsetlin
