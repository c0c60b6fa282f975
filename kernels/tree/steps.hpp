// The steps that both devices take in the same way: each is called once for each of some numbers,
// by any thread.
#pragma once

#include <cmath>

#include "kernels/tree/backend.hpp"

namespace tessera::kernels::tree {

// Infinities would make a sketch's gaps and means undefined.
inline constexpr double largest_sketched = 1e300;

// The rows that have a slot, slot by slot.
struct Sorted {
  const int* rows;
  const int* starts;
};

TESSERA_RULE void add_atomically(Sum* cell, Sum amount) {
#if defined(__CUDA_ARCH__)
  atomicAdd(reinterpret_cast<unsigned long long*>(cell), static_cast<unsigned long long>(amount));
#else
  __atomic_fetch_add(cell, amount, __ATOMIC_RELAXED);
#endif
}

// A slot and a feature of a search.
struct Place {
  TESSERA_RULE Place(const Search& search, std::size_t number)
      : slot(static_cast<int>(number / (search.end_feature - search.first_feature))),
        feature(search.histograms.features[search.first_feature +
                                           number % (search.end_feature - search.first_feature)]),
        width(search.judge.sums.width()),
        cells(search.histograms.at(slot, feature.first)),
        totals(search.totals + std::size_t{1} * slot * width) {}

  [[nodiscard]] TESSERA_RULE Column column() const { return {cells, feature.bins, width}; }

  int slot;
  Feature feature;
  int width;
  Sum* cells;
  const Sum* totals;
};

struct Accumulate {
  Search search;

  TESSERA_RULE void operator()(std::size_t number) const {
    const int width = search.judge.sums.width();
    const Place place(search, number / width);
    const int k = static_cast<int>(number % width);
    Sum* __restrict__ cells = place.cells + k;
    if (search.sparse) {
      Sum others = 0;
      for (int bin = 0; bin <= place.feature.bins; ++bin) others += cells[bin * width];
      cells[place.feature.zero * width] += place.totals[k] - others;
    }
    // Eight loads at a time, as a GPU's thread would wait for each alone.
    Sum running = 0;
    for (int base = 0; base < place.feature.bins; base += 8) {
      Sum loaded[8];
      TESSERA_UNROLL
      for (int i = 0; i < 8; ++i)
        loaded[i] = base + i < place.feature.bins ? cells[(base + i) * width] : 0;
      TESSERA_UNROLL
      for (int i = 0; i < 8; ++i) {
        running += loaded[i];
        if (base + i < place.feature.bins) cells[(base + i) * width] = running;
      }
    }
  }
};

// Each number stands for `Span` cells of a slot, from the cell `first` on.
template <std::size_t Span>
struct Subtract {
  Search search;
  std::size_t first, count;

  [[nodiscard]] TESSERA_RULE std::size_t per_slot() const { return (count + Span - 1) / Span; }
  TESSERA_RULE void operator()(std::size_t number) const {
    const Kin kin = search.kin[number / per_slot()];
    const std::size_t from = number % per_slot() * Span;
    const Histograms& all = search.histograms;
    Sum* __restrict__ own = all.at(search.counted + number / per_slot(), 0) + first;
    const Sum* __restrict__ parent = search.parents + kin.parent * all.slot_size() + first;
    const Sum* __restrict__ sibling = all.at(kin.sibling, 0) + first;
    for (std::size_t i = from; i < from + Span && i < count; ++i) own[i] = parent[i] - sibling[i];
  }
};

struct FindCandidate {
  Search search;

  TESSERA_RULE void operator()(std::size_t number) const {
    const Place place(search, number / search.parts);
    const int part = static_cast<int>(number % search.parts);
    const int span = (place.feature.bins + search.parts - 1) / search.parts;
    Candidate& found = search.candidates[number];
    if (place.feature.categorical) {
      found = part > 0 ? Candidate{}
                       : best_subset(search.judge, place.column(), place.totals,
                                     search.scratch + number / search.parts * place.width);
    } else if (search.judge.sums.classes == 2 && !search.judge.sums.weighted &&
               search.judge.criterion == Criterion::gini) {
      // The same, with the loops over classes unrolled.
      found = best_threshold({{2, false}, Criterion::gini, search.judge.least_rows},
                             {place.cells, place.feature.bins, 2}, place.totals, part * span,
                             (part + 1) * span);
    } else {
      found = best_threshold(search.judge, place.column(), place.totals, part * span,
                             (part + 1) * span);
    }
  }
};

// Ties go to the lowest feature.
struct PickSplit {
  Search search;

  TESSERA_RULE void operator()(std::size_t slot) const {
    const std::size_t features = search.end_feature - search.first_feature;
    const Candidate* __restrict__ candidates = search.candidates + slot * features * search.parts;
    Split split;
    std::size_t best = 0;
    for (std::size_t i = 0; i < features * search.parts; ++i) {
      best = candidates[i].gain > split.gain ? i : best;
      split.gain = candidates[i].gain > split.gain ? candidates[i].gain : split.gain;
    }
    if (split.gain > no_gain) {
      const Place place(search, slot * features + best / search.parts);
      split.feature = search.first_feature + static_cast<int>(best / search.parts);
      spell_out(search.judge.sums, place.column(), place.feature.categorical, candidates[best].code,
                place.totals, split, search.lefts + slot * place.width);
      if (search.edges != nullptr) {
        const double edge =
            search.edges[slot * search.histograms.bins + place.feature.first + split.last_bin];
        split.threshold = edge < largest_sketched ? edge : HUGE_VAL;
      }
    }
    search.splits[slot] = split;
  }
};

// For each run, slot and feature.
struct SketchRun {
  Rows rows;
  Sorted sorted;
  Histograms histograms;
  Sketches sketches;

