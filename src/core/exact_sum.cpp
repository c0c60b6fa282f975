#include "core/exact_sum.hpp"

#include <bit>
#include <cmath>
#include <numeric>

namespace tessera {

void ExactSum::add(double term) {
  if (!std::isfinite(term)) return static_cast<void>(++digits_.back());
  const auto bits = std::bit_cast<std::int64_t>(term);
  const std::int64_t exponent = (bits >> 52) & 0x7ff, is_normal = exponent > 0 ? 1 : 0;
  const std::int64_t size = (bits & ((std::int64_t{1} << 52) - 1)) | (is_normal << 52);
  const std::int64_t place = exponent - is_normal;
  const __int128_t shifted = __int128_t{bits < 0 ? -size : size} << (place % 32);
  std::int64_t* digits = &digits_[place / 32];
  digits[0] += static_cast<std::uint32_t>(shifted);
  digits[1] += static_cast<std::uint32_t>(shifted >> 32);
  digits[2] += static_cast<std::int64_t>(shifted >> 64);
  if (++uncarried_ == 1 << 30) carry();
}

// Each digit ends in [-2^31, 2^31), so a sum has only one spelling.
void ExactSum::carry() {
  for (std::size_t i = 0; i + 2 < digits_.size(); ++i) {
    const auto kept = static_cast<std::int32_t>(digits_[i]);
    digits_[i + 1] += (digits_[i] - kept) >> 32;
    digits_[i] = kept;
  }
  uncarried_ = 0;
}

std::vector<double> ExactSum::parts() const {
  if (digits_.back() > 0) return {NAN};
  ExactSum carried = *this;
  carried.carry();
  std::vector<double> found;
  for (int i = 0; i + 1 < std::ssize(digits_); ++i) {
    if (carried.digits_[i] != 0)
      found.push_back(std::ldexp(static_cast<double>(carried.digits_[i]), 32 * i - 1074));
  }
  return found;
}

double ExactSum::value() const {
  const std::vector<double> terms = parts();
  return std::accumulate(terms.begin(), terms.end(), 0.0);
}

}  // namespace tessera
