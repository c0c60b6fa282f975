// One thread's work on a slot's rows.
#pragma once

#include "kernels/tree/steps.hpp"

namespace tessera::kernels::tree {

// So many valid rows must follow the sorted ones.
inline constexpr int rows_ahead = 16;

// Counts the slot's rows into the places from `first` to `end`.
void count_places(const Rows& rows, const Sorted& sorted, const Histograms& histograms, int slot,
                  int first, int end);

// Finds the slot's split, as a search of its histogram would.
void search_slot(const Rows& rows, const Sorted& sorted, const Search& search, int slot);

}  // namespace tessera::kernels::tree