  TESSERA_RULE void operator()(std::size_t number) const {
    const int column = static_cast<int>(number % sketches.features);
    const int slot = static_cast<int>(number / sketches.features % sketches.slots);
    const int run = static_cast<int>(number / sketches.features / sketches.slots);
    const Feature feature = histograms.features[column];
    const Sums sums = histograms.sums;
    const auto count = [&](std::size_t bin, Term term) {
      sums.each_of(
          term, [&](int k, Sum amount) { add_atomically(histograms.at(slot, bin) + k, amount); });
    };
    for (int i = sorted.starts[slot] + run; i < sorted.starts[slot + 1]; i += sketches.runs) {
      const Term term = rows.terms[sorted.rows[i]];
      const double value =
          rows.values[static_cast<std::size_t>(sorted.rows[i]) * rows.width + column];
      if (column == 0) count(histograms.bins, term);
      if (value != value || feature.categorical) {
        count(feature.first + (value != value ? feature.bins : static_cast<int>(value)), term);
        continue;
      }
      const double finite = value > largest_sketched    ? largest_sketched
                            : value < -largest_sketched ? -largest_sketched
                                                        : value;
      sketches.at(run, slot, column, sums.classes > 0 ? term.value : 0)
          .update({finite, {1.0 * term.weight, 1.0 * term.value, 1}, true});
    }
  }
};

// For each slot, feature and class.
struct MergeRuns {
  Sketches sketches;

  TESSERA_RULE void operator()(std::size_t number) const {
    const auto of = [&](int run) {
      const std::size_t index = run * sketches.per_run() + number;
      return Sketch{sketches.centroids + index * sketches.capacity, sketches.sizes[index],
                    sketches.capacity};
    };
    for (int run = 1; run < sketches.runs; ++run) of(0).merge(of(run));
  }
};

// For each slot and feature. The last bin takes what is left, so that the totals stay exact.
struct Estimate {
  Sketches sketches;
  Histograms histograms;
  double* edges;

  TESSERA_RULE void operator()(std::size_t number) const {
    const int column = static_cast<int>(number % sketches.features);
    const int slot = static_cast<int>(number / sketches.features);
    const Feature feature = histograms.features[column];
    if (feature.categorical) return;
    const Sketch all = sketches.at(1, slot, column, 0);
    all.size = 0;
    for (int k = 0; k < sketches.classes; ++k) all.merge(sketches.at(0, slot, column, k));
    double* own = edges + slot * histograms.bins + feature.first;
    all.uniform(feature.bins, own);
    own[feature.bins - 1] = HUGE_VAL;

    const Sums sums = histograms.sums;
    const int width = sums.width();
    Sum* cells = histograms.at(slot, feature.first);
    const auto whole = [](double x) { return static_cast<Sum>(x < 0 ? x - 0.5 : x + 0.5); };
    for (int bin = 0; bin + 1 < feature.bins; ++bin) {
      Sum* cell = cells + bin * width;
      for (int k = 0; k < sketches.classes; ++k) {
        const Mass mass = sketches.at(0, slot, column, k).sum(own[bin]);
        cell[k] = whole(mass.weight);
        if (sums.classes == 0) cell[1] = whole(mass.total);
        if (!sums.only_counts()) cell[width - 1] += whole(mass.rows);
      }
    }
    for (int k = 0; k < width; ++k) {
      cells[(feature.bins - 1) * width + k] =
          histograms.at(slot, histograms.bins)[k] - cells[feature.bins * width + k];
      for (int bin = feature.bins - 1; bin > 0; --bin)
        cells[bin * width + k] -= cells[(bin - 1) * width + k];
    }
  }
};

// `Self` has `each(count, step)`, `sort(rows, routes, slots, features)`, `wait()` and `span`.
template <class Self>
class BackendOf : public Backend {
 public:
  explicit BackendOf(std::vector<Feature> features) : features_(std::move(features)) {}

  void sketch(const Rows& rows, const Route* routes, const Histograms& histograms,
              const Sketches& sketches) override {
    const Sorted sorted = self().sort(rows, routes, sketches.slots, histograms.features);
    self().each(std::size_t{1} * sketches.runs * sketches.slots * sketches.features,
                SketchRun{rows, sorted, histograms, sketches});
    self().wait();
  }

  void merge_runs(const Sketches& sketches) override {
    self().each(sketches.per_run(), MergeRuns{sketches});
  }

  void estimate(const Sketches& sketches, const Histograms& histograms, double* edges) override {
    self().each(std::size_t{1} * sketches.slots * sketches.features,
                Estimate{sketches, histograms, edges});
  }

  void search(const Search& search) override {
    const std::size_t features = search.end_feature - search.first_feature;
    const std::size_t width = search.judge.sums.width();
    if (features > 0) {
      const std::size_t first = features_[search.first_feature].first;
      const Feature last = features_[search.end_feature - 1];
      const Subtract<Self::span> subtract{search, first * width,
                                          (last.first + last.bins + 1 - first) * width};
      self().each(search.counted * features * width, Accumulate{search});
      self().each((search.slots - search.counted) * subtract.per_slot(), subtract);
      self().each(search.slots * features * search.parts, FindCandidate{search});
    }
    self().each(search.slots, PickSplit{search});
  }

 protected:
  std::vector<Feature> features_;

 private:
  Self& self() { return static_cast<Self&>(*this); }
};

}  // namespace tessera::kernels::tree
