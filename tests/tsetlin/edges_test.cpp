// Edge filters and augmentation equal plain definitions, on each device.
#include <random>

#include "kernels/tsetlin/images.hpp"
#include "learn/tsetlin/image.hpp"
#include "tests/support/devices.hpp"

namespace tessera::test {
namespace {

namespace kernel = kernels::tsetlin;
using kernel::Word;
using tsetlin::Image;

using Pixels = std::vector<std::uint8_t>;  // channel by channel

Image with_edges(int width, int height, int channels) {
  Image image{width, height, channels, width, height};
  image.filters = tsetlin::edge_filters();
  image.planes.resize(std::size_t{52} * channels);
  return image;
}

// Some images are dark but for a few pixels, some have few levels, and one is black.
Pixels random_pixels(const Image& image, int count) {
  std::mt19937 random(count);
  const int each = image.width * image.height * image.channels;
  Pixels pixels(std::size_t{1} * count * each);
  for (int at = each; at < count * each; ++at) {
    const int kind = at / each % 3;
    pixels[at] = kind == 0 ? random() : kind == 1 ? 255 * (random() % 2) : random() % 9 / 8 * 7;
  }
  return pixels;
}

std::vector<int> plain_map(const Image& image, const std::uint8_t* pixels, int filter) {
  const int width = image.width, height = image.height;
  std::vector<int> map(std::size_t{1} * width * height);
  for (int at = 0; at < width * height; ++at) {
    if (filter < 0) map[at] = pixels[at];
    int response = 0;
    for (int i = 0; filter >= 0 && i < 9; ++i)
      response += image.filters[filter].weights.at(i) *
                  pixels[std::clamp(at / width + i / 3 - 1, 0, height - 1) * width +
                         std::clamp(at % width + i % 3 - 1, 0, width - 1)];
    for (int i = 0; i < 9; ++i) {
      const int x = at % width + i % 3 - 1, y = at / width + i / 3 - 1;
      if (x >= 0 && x < width && y >= 0 && y < height) map[y * width + x] += std::max(response, 0);
    }
  }
  return map;
}

std::vector<Word> plain_bits(const Image& image, const Pixels& pixels) {
  const int area = image.width * image.height, planes = static_cast<int>(image.planes.size());
  const std::size_t words = (area * planes + 63) / 64;
  std::vector<Word> rows(pixels.size() / area / image.channels * words);
  for (std::size_t part = 0; part < pixels.size() / area; ++part) {
    int plane = static_cast<int>(part % image.channels) * 52;
    for (int filter = -1; filter < 16; ++filter) {
      const std::vector<int> map = plain_map(image, &pixels[part * area], filter);
      std::vector<int> positive = map;
      std::erase(positive, 0);
      std::ranges::sort(positive);
      for (int quartile = filter < 0 ? 0 : 1; quartile < 4; ++quartile, ++plane) {
        const std::size_t below = positive.size() * quartile / 4;
        for (int at = 0; at < area; ++at) {
          const int bit = (at / image.width * planes + plane) * image.width + at % image.width;
          if (map[at] > (below == 0 ? 0 : positive[below - 1]))
            rows[part / image.channels * words + bit / 64] |= kernels::bit_of(bit);
        }
      }
    }
  }
  return rows;
}

class TsetlinEdges : public OnEachDevice {
 protected:
  std::vector<Word> encoded(const Image& image, const Pixels& pixels) {
    const kernel::FilterBank bank = image.filter_bank();
    std::vector<Word> rows(pixels.size() / bank.pixels() / bank.channels * bank.row_words(), 5);
    filter_images(device, bank, pixels, rows.data());
    return rows;
  }

  std::vector<Word> augmented(const Image& image, kernel::Augmentation how,
                              const std::vector<Word>& rows) {
    const kernels::Buffer<int> mirrors(device, image.mirrors());
    const kernels::Buffer<Word> from(device, rows), to(device, rows.size());
    how.mirrors = mirrors.data();
    augment(device, how, {7}, 3, {from.data(), from.size(), device.place()}, to.data());
    return device.download(to.view());
  }
};

// Returns the cell of each image that comes to this place. Lines may be of planes or of channels.
int source_of(kernel::Transform change, int x, int y, int width, int height) {
  x = std::clamp(x - change.x, 0, width - 1);
  y = std::clamp(y - change.y, 0, height - 1);
  return (change.flips_y ? height - 1 - y : y) * width + (change.flips_x ? width - 1 - x : x);
}

TEST_P(TsetlinEdges, EqualTheirDefinition) {
  device.threads = 2;
  for (const auto& [width, height, channels] :
       {std::array{28, 28, 1}, {7, 5, 3}, {1, 1, 1}, {31, 2, 1}, {1, 40, 2}, {150, 140, 1}}) {
    const Image image = with_edges(width, height, channels);
    const Pixels pixels = random_pixels(image, width > 100 ? 4 : 40);
    EXPECT_TRUE(encoded(image, pixels) == plain_bits(image, pixels)) << width << "x" << height;
  }
}

TEST_P(TsetlinEdges, FlipAsTheirImageDoes) {
  const Image image = with_edges(11, 6, 2);
  const kernel::Augmentation how{image.patches(), 3U << 29U, true, true, 0, nullptr};
  const Pixels pixels = random_pixels(image, 60);
  Pixels flipped(pixels.size());
  for (int at = 0; at < std::ssize(pixels); ++at)
    flipped[at] = pixels[at / 66 * 66 + source_of(transform_of(how, {7}, 3, at / 132), at % 11,
                                                  at % 66 / 11, 11, 6)];
  ASSERT_TRUE(flipped != pixels);
  EXPECT_TRUE(augmented(image, how, encoded(image, pixels)) == plain_bits(image, flipped));
}

TEST_P(TsetlinEdges, ShiftWithTheBorderRepeated) {
  for (const auto& [width, height, shift] :
       {std::array{28, 28, 2}, {3, 4, 5}, {64, 2, 1}, {150, 3, 80}}) {
    Image image{width, height, 1, width, height};
    image.planes.resize(3);
    const kernel::Augmentation how{image.patches(), 1U << 31U, true, true, shift, nullptr};
    const int bits = 3 * width * height, words = (bits + 63) / 64;
    std::mt19937 random(1);
    std::vector<Word> rows(std::size_t{50} * words), expected = rows;
    for (int at = 0; at < 50 * bits; ++at)
      rows[at / bits * words + at % bits / 64] |= random() % 2 * kernels::bit_of(at % bits);
    for (int at = 0; at < 50 * bits; ++at) {
      const int row = at / bits, bit = at % bits, plane = bit / width % 3;
      const int from =
          source_of(transform_of(how, {7}, 3, row), bit % width, bit / width / 3, width, height);
      if (kernels::has_bit(&rows[row * words], (from / width * 3 + plane) * width + from % width))
        expected[row * words + bit / 64] |= kernels::bit_of(bit);
    }
    EXPECT_TRUE(augmented(image, how, rows) == expected) << width << "x" << height;
  }
}

TESSERA_ON_EACH_DEVICE(TsetlinEdges);

}  // namespace
}  // namespace tessera::test
