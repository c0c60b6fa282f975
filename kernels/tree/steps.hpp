// The steps that both devices take in the same way: each is called once for each of some numbers,
// by any thread.
#pragma once

#include <cmath>

#include "kernels/tree/search_steps.hpp"

namespace tessera::kernels::tree {

TESSERA_RULE void add_atomically(Sum* cell, Sum amount) {
#if defined(__CUDA_ARCH__)
  atomicAdd(reinterpret_cast<unsigned long long*>(cell), static_cast<unsigned long long>(amount));
#else
  __atomic_fetch_add(cell, amount, __ATOMIC_RELAXED);
#endif
}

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
      const Term term = sorted.terms[i];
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

// `Self` has `each(count, step)`, `each_in_lanes(count, step)`, `sort(rows, routes, slots,
// features)` and `wait()`.
template <class Self>
class BackendOf : public Backend {
 public:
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
    const std::size_t places = search.end_place - search.first_place;
    self().each_in_lanes(search.counted * places, SearchPlace{search, 0});
    self().each_in_lanes((search.slots - search.counted) * places,
                         SearchPlace{search, search.counted * places});
    self().each_in_lanes(search.slots, PickSplit{search});
  }

 private:
  Self& self() { return static_cast<Self&>(*this); }
};

}  // namespace tessera::kernels::tree
