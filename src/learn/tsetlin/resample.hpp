// A machine's feedback has no size that a weight could scale, so rows are drawn by their weights.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

namespace tessera::tsetlin {

// Returns as many row numbers as there are rows, by systematic resampling: each row comes as often
// as its weight is over the mean, rounded up or down at random.
std::vector<std::uint32_t> resample(std::span<const double> weights, std::uint64_t seed,
                                    std::uint32_t epoch);

}  // namespace tessera::tsetlin
