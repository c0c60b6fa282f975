#include "kernels/sivia/cut.hpp"

#include <gtest/gtest.h>

#include <cmath>

#include "tests/reference/functions.hpp"

namespace tessera::kernels {
namespace {

using reference::Exact;
using reference::uniform;

template <class T>
Interval<T> cut_share(const std::vector<double>& slopes, T centre, T remainder, T level, T sign) {
  std::vector<T> rows{0, 0, centre, remainder, 0};
  rows.insert(rows.end(), slopes.begin(), slopes.end());
  return Cut<T, max_cut_sides>({rows.data(), 1}, static_cast<int>(slopes.size()))
      .share_below(level, level, sign, true);
}

template <class T>
void expect_enclosed_shares() {
  reference::Random random(7);
  for (int trial = 0; trial < 4000; ++trial) {
    // Slopes alike, far apart and absent, at any scale.
    const double scale = std::exp2(uniform(random, -30, 30));
    const double spread = std::array{1.0, 8.0, 40.0}.at(trial % 3);
    std::vector<double> slopes(1 + random() % 9);
    double extent = 0;
    for (double& slope : slopes) {
      slope =
          static_cast<T>(scale * uniform(random, -1, 1) * std::exp2(-uniform(random, 0, spread)));
      if (random() % 16 == 0) slope = 0;
      extent += std::abs(slope);
    }
    const auto centre = static_cast<T>(scale * uniform(random, -3, 3));
    const auto remainder = static_cast<T>(trial % 2 == 0 ? 0 : extent * uniform(random, 0, 0.1));
    const auto level = static_cast<T>(centre + extent * uniform(random, -1.1, 1.1));
    const T sign = random() % 2 == 0 ? 1 : -1;

    const Interval<T> share = cut_share<T>(slopes, centre, remainder, level, sign);
    const Exact height = sign * (Exact(level) - centre);
    ASSERT_TRUE(share.lo <= reference::share_below(slopes, height - remainder) + 1e-100) << trial;
    ASSERT_TRUE(reference::share_below(slopes, height + remainder) <= Exact(share.hi) + 1e-100)
        << trial;
  }
}

TEST(Cut, EnclosesTheExactShare) {
  expect_enclosed_shares<float>();
  expect_enclosed_shares<double>();
}

TEST(Cut, IsSharpForAnyNumberOfSlopesUpToEight) {
  std::vector<double> slopes(10, 0);
  for (int count = 1; count <= max_cut_sides; ++count) {
    slopes[count] = 1 - 0.0625 * count;
    const double exact = reference::share_below(slopes, 0.25).rounded();
    const auto single = cut_share<float>(slopes, 0, 0, 0.25, 1);
    const auto wide = cut_share<double>(slopes, 0, 0, 0.25, 1);
    EXPECT_NEAR(single.lo, exact, 1e-4);
    EXPECT_NEAR(single.hi, exact, 1e-4);
    EXPECT_NEAR(wide.lo, exact, 1e-12);
    EXPECT_NEAR(wide.hi, exact, 1e-12);
  }
}

TEST(Cut, KnowsNothingWithoutAPlane) {
  for (const auto share : {cut_share<double>({0, 0}, 0, 1, 0, 1),
                           cut_share<double>({1, 2}, 0, infinity<double>(), 0, 1)}) {
    EXPECT_EQ(share.lo, 0);
    EXPECT_EQ(share.hi, 1);
  }
}

}  // namespace
}  // namespace tessera::kernels
