// The steps that both devices take in the same way: each is called once for each of some numbers,
// by any thread.
#pragma once

#include <cmath>

#include "kernels/tree/search_steps.hpp"

namespace tessera::kernels::tree {

// For each run, slot and feature.
struct SketchRun {
  Rows rows;
  Sorted sorted;
  const RowRun* runs;
  Histograms histograms;
  Sketches sketches;

  TESSERA_RULE void operator()(std::size_t number) const {
    const int column = static_cast<int>(number % sketches.features);
    const int slot = static_cast<int>(number / sketches.features % sketches.slots);
    const RowRun run = runs[number / sketches.features / sketches.slots];
    int first = sorted.starts[slot];
    const int end = sorted.starts[slot + 1];
    for (int high = end; first < high;) {
      const int middle = first + (high - first) / 2;
      sorted.rows[middle] < run.first ? first = middle + 1 : high = middle;
    }
    const Feature feature = histograms.features[column];
    const Sums sums = histograms.sums;
    const auto count = [&](std::size_t bin, Term term) {
      sums.each_of(
          term, [&](int k, Sum amount) { add_atomically(histograms.at(slot, bin) + k, amount); });
    };
    for (int i = first; i < end && sorted.rows[i] < run.end; ++i) {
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
      sketches.at(run.set, slot, column, sums.classes > 0 ? term.value : 0)
          .update({finite, {1.0 * term.weight, 1.0 * term.value, 1}, true});
    }
  }
};

// For each slot, feature and class.
struct MergeSets {
  Sketches sketches;
  int into, from;

  TESSERA_RULE void operator()(std::size_t number) const {
    sketches.at(into, number).merge(sketches.at(from, number));
  }
};

// For each slot and feature. The last bin takes what is left, so that the totals stay exact.
struct Estimate {
  Sketches sketches;
  int set, scratch_set;
  Histograms histograms;
  double* edges;

  TESSERA_RULE void operator()(std::size_t number) const {
    const int column = static_cast<int>(number % sketches.features);
    const int slot = static_cast<int>(number / sketches.features);
    const Feature feature = histograms.features[column];
    if (feature.categorical) return;
    const Sketch all = sketches.at(scratch_set, slot, column, 0);
    all.size = 0;
    for (int k = 0; k < sketches.classes; ++k) all.merge(sketches.at(set, slot, column, k));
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
        const Mass mass = sketches.at(set, slot, column, k).sum(own[bin]);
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

// `Self` has `each(count, step)` and `wait()`.
template <class Self>
class BackendOf : public Backend {
 public:
  void sketch(const Rows& rows, const Sorted& sorted, View<RowRun> runs,
              const Histograms& histograms, const Sketches& sketches) override {
    self().each(runs.size * sketches.slots * sketches.features,
                SketchRun{rows, sorted, runs.data, histograms, sketches});
    self().wait();
  }

  void merge_sets(const Sketches& sketches, int into, int from) override {
    self().each(sketches.per_set(), MergeSets{sketches, into, from});
  }

  void estimate(const Sketches& sketches, int set, int scratch_set, const Histograms& histograms,
                double* edges) override {
    self().each(std::size_t{1} * sketches.slots * sketches.features,
                Estimate{sketches, set, scratch_set, histograms, edges});
  }

 private:
  Self& self() { return static_cast<Self&>(*this); }
};

}  // namespace tessera::kernels::tree
