// The most that a device can do in a second, from which the benchmarks' floors are worked out.
#pragma once

#include "kernels/device/device.hpp"

namespace tessera::bench {

// Each does some work, and returns how much.
TESSERA_FOR_EACH_ISA(template <class T> double multiply_and_add();
                     double read_bytes(const void* data, std::size_t bytes);
                     double add_to_counts();)

enum class Ceiling : std::uint8_t { singles, doubles, cache, memory, counts, bus, exchanges };
inline constexpr std::size_t cached_gpu_bytes = 16 << 20, uncached_bytes = 1 << 29;

double rate_on_gpu(const kernels::Device& device, Ceiling ceiling);

}  // namespace tessera::bench
