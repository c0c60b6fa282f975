// The CPU's binning, built once for each instruction set.
#pragma once

#include "kernels/device/isa.hpp"
#include "kernels/tree/rule.hpp"

namespace tessera::kernels::tree {

// clang-format off
TESSERA_FOR_EACH_ISA(
    template <class T> void bin_rows(const T* values, std::size_t rows, int width, const T* edges, std::uint8_t* bins);)
// clang-format on

}  // namespace tessera::kernels::tree
