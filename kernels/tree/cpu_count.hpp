// One thread's work on a slot's rows.
#pragma once

#include "kernels/tree/steps.hpp"

namespace tessera::kernels::tree {

// So many valid rows must follow the sorted ones.
inline constexpr int rows_ahead = 16;

// Finds the places of sparse rows' features. A thread may have one of these at a time.
class PlacesOfFeatures {
 public:
  PlacesOfFeatures(const Histograms& histograms, int slot, int first, int end, int features);
  ~PlacesOfFeatures();
  PlacesOfFeatures(const PlacesOfFeatures&) = delete;
  PlacesOfFeatures& operator=(const PlacesOfFeatures&) = delete;

  // It is negative for a feature that has none from `first` to `end`.
  [[nodiscard]] int of(int feature) const {
    return places_[feature] >= first_ && places_[feature] < end_ ? places_[feature] : -1;
  }

 private:
  const Histograms& histograms_;
  int slot_, first_, end_;
  const int* places_;
};

// Counts the sorted rows from `from` to `to` into a slot's places from `first` to `end`.
struct CountTask {
  int slot, from, to, first, end;
  Sum* cells;  // where the slot's histogram begins
};
void count_places(const Rows& rows, const Sorted& sorted, const Histograms& histograms,
                  const CountTask& task);

// Finds the slot's best split among those places, as a search of its histogram would.
Split search_slot(const Rows& rows, const Sorted& sorted, const Search& search, int slot, int first,
                  int end, Sum* left);

}  // namespace tessera::kernels::tree
