// The CPU's vectorised loops, built once for each instruction set.
#pragma once

#include "kernels/device/isa.hpp"
#include "kernels/tree/split_rule.hpp"

namespace tessera::kernels::tree {

// clang-format off
TESSERA_FOR_EACH_ISA(
    template <class Cell> void bin_rows(const Cell* values, std::size_t rows, int width, const EdgeOf<Cell>* edges, std::uint8_t* bins);
    Candidate best_newton_threshold(const SplitCriteria& criteria, Column column, const Sum* totals);
    void exponentiate(double* values, std::size_t count);)
// clang-format on

}  // namespace tessera::kernels::tree
