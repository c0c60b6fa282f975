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
  TESSERA_RULE Place(const Search& search, int own_slot, int own_place)
      : slot(own_slot),
        place(own_place),
        feature(search.histograms.features[search.histograms.pick(slot, place)]),
        width(search.criteria.sums.width()),
        first(search.histograms.places[place].first),
        cells(search.histograms.at(slot, first)),
        totals(search.totals + std::size_t{1} * slot * width) {}

  // A search numbers its places slot by slot.
  static TESSERA_RULE Place numbered(const Search& search, std::size_t number) {
    const int places = search.end_place - search.first_place;
    return {search, static_cast<int>(number / places),
            search.first_place + static_cast<int>(number % places)};
  }
  [[nodiscard]] TESSERA_RULE std::size_t number_in(const Search& search) const {
    return std::size_t{1} * slot * (search.end_place - search.first_place) +
           (place - search.first_place);
  }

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
  criteria.monotonicity.direction = int{feature.direction};
  const bool is_free = !criteria.monotonicity.binds();
  if (is_free && criteria.criterion == Criterion::newton)
    return best_threshold(
        {{0, true}, Criterion::newton, criteria.min_rows, criteria.l2, criteria.min_weight},
        {column.cells, column.bins, 3}, totals, from, to);
  if (is_free && criteria.sums.classes == 2 && !criteria.sums.weighted &&
      criteria.criterion == Criterion::gini)
    return best_threshold({{2, false}, Criterion::gini, criteria.min_rows},
                          {column.cells, column.bins, 2}, totals, from, to);
  return best_threshold(criteria, column, totals, from, to);
}

// Makes the bins of values cumulative.
template <class Lanes>
TESSERA_RULE void accumulate(Lanes lanes, Sum* __restrict__ column, int bins, int width) {
  if constexpr (Lanes::size == 1) {
    Sum running[3]{};
    for (int bin = 0; width == 3 && bin < bins; ++bin) {
      TESSERA_UNROLL
      for (int k = 0; k < 3; ++k) column[3 * bin + k] = running[k] += column[3 * bin + k];
    }
    for (int bin = 0; width == 2 && bin < bins; ++bin) {
      TESSERA_UNROLL
      for (int k = 0; k < 2; ++k) column[2 * bin + k] = running[k] += column[2 * bin + k];
    }
    for (int at = width; width != 2 && width != 3 && at < bins * width; ++at)
      column[at] += column[at - width];
  } else {
    // Lanes share the bins, up to eight to each, or else the sums.
    const bool shares_bins = width <= 8;
    const int span = shares_bins ? (bins + lanes.size - 1) / lanes.size : 8;
    for (int k = shares_bins ? 0 : lanes.rank; k < width; k += shares_bins ? 1 : lanes.size) {
      Sum* cells = column + k;
      Sum running = 0;
      for (int base = 0; base < (shares_bins ? 1 : bins); base += 8) {
        const int from = shares_bins ? span * lanes.rank : base;
        const int count = bins - from < span ? bins - from : span;
        Sum loaded[8], own = 0;
        TESSERA_UNROLL
        for (int i = 0; i < 8; ++i) own += loaded[i] = i < count ? cells[(from + i) * width] : 0;
        if (shares_bins) running = lanes.sum_before(own);
        TESSERA_UNROLL
        for (int i = 0; i < 8; ++i) {
          running += loaded[i];
          if (i < count) cells[(from + i) * width] = running;
        }
      }
    }
  }
}

template <class Lanes>
TESSERA_RULE void subtract(Lanes lanes, const Search& search, const Place& place) {
  const Histograms& all = search.histograms;
  const SiblingPair siblings = search.siblings[place.slot - search.counted];
  Sum* __restrict__ own = place.cells;
  const Sum* __restrict__ parent =
      search.parents + siblings.parent * all.slot_size() + place.first * place.width;
  const Sum* __restrict__ sibling = all.at(siblings.sibling, place.first);
  const int cells = (place.feature.bins + 1) * place.width;
  int base = lanes.rank;
  for (; base + 7 * lanes.size < cells; base += 8 * lanes.size) {
    Sum rest[8];
    TESSERA_UNROLL
    for (int i = 0; i < 8; ++i)
      rest[i] = parent[base + i * lanes.size] - sibling[base + i * lanes.size];
    TESSERA_UNROLL
    for (int i = 0; i < 8; ++i) own[base + i * lanes.size] = rest[i];
  }
  for (; base < cells; base += lanes.size) own[base] = parent[base] - sibling[base];
}

// Makes a place's bins cumulative, or finds them from its sibling's.
template <class Lanes>
TESSERA_RULE void make_cumulative(Lanes lanes, const Search& search, const Place& place) {
  if (place.slot >= search.counted) return subtract(lanes, search, place);
  const int width = place.width, bins = place.feature.bins;
  for (int k = lanes.rank; search.sparse && k < width; k += lanes.size) {
    Sum others = 0;
    for (int bin = 0; bin <= bins; ++bin) others += place.cells[bin * width + k];
    place.cells[place.feature.zero * width + k] += place.totals[k] - others;
  }
  lanes.sync();
  accumulate(lanes, place.cells, bins, width);
}

// Finds a place's best split.
template <class Lanes>
TESSERA_RULE void search_place(Lanes lanes, const Search& search, const Place& place) {
  const std::size_t number = place.number_in(search);
  make_cumulative(lanes, search, place);
  lanes.sync();
  const int span = (place.feature.bins + lanes.size - 1) / lanes.size;
  const Candidate found =
      lanes.best(best_in(search.criteria_of(place.slot), place.column(), place.feature,
                         search.penalty_of(place.slot), place.totals, lanes.rank * span,
                         (lanes.rank + 1) * span, search.scratch + number * place.width));
  if (lanes.rank == 0) search.candidates[number] = found;
}

// Ties go to the first place.
template <class Lanes>
TESSERA_RULE void pick_split(Lanes lanes, const Search& search, std::size_t slot) {
  const int places = search.end_place - search.first_place;
  const Candidate* __restrict__ candidates = search.candidates + slot * places;
  Candidate best;
  for (int i = lanes.rank; i < places; i += lanes.size) offer(best, candidates[i].gain, i);
  best = lanes.best(best);
  if (lanes.rank > 0) return;
  Split split{best.gain, -1, 0, 0, {}, 0};
  if (split.gain > no_gain) {
    const Place place(search, static_cast<int>(slot), search.first_place + best.code);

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

}  // namespace tessera::kernels::tree
