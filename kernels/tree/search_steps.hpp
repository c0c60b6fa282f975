// The search of histograms. A step is taken by some lanes together: one on a CPU, a warp on a GPU.
#pragma once

#include <cmath>

#include "kernels/tree/backend.hpp"

namespace tessera::kernels::tree {

// Infinities would make a sketch's gaps and means undefined.
inline constexpr double largest_sketched = 1e300;

struct OneLane {
  static constexpr int rank = 0, size = 1;
  static TESSERA_RULE void sync() {}
  // Ties go to the lowest code.
  static TESSERA_RULE Candidate best(Candidate own) { return own; }
};

// A slot and a place of a search.
struct Place {
  TESSERA_RULE Place(const Search& search, std::size_t number)
      : slot(static_cast<int>(number / (search.end_place - search.first_place))),
        place(search.first_place +
              static_cast<int>(number % (search.end_place - search.first_place))),
        feature(search.histograms.features[search.histograms.pick(slot, place)]),
        width(search.criteria.sums.width()),
        first(search.histograms.places[place].first),
        cells(search.histograms.at(slot, first)),
        totals(search.totals + std::size_t{1} * slot * width) {}

  [[nodiscard]] TESSERA_RULE Column column() const { return {cells, feature.bins, width}; }

  int slot, place;
  Feature feature;
  int width;
  std::size_t first;
  Sum* cells;
  const Sum* totals;
};

// Among the thresholds from `from` to `to`, or if those are the first, the subsets. The two
// commonest kinds are spelt out, so that their loops are unrolled.
TESSERA_RULE Candidate best_in(SplitCriteria criteria, Column column, Feature feature,
                               double penalty, const Sum* totals, int from, int to, Sum* scratch) {
  if (feature.categorical)
    return from == 0 ? best_subset(criteria, column, feature.sharing, penalty, totals, scratch)
                     : Candidate{};
  if (criteria.criterion == Criterion::newton)
    return best_threshold(
        {{0, true}, Criterion::newton, criteria.min_rows, criteria.l2, criteria.min_weight},
        {column.cells, column.bins, 3}, totals, from, to);
  if (criteria.sums.classes == 2 && !criteria.sums.weighted &&
      criteria.criterion == Criterion::gini)
    return best_threshold({{2, false}, Criterion::gini, criteria.min_rows},
                          {column.cells, column.bins, 2}, totals, from, to);
  return best_threshold(criteria, column, totals, from, to);
}

// Makes a place's bins cumulative, or finds them from its sibling's, and then finds its best split.
struct SearchPlace {
  Search search;
  std::size_t offset;

  template <class Lanes>
  TESSERA_RULE void operator()(Lanes lanes, std::size_t number) const {
    number += offset;
    const Place place(search, number);
    place.slot < search.counted ? accumulate(lanes, place) : subtract(lanes, place);
    lanes.sync();
    const int span = (place.feature.bins + lanes.size - 1) / lanes.size;
    Candidate found = best_in(search.criteria, place.column(), place.feature,
                              search.penalty_of(place.slot), place.totals, lanes.rank * span,
                              (lanes.rank + 1) * span, search.scratch + number * place.width);
    found = lanes.best(found);
    if (lanes.rank == 0) search.candidates[number] = found;
  }

 private:
  template <class Lanes>
  TESSERA_RULE void accumulate(Lanes lanes, const Place& place) const {
    const int width = place.width, bins = place.feature.bins;
    for (int k = lanes.rank; search.sparse && k < width; k += lanes.size) {
      Sum others = 0;
      for (int bin = 0; bin <= bins; ++bin) others += place.cells[bin * width + k];
      place.cells[place.feature.zero * width + k] += place.totals[k] - others;
    }
    lanes.sync();
    // Lanes share the bins, eight to each, or else the sums.
    const bool shares_bins = lanes.size > 1 && width <= 8;
    for (int k = shares_bins ? 0 : lanes.rank; k < width; k += shares_bins ? 1 : lanes.size) {
      Sum* __restrict__ cells = place.cells + k;
      Sum running = 0;
      if constexpr (Lanes::size == 1) {
        for (int bin = 0; bin < bins; ++bin) cells[bin * width] = running += cells[bin * width];
      } else {
        for (int base = 0; base < (shares_bins ? 1 : bins); base += 8) {
          const int from = shares_bins ? 8 * lanes.rank : base;
          Sum loaded[8], own = 0;
          TESSERA_UNROLL
          for (int i = 0; i < 8; ++i)
            own += loaded[i] = from + i < bins ? cells[(from + i) * width] : 0;
          if (shares_bins) running = lanes.sum_before(own);
          TESSERA_UNROLL
          for (int i = 0; i < 8; ++i) {
            running += loaded[i];
            if (from + i < bins) cells[(from + i) * width] = running;
          }
        }
      }
    }
  }

  template <class Lanes>
  TESSERA_RULE void subtract(Lanes lanes, const Place& place) const {
    const Histograms& all = search.histograms;
    const SiblingPair siblings = search.siblings[place.slot - search.counted];
    Sum* __restrict__ own = place.cells;
    const Sum* __restrict__ parent =
        search.parents + siblings.parent * all.slot_size() + place.first * place.width;
    const Sum* __restrict__ sibling = all.at(siblings.sibling, place.first);
    const int cells = (place.feature.bins + 1) * place.width;
    for (int base = lanes.rank; base < cells; base += 8 * lanes.size) {
      Sum rest[8];
      TESSERA_UNROLL
      for (int i = 0; i < 8; ++i)
        rest[i] = base + i * lanes.size < cells
                      ? parent[base + i * lanes.size] - sibling[base + i * lanes.size]
                      : 0;
      TESSERA_UNROLL
      for (int i = 0; i < 8; ++i) {
        if (base + i * lanes.size < cells) own[base + i * lanes.size] = rest[i];
      }
    }
  }
};

// Ties go to the first place.
struct PickSplit {
  Search search;

  template <class Lanes>
  TESSERA_RULE void operator()(Lanes lanes, std::size_t slot) const {
    const int places = search.end_place - search.first_place;
    const Candidate* __restrict__ candidates = search.candidates + slot * places;
    Candidate best;
    for (int i = lanes.rank; i < places; i += lanes.size) offer(best, candidates[i].gain, i);
    best = lanes.best(best);
    if (lanes.rank > 0) return;
    Split split{best.gain, -1, 0, 0, {}, 0};
    if (split.gain > no_gain) {
      const Place place(search, slot * places + best.code);

      split.feature = search.histograms.pick(slot, place.place);
      spell_out(search.criteria, place.column(), place.feature.categorical,
                candidates[best.code].code, place.totals, split, search.lefts + slot * place.width);
      if (search.edges != nullptr) {
        const double edge =
            search.edges[slot * search.histograms.bins + place.first + split.last_bin];
        split.threshold = edge < largest_sketched ? edge : HUGE_VAL;
      }
    }
    search.splits[slot] = split;
  }
};

}  // namespace tessera::kernels::tree
