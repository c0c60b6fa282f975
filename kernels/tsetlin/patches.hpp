// The patches of an image, from Granmo et al., "The Convolutional Tsetlin Machine".
//
// An image's bits go line by line from the top. A line has each plane in turn, which is one test of
// one channel, from the left. A patch's features are its own bits in that order, then "y > i" and
// "x > i" for each i that tells two places of its top left corner apart. Patches are numbered line
// by line too.
#pragma once

#include "kernels/device/bits.hpp"

namespace tessera::kernels::tsetlin {

using Word = BitWord;

TESSERA_RULE Word low_bits(int count) {
  return count >= 64 ? ~Word{0} : count <= 0 ? 0 : (Word{1} << count) - 1;
}

// `word` is not 0. Unlike `lowest_one`, this is one instruction on every x86-64.
TESSERA_RULE int trailing_zeros(Word word) {
#if defined(__CUDA_ARCH__)
  return __ffsll(static_cast<long long>(word)) - 1;
#else
  return __builtin_ctzll(word);
#endif
}

// `count` runs of `length` bits, each `stride` bits after the one before.
struct Runs {
  int first, length, stride, count;

  // The 64 bits from the `from`th on, as if the runs were joined and zeros followed.
  [[nodiscard]] TESSERA_RULE Word gather(const Word* bits, int from) const {
    Word found = 0;
    int run = from / length;
    for (int skip = from - run * length, filled = 0; run < count && filled < 64; ++run, skip = 0) {
      const int taken = length - skip < 64 - filled ? length - skip : 64 - filled;
      const int at = first + run * stride + skip;
      Word part = bits[at >> 6] >> (at & 63);
      if ((at & 63) + taken > 64) part |= bits[(at >> 6) + 1] << (64 - (at & 63));
      found |= (part & ~Word{0} >> (64 - taken)) << filled;
      filled += taken;
    }
    return found;
  }
};

// A row that is no image is its own only patch.
struct Patches {
  int image_width = 0, image_height = 0, planes = 0;
  int width = 0, height = 0;

  [[nodiscard]] TESSERA_RULE int across() const { return image_width - width + 1; }
  [[nodiscard]] TESSERA_RULE int down() const { return image_height - height + 1; }
  [[nodiscard]] TESSERA_RULE int count() const { return across() * down(); }
  [[nodiscard]] TESSERA_RULE int words() const { return (count() + 63) / 64; }
  [[nodiscard]] TESSERA_RULE int line_bits() const { return planes * image_width; }

  [[nodiscard]] TESSERA_RULE int first_y() const { return height * planes * width; }
  [[nodiscard]] TESSERA_RULE int first_x() const { return first_y() + down() - 1; }
  [[nodiscard]] TESSERA_RULE int features() const { return first_x() + across() - 1; }

  // Returns the image's bit for a pixel feature (one before `first_y`) of the first patch.
  [[nodiscard]] TESSERA_RULE int bit_of(int feature) const {
    return feature / width * image_width + feature % width;
  }

  // A word of one patch's features.
  [[nodiscard]] TESSERA_RULE Word features_of(const Word* image, int patch, int word) const {
    const int y = patch / across();
    const int x = patch - y * across();
    const int y_at = first_y() - 64 * word;
    const int x_at = first_x() - 64 * word;
    return Runs{y * line_bits() + x, width, image_width, height * planes}.gather(image, 64 * word) |
           (low_bits(y_at + y) & ~low_bits(y_at)) | (low_bits(x_at + x) & ~low_bits(x_at));
  }

  // A feature's column has a bit for each patch. These two return one word of that column.
  [[nodiscard]] TESSERA_RULE Word pixel_column(const Word* image, int feature, int word) const {
    return Runs{bit_of(feature), across(), line_bits(), down()}.gather(image, 64 * word);
  }
  [[nodiscard]] TESSERA_RULE Word position_column(int feature, int word) const {
    Word column = 0;
    for (int bit = 0; bit < 64; ++bit) {
      const int patch = 64 * word + bit;
      const bool is_set = feature < first_x() ? patch / across() > feature - first_y()
                                              : patch % across() > feature - first_x();
      column |= Word{is_set} << bit;
    }
    return column;
  }
};

// Returns those of `patches` where a clause is true. `included(word)` gives its `2 * half` words,
// and a feature's column is `stride` values after the one before. `any` tells whether a `V` has a
// bit set.
template <class V, class Included, class Any>
TESSERA_RULE V patches_where_true(V patches, const V* columns, int stride, int half,
                                  Included included, Any any) {
  for (int word = half - 1; word >= 0 && any(patches); --word) {
    const V* own = columns + 64 * word * stride;
    for (Word left = included(word); left != 0; left &= left - 1)
      patches &= own[trailing_zeros(left) * stride];
    for (Word left = included(half + word); left != 0; left &= left - 1)
      patches &= ~own[trailing_zeros(left) * stride];
  }
  return patches;
}

}  // namespace tessera::kernels::tsetlin
