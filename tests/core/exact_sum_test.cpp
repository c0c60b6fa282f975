// Sums without rounding.
#include "core/exact_sum.hpp"

#include <gtest/gtest.h>

#include <algorithm>
#include <cmath>
#include <random>

namespace tessera {
namespace {

ExactSum exact_sum_of(std::span<const double> terms) {
  ExactSum sum;
  for (const double term : terms) sum.add(term);
  return sum;
}

TEST(ExactSum, KeepsWhatIsLeftWhenTermsOfAllSizesCancel) {
  std::mt19937_64 random(1);
  for (const double left : {0.0, 5e-324, -0.1, 3e200}) {
    std::vector terms{left};
    for (int i = 0; i < 3000; ++i) {
      terms.push_back(
          std::ldexp(static_cast<double>(random()), static_cast<int>(random() % 2050) - 1130));
      terms.push_back(-terms.back());
    }
    std::ranges::shuffle(terms, random);
    EXPECT_EQ(exact_sum_of(terms).value(), left);
  }
}

TEST(ExactSum, IsTheSameInPartsAndMerged) {
  const std::vector terms{1e30, 0.1, -7e-20, 3.5};
  const ExactSum whole = exact_sum_of(terms);
  EXPECT_EQ(exact_sum_of(whole.parts()).parts(), whole.parts());
  ExactSum first = exact_sum_of(std::span(terms).first(2)),
           second = exact_sum_of(std::span(terms).last(2));
  std::vector<std::int64_t> theirs;
  ExactSum::merge({&second, 1}, [&](const auto& digits) { theirs = digits; });
  ExactSum::merge({&first, 1}, [&](auto& digits) {
    std::ranges::transform(digits, theirs, digits.begin(), std::plus());
  });
  EXPECT_EQ(first.parts(), whole.parts());
}

TEST(ExactSum, IsNotANumberAfterATermThatIsNotFinite) {
  EXPECT_TRUE(std::isnan(exact_sum_of(std::array{1.0, HUGE_VAL}).value()));
}

}  // namespace
}  // namespace tessera
