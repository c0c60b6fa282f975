// One image's filter maps and their bits. A map's lines are padded, so that each pass is one flat
// loop over vectors.
#include "kernels/device/intrinsics.hpp"
#include "kernels/tsetlin/images.hpp"

namespace tessera::kernels::tsetlin::TESSERA_ISA {
namespace {

#if defined(__AVX512F__)
constexpr int lanes = 32;
#elif defined(__AVX2__)
constexpr int lanes = 16;
#else
constexpr int lanes = 8;
#endif
using Cell = std::int16_t;
using V [[gnu::vector_size(2 * lanes)]] = Cell;

class Maps {
 public:
  Maps(const FilterBank& bank, Cell* scratch)
      : bank_(bank),
        stride_(padded_width(bank)),
        cells_(stride_ * bank.height),
        image_(scratch),
        responses_(scratch + filter_scratch(bank) / 3),
        map_(responses_ + filter_scratch(bank) / 3) {}

  // The image gets a border of one pixel, which repeats its edge.
  void read(const std::uint8_t* pixels) {
    for (int y = 0; y < bank_.height + 2; ++y) {
      const std::uint8_t* line = pixels + within(y - 1, 0, bank_.height - 1) * bank_.width;
      for (int x = 0; x < bank_.width + 2; ++x)
        image_[y * stride_ + x] = line[within(x - 1, 0, bank_.width - 1)];
    }
  }

  // The responses keep a border of zeros.
  void compute(int filter) {
    if (filter < 0) return fill(map_, [&](int at) { return load<V>(image_ + stride_ + 1 + at); });
    const std::int8_t* weights = bank_.weights[filter];
    fill(responses_ + stride_ + 1, [&](int at) {
      V sum{};
      for (int i = 0; i < 9; ++i)
        sum += load<V>(image_ + at + i / 3 * stride_ + i % 3) * Cell{weights[i]};
      return sum & (sum > 0);
    });
    fill(map_, [&](int at) {
      V sum{};
      for (int i = 0; i < 9; ++i) sum += load<V>(responses_ + at + i / 3 * stride_ + i % 3);
      return sum;
    });
  }

  [[nodiscard]] int count_above(int level) const {
    constexpr int longest = lanes << 9;  // So few cells that their count fits in one.
    int count = 0;
    for (int first = 0; first < cells_; first += longest) {
      V counts{};
      for (int at = first; at < cells_ && at < first + longest; at += lanes)
        counts -= load<V>(map_ + at) > static_cast<Cell>(level);
      Cell own = 0;
      for (int lane = 0; lane < lanes; ++lane) own = static_cast<Cell>(own + counts[lane]);
      count += own;
    }
    return count;
  }

  void write(int plane, int level, Word* row) const {
    for (int y = 0; y < bank_.height; ++y) {
      const int start = (y * bank_.planes() + plane) * bank_.width;
      for (int x = 0; x < bank_.width; x += lanes) {
        const Word bits = mask_of(load<V>(map_ + y * stride_ + x) > static_cast<Cell>(level));
        const int at = start + x;
        row[at / 64] |= bits << at % 64;
        if (const Word rest = bits >> 1U >> (63 - at % 64); rest != 0) row[at / 64 + 1] |= rest;
      }
    }
  }

 private:
  static Word mask_of(V flags) {
    using Bytes [[gnu::vector_size(lanes)]] = std::int8_t;
    const Bytes bytes = __builtin_convertvector(flags, Bytes);
    Word eights[lanes / 8], mask = 0;
    __builtin_memcpy(eights, &bytes, lanes);
    for (int i = 0; i < lanes / 8; ++i)
      mask |= (eights[i] & 0x0101010101010101) * 0x0102040810204080 >> 56U << 8 * i;
    return mask;
  }

  // The padding of each line gets 0.
  template <class Value>
  void fill(Cell* to, const Value& value) const {
    V places{};
    for (int lane = 0; lane < lanes; ++lane) places[lane] = static_cast<Cell>(lane);
    for (int line = 0; line < cells_; line += stride_) {
      for (int x = 0; x < stride_; x += lanes) {
        const V own =
            value(line + x) & (places < static_cast<Cell>(within(bank_.width - x, 0, lanes)));
        __builtin_memcpy(to + line + x, &own, sizeof own);
      }
    }
  }

  const FilterBank& bank_;
  int stride_, cells_;
  Cell *image_, *responses_, *map_;
};

}  // namespace

// The scratch must be zero at first.
void filter_image(const FilterBank& bank, const std::uint8_t* pixels, std::int16_t* scratch,
                  Word* row) {
  for (int word = 0; word < bank.row_words(); ++word) row[word] = 0;
  Maps maps(bank, scratch);
  for (int plane = 0; plane < bank.planes(); ++plane) {
    if (plane % bank.planes_each() == 0)
      maps.read(pixels + plane / bank.planes_each() * bank.pixels());
    if (plane == 0 || bank.map_of(plane) != bank.map_of(plane - 1))
      maps.compute(bank.filter_of(plane));
    const auto count_above = [&](int level) { return maps.count_above(level); };
    maps.write(plane, quartile_level(bank.quartile_of(plane), count_above), row);
  }
}

}  // namespace tessera::kernels::tsetlin::TESSERA_ISA
