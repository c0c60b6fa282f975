// The CPU's vector kernels.
#pragma once

#include "kernels/art/rule.hpp"
#include "kernels/device/isa.hpp"

namespace tessera::kernels::art {

inline constexpr int cpu_block = 64;

// `columns` has a block of rows pair by pair. Each template gets `cpu_block` overlaps, of which
// those before `first_row` may be left as they were.
TESSERA_FOR_EACH_ISA(void find_overlaps(const Pair* columns, int width, const Pair* templates,
                                        int count, int first_row, int* overlaps);
                     // Returns the new size.
                     int learn_row(const Parameters& parameters, Pair* weights, const Pair* row,
                                   int width);)

}  // namespace tessera::kernels::art
