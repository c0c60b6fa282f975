#include "learn/tsetlin/resample.hpp"

#include <algorithm>

#include "core/random.hpp"

namespace tessera::tsetlin {

std::vector<std::uint32_t> resample(std::span<const double> weights, std::uint64_t seed,
                                    std::uint32_t epoch) {
  const double heaviest = std::ranges::max(weights);
  double total = 0;
  for (const double weight : weights) total += weight / heaviest;
  const double spacing = total / static_cast<double>(weights.size());
  // A fixed order would choose the same combinations of rows in every epoch.
  const Permutation order({seed}, Purpose::bags, epoch, weights.size());
  const double offset = ((Random{seed}(Purpose::sample, epoch, 0).v[0] >> 16U) + 0.5) * 0x1p-16;
  std::vector<std::uint32_t> rows;
  rows.reserve(weights.size());
  double reached = 0;
  for (std::size_t place = 0; place < weights.size(); ++place) {
    const auto row = static_cast<std::uint32_t>(order(place));
    reached += weights[row] / heaviest;
    while (rows.size() < weights.size() &&
           (place + 1 == weights.size() ||
            (static_cast<double>(rows.size()) + offset) * spacing < reached))
      rows.push_back(row);
  }
  std::ranges::sort(rows);
  return rows;
}

}  // namespace tessera::tsetlin
