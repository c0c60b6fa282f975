// The votes of a class whose clauses' outputs are bits: the even ones for it, the odd ones against.
// Training and prediction count as they evaluate, so only this experiment counts by itself.
#pragma once

#include "kernels/device/gpu.hpp"
#include "kernels/device/isa.hpp"

namespace tessera::bench {

inline constexpr std::uint64_t even_bits = 0x5555555555555555;

TESSERA_FOR_EACH_ISA(long long count_on_cpu(const std::uint64_t* outputs, std::size_t words);)
// `sum` lies on the GPU.
long long count_on_gpu(const kernels::Gpu& gpu, const std::uint64_t* outputs, std::size_t words,
                       int* sum);

}  // namespace tessera::bench
