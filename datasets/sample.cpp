#include "datasets/sample.hpp"

#include <algorithm>
#include <array>

namespace tessera::datasets {
namespace {

constexpr double max_sample_rows = 200000;
constexpr double min_sample_rows = 2000;
constexpr double max_sample_cells = 1 << 21;

constexpr std::uint64_t sign = std::uint64_t{1} << 63U;

// Keys are in the order of their values.
std::uint64_t ordered_bits(double value) {
  const auto bits = std::bit_cast<std::uint64_t>(value);
  return bits ^ (sign | (0 - (bits >> 63U)));
}
double value_of(std::uint64_t key) {
  return std::bit_cast<double>(key ^ (sign | ((key >> 63U) - 1)));
}

// Three passes of a radix sort tell nearly all keys apart, by their highest bits.
void sort(std::vector<std::uint64_t>& keys) {
  constexpr unsigned digit_bits = 11, lowest = 64 - 3 * digit_bits;
  constexpr std::size_t digits = 1 << digit_bits;
  if (keys.size() < digits / 2) return std::sort(keys.begin(), keys.end());
  std::vector<std::uint64_t> other(keys.size());
  for (unsigned shift = lowest; shift < 64; shift += digit_bits) {
    std::array<std::uint32_t, digits + 1> starts{};
    for (const std::uint64_t key : keys) ++starts[(key >> shift) % digits + 1];
    for (std::size_t i = 1; i < digits; ++i) starts[i] += starts[i - 1];
    for (const std::uint64_t key : keys) other[starts[(key >> shift) % digits]++] = key;
    keys.swap(other);
  }
  const auto is_apart = [](std::uint64_t a, std::uint64_t b) { return a >> lowest < b >> lowest; };
  for (auto at = keys.begin(); (at = std::is_sorted_until(at, keys.end())) != keys.end();) {
    auto first = at;
    while (first != keys.begin() && !is_apart(first[-1], *at)) --first;
    at = std::find_if(at, keys.end(), [&](std::uint64_t key) { return is_apart(*first, key); });
    std::sort(first, at);
  }
}

}  // namespace

Sample::Sample(std::uint64_t rows, std::uint64_t cells) {
  const auto all = static_cast<double>(rows);
  const double wanted = std::clamp(max_sample_cells * all / static_cast<double>(cells + 1),
                                   min_sample_rows, max_sample_rows);
  chance_ = static_cast<std::uint64_t>(std::min(wanted / all, 1.0) * 0x1p32);
}

std::vector<std::pair<double, std::uint64_t>> count_values(
    const std::vector<std::vector<double>>& lists, std::size_t spare) {
  std::size_t size = 0;
  for (const std::vector<double>& list : lists) size += list.size();
  std::vector<std::uint64_t> keys(size);
  auto end = keys.begin();
  for (const std::vector<double>& list : lists)
    end = std::ranges::transform(list, end, ordered_bits).out;
  sort(keys);

  const auto is_new = [&](std::size_t i) { return i == 0 || keys[i] != keys[i - 1]; };
  for (std::size_t i = 0; i < size; ++i) spare += is_new(i) ? 1 : 0;
  std::vector<std::pair<double, std::uint64_t>> counts;
  counts.reserve(spare);
  for (std::size_t i = 0; i < size; ++i) {
    if (is_new(i)) counts.emplace_back(value_of(keys[i]), 0);
    ++counts.back().second;
  }
  return counts;
}

}  // namespace tessera::datasets
