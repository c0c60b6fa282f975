// One image as a column for each feature of its patches, so that a vector tests many at once.
#pragma once

#include "kernels/tsetlin/cpu.hpp"

namespace tessera::kernels::tsetlin::TESSERA_ISA {

// `V` is the instruction set's widest vector.
template <class V>
class PatchColumns {
 public:
  // `scratch` has `column_scratch` words.
  PatchColumns(const Shape& shape, Word* scratch)
      : patches_(shape.patches),
        half_(shape.half),
        vectors_(shape.convolves() ? (patches_.words() + lanes - 1) / lanes : 0),
        all_(scratch),
        matches_(all_ + stride()),
        columns_(matches_ + stride()),
        strip_(columns_ + shape.features * stride()) {
    for (int word = 0; word < stride(); ++word) {
      all_[word] = low_bits(patches_.count() - 64 * word);
      for (int feature = 0; feature < shape.features; ++feature)
        columns_[feature * stride() + word] =
            feature < patches_.first_y() ? 0 : patches_.position_column(feature, word);
    }
  }

  // Features that lie below each other have their columns in one strip, a line apart.
  void read(const Word* image) {
    const int across = patches_.across();
    const int words = patches_.words();
    const int line = patches_.planes * patches_.width;
    for (int top = 0; top < line; ++top) {
      const Runs strip{patches_.bit_of(top), across, patches_.line_bits(), patches_.image_height};
      for (int word = 0; word <= (patches_.height - 1) * across / 64 + words; ++word)
        strip_[word] = strip.gather(image, 64 * word);
      for (int y = 0; y < patches_.height; ++y) {
        const Word* from = strip_ + y * across / 64;
        const int shift = y * across % 64;
        Word* column = columns_ + (y * line + top) * stride();
        for (int word = 0; word < words; ++word)
          column[word] = from[word] >> shift | from[word + 1] << 1U << (63 - shift);
      }
    }
  }

  template <class Included, class Any>
  [[nodiscard]] bool has_match(Included included, Any any) const {
    for (int at = 0; at < vectors_; ++at) {
      if (any(matches(at, included, any))) return true;
    }
    return false;
  }

  // Returns a bit for each patch, valid until the next call.
  template <class Included, class Any>
  const Word* all_matches(Included included, Any any) {
    for (int at = 0; at < vectors_; ++at)
      reinterpret_cast<V*>(matches_)[at] = matches(at, included, any);
    return matches_;
  }

 private:
  static constexpr int lanes = sizeof(V) / sizeof(Word);

  [[nodiscard]] int stride() const { return vectors_ * lanes; }

  template <class Included, class Any>
  [[nodiscard]] V matches(int at, Included included, Any any) const {
    return patches_where_true(reinterpret_cast<const V*>(all_)[at],
                              reinterpret_cast<const V*>(columns_) + at, vectors_, half_, included,
                              any);
  }

  const Patches patches_;
  const int half_, vectors_;
  Word *all_, *matches_, *columns_, *strip_;
};

}  // namespace tessera::kernels::tsetlin::TESSERA_ISA
