// The form in which histograms travel between ranks.
#include "learn/tree/packed_bins.hpp"

#include <gtest/gtest.h>

#include <random>

namespace tessera::test {
namespace {

TEST(PackedBins, AddExactlyWhatWasPacked) {
  std::mt19937_64 random(1);
  for (int trial = 0; trial < 2000; ++trial) {
    const int width = 1 + static_cast<int>(random() % (trial % 4 == 0 ? 150 : 5));
    const std::size_t bins = 1 + random() % 140;
    std::vector<std::int64_t> cells(bins * width);
    for (int k = 0; k < width; ++k) {
      const unsigned dropped = trial % 3 == 0 ? 61 + random() % 3 : random() % 64;
      const bool is_signed = random() % 2 == 0, is_empty = random() % 4 == 0;
      for (std::size_t bin = 0; bin < bins && !is_empty; bin += 1 + trial % 3) {
        cells[bin * width + k] = is_signed ? static_cast<std::int64_t>(random()) >> dropped
                                           : static_cast<std::int64_t>(random() / 2 >> dropped);
      }
    }
    std::string packed = "earlier";
    tree::append_packed_bins(cells, width, packed);
    std::vector<std::int64_t> sums(cells.size(), -1);
    tree::add_packed_bins(std::string_view(packed).substr(7), width, sums);
    for (std::int64_t& sum : sums) ++sum;
    ASSERT_EQ(sums, cells) << trial;
  }
}

TEST(PackedBins, TakeOneBitIfEmptyAndFewIfSmall) {
  std::vector<std::int64_t> cells(std::size_t{3} * 800);
  for (std::size_t bin = 0; bin < 800; bin += 10)
    std::ranges::copy(std::array{4095, -16384, 15}, &cells[3 * bin]);
  std::string packed;
  tree::append_packed_bins(cells, 3, packed);
  // The sums need 12, 15 and 4 bits.
  EXPECT_LE(packed.size(), 800 / 8 + 80 * 4 + 16);
}

}  // namespace
}  // namespace tessera::test
