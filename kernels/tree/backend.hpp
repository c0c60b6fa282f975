// A tree's work on one device. All pointers are into that device's memory, unless said otherwise.
#pragma once

#include <memory>

#include "core/error.hpp"
#include "kernels/device/device.hpp"
#include "kernels/tree/sketch_rule.hpp"
#include "kernels/tree/split_rule.hpp"

namespace tessera::kernels::tree {

// The histograms of some nodes, a slot to each. A slot has a place for each feature, or with
// `picks` for each that is listed: by its node's draw, or in one list for all slots.
struct Histograms {
  Sums sums;
  const Feature* places = nullptr;
  int place_count = 0;
  std::size_t bins = 0;  // of all places; one more holds the totals when sketching
  Sum* cells = nullptr;
  const Feature* features = nullptr;
  const int* picks = nullptr;
  int pick_stride = 0;                  // between the slots' lists
  const int* feature_places = nullptr;  // With one list for all, this is its inverse.
  bool is_blank = false;                // so that counting must clear the slots first

  [[nodiscard]] TESSERA_RULE int pick(std::size_t slot, int place) const {
    return picks != nullptr ? picks[slot * pick_stride + place] : place;
  }
  [[nodiscard]] TESSERA_RULE std::size_t slot_size() const { return (bins + 1) * sums.width(); }
  [[nodiscard]] TESSERA_RULE std::size_t first_cell(int place) const {
    return std::size_t{places[place].first} * sums.width();
  }
  [[nodiscard]] TESSERA_RULE Sum* at(std::size_t slot, std::size_t bin) const {
    return cells + slot * slot_size() + bin * sums.width();
  }
};

// The rows that have a slot, slot by slot.
struct Sorted {
  const int* rows;
  const Term* terms;
  const int* starts;
};

// A set has a sketch for each slot, feature and class.
struct Sketches {
  Centroid* centroids = nullptr;
  int* sizes = nullptr;
  int capacity = 0, slots = 0, features = 0, classes = 0;

  [[nodiscard]] TESSERA_RULE std::size_t per_set() const {
    return std::size_t{1} * slots * features * classes;
  }
  [[nodiscard]] TESSERA_RULE Sketch at(int set, std::size_t number) const {
    const std::size_t index = set * per_set() + number;
    return {centroids + index * capacity, sizes[index], capacity};
  }
  [[nodiscard]] TESSERA_RULE Sketch at(int set, int slot, int feature, int number) const {
    return at(set, (std::size_t{1} * slot * features + feature) * classes + number);
  }
};

// The rows of a chunk from `first` to `end`, and the set that sketches them.
struct RowRun {
  int first, end, set;
};

// The slots from `counted` on are each their parent's, in `parents`, less their sibling's.
struct [[gnu::may_alias]] SiblingPair {
  int parent, sibling;
};

struct Search {
  Histograms histograms;
  SplitCriteria criteria;
  int first_place = 0, end_place = 0;
  int counted = 0, slots = 0;
  bool sparse = false;  // so that the bins of 0 are still empty
  const Sum* parents = nullptr;
  const SiblingPair* siblings = nullptr;
  const Sum* totals = nullptr;
  const double* edges = nullptr;  // from sketches: for each slot, one for each bin

  Candidate* candidates = nullptr;  // scratch: for each slot and place
  Sum* scratch = nullptr;           // a bin for each slot and place
  Split* splits = nullptr;
  Sum* lefts = nullptr;
  const Sum* penalties = nullptr;  // the bits of each slot's, for `best_subset`; or else all are 0
  const ValueBounds* bounds = nullptr;  // each slot's, if there are monotone constraints

  [[nodiscard]] TESSERA_RULE SplitCriteria criteria_of(int slot) const {
    SplitCriteria own = criteria;
    if (bounds != nullptr) own.monotonicity.bounds = bounds[slot];
    return own;
  }
  [[nodiscard]] TESSERA_RULE double penalty_of(int slot) const {
    return penalties != nullptr ? bits_as<double>(penalties[slot]) : 0;
  }
};

class Backend {
 public:
  virtual ~Backend() = default;

  // `values` lie on the host, row by row. `edges` has 256 for each feature, as `bin_of` takes them.
  // Several threads may call these at once, and they have finished on return.
  virtual void bin(View<const float> values, int width, const float* edges, std::uint8_t* bins) = 0;
  virtual void bin(View<const double> values, int width, const double* edges,
                   std::uint8_t* bins) = 0;

  virtual void bin(View<const std::uint8_t> values, int width, const float* edges,
                   std::uint8_t* bins) = 0;

  // The same for values that lie on the GPU, and at most 2^19 of their rows, listed on the host.
  virtual void bin_listed(const float* /*values*/, std::span<const std::uint32_t> /*rows*/,
                          int /*width*/, const float* /*edges*/, std::uint8_t* /*bins*/) {
    throw Error("only a GPU bins listed rows");
  }
  virtual void bin_listed(const double* /*values*/, std::span<const std::uint32_t> /*rows*/,
                          int /*width*/, const double* /*edges*/, std::uint8_t* /*bins*/) {
    throw Error("only a GPU bins listed rows");
  }

  // Adds each row to the slot of its leaf, if that has one below `slots`. It has finished on
  // return.
  virtual void count(const Rows& rows, const Route* routes, int slots,
                     const Histograms& histograms) = 0;

  // These are the two halves of `count`. The first keeps the order of each slot's rows. Only a CPU
  // has the second, which may take some of the slots.
  virtual Sorted sort_rows(const Rows& rows, const Route* routes, int slots,
                           const Feature* features) = 0;
  virtual void count_sorted(const Rows& /*rows*/, const Sorted& /*sorted*/, int /*slots*/,
                            const Histograms& /*histograms*/) {
    throw Error("only a CPU counts sorted rows");
  }

  // Sketches take the numbers; missing cells, categories and totals are counted. It has finished on
  // return.
  virtual void sketch(const Rows& rows, const Sorted& sorted, View<RowRun> runs,
                      const Histograms& histograms, const Sketches& sketches) = 0;
  virtual void merge_sets(const Sketches& sketches, int into, int from) = 0;
  // Chooses edges from a set, and fills the bins between them with estimates.
  virtual void estimate(const Sketches& sketches, int set, int scratch_set,
                        const Histograms& histograms, double* edges) = 0;

  // Leaves the searched features' bins cumulative.
  virtual void search(const Search& search) = 0;
  // The same splits without histograms, for small nodes whose rows are all here. Only a CPU has it.
  virtual void search_rows(const Rows& /*rows*/, const Route* /*routes*/,
                           const Search& /*search*/) {
    throw Error("only a CPU searches rows");
  }
};

std::unique_ptr<Backend> make_cpu_backend(const Device& device);
// `places` lie on the host.
std::unique_ptr<Backend> make_cuda_backend(const Device& device, std::vector<Feature> places);

inline std::unique_ptr<Backend> make_backend(const Device& device, std::vector<Feature> places) {
  if constexpr (has_cuda) {
    if (device.gpu) return make_cuda_backend(device, std::move(places));
  }
  return make_cpu_backend(device);
}

}  // namespace tessera::kernels::tree
