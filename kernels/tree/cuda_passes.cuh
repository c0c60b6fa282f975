// The kernels of a pass, which read its sizes from device memory. Their grids are fixed.
#pragma once

#include "kernels/tree/compact_rule.hpp"
#include "kernels/tree/cuda_nodes.cuh"

namespace tessera::kernels::tree {

inline constexpr int routed_by_a_thread = 4, router_threads = 512, small_warps = 4;

// The roots' sums are in their places, and each one's key follows them as a sum.
__global__ void plant_roots(const __grid_constant__ GrowingTrees trees, const Sum* planted) {
  const int root = thread_index(), width = trees.width();
  if (root >= trees.roots) return;
  for (int k = 0; k < width; ++k)
    trees.sums_of(root)[k] = planted[std::size_t{1} * root * width + k];
  trees.nodes[root] = {
      -1,
      0,
      root,
      0,
      static_cast<std::uint32_t>(planted[std::size_t{1} * trees.roots * width + root]),
      ValueBounds{}};
  trees.routes[root] = {};
  if (trees.growth.may_split(0, trees.sums_of(root))) trees.list(root);
}

// Takes each row a step down, and puts it among the sorted rows of its node, if that is listed. It
// also clears the pass's histograms, and draws their columns.
__global__ void __launch_bounds__(router_threads)
    route_and_place(const __grid_constant__ GrowingTrees trees, Rows rows, Histograms histograms,
                    int* picks, PassTallies* cleared, int* __restrict__ order,
                    int2* __restrict__ terms) {
  __shared__ int own[shared_slots];
  const int slots = trees.counted_slots(), shared = min(slots, shared_slots);
  if (slots == 0 && trees.small_nodes() == 0) {
    if (thread_index() == 0) *cleared = {};
    return;
  }
  const std::size_t thread = thread_index(), threads = std::size_t{gridDim.x} * blockDim.x;
  if (thread == 0) *cleared = {};
  for (std::size_t at = thread; at < slots * histograms.slot_size(); at += threads)
    histograms.cells[at] = 0;
  for (std::size_t at = thread; at < std::size_t{1} * slots * trees.picks; at += threads) {
    const int node = trees.now.slot_nodes[at / trees.picks];
    picks[at] = trees.pick(trees.nodes[node < 0 ? ~node : node], at % trees.picks);
    if (trees.subtracts) picks[std::size_t{1} * trees.capacity * trees.picks + at] = picks[at];
  }

  const Route* __restrict__ routes = trees.routes;
  constexpr int run = router_threads * routed_by_a_thread;
  for (int first = blockIdx.x * run; first < trees.items; first += gridDim.x * run) {
    for (int slot = threadIdx.x; slot < shared; slot += blockDim.x) own[slot] = 0;
    __syncthreads();
    int nodes[routed_by_a_thread], found[routed_by_a_thread], places[routed_by_a_thread];
    const auto item_of = [&](int k) {
      return min(first + k * router_threads + static_cast<int>(threadIdx.x), trees.items - 1);
    };
    const auto row_of = [&](int k) {
      return rows.trees == 1 ? item_of(k) : item_of(k) % rows.count;
    };
#pragma unroll
    for (int k = 0; k < routed_by_a_thread; ++k) nodes[k] = rows.nodes[item_of(k)];
#pragma unroll
    for (int k = 0; k < routed_by_a_thread; ++k) {
      const int feature = __ldg(&routes[nodes[k] ^ nodes[k] >> 31].feature);
      found[k] =
          feature < 0 ? -1 : __ldg(rows.bins + std::size_t{1} * row_of(k) * rows.width + feature);
    }
#pragma unroll
    for (int k = 0; k < routed_by_a_thread; ++k) {
      const bool exists = first + k * router_threads + threadIdx.x < trees.items;
      const int flip = nodes[k] >> 31, bin = found[k];
      int node = nodes[k] ^ flip;
      if (bin >= 0) {
        node = __ldg(&routes[node].left) + 1 -
               (__ldg(&routes[node].goes_left.words[bin / 32]) >> bin % 32 & 1);
        if (exists) rows.nodes[item_of(k)] = node ^ flip;
      }
      const int slot = found[k] = exists ? __ldg(&routes[node].slot) | flip : -1;
      places[k] = slot < 0        ? 0
                  : slot < shared ? atomicAdd(own + slot, 1)
                                  : atomicAdd(trees.now.cursors + slot, 1);
    }
    __syncthreads();
    for (int slot = threadIdx.x; slot < shared; slot += blockDim.x) {
      if (own[slot] > 0) own[slot] = atomicAdd(trees.now.cursors + slot, own[slot]);
    }
    __syncthreads();
#pragma unroll
    for (int k = 0; k < routed_by_a_thread; ++k) {
      if (found[k] < 0) continue;
      const int at = places[k] + (found[k] < shared ? own[found[k]] : 0);
      order[at] = row_of(k);
      terms[at] = reinterpret_cast<const int2*>(rows.terms)[item_of(k)];
    }
    __syncthreads();
  }
}

// Boosting's search of a column of numbers, which reads each bin once. A lane holds every 32nd bin,
// so that the warp's loads lie together.
class NewtonColumn {
 public:
  __device__ NewtonColumn(Warp warp, const Place& place) : warp_(warp), bins_(place.feature.bins) {
    each_bin([&](int i, int bin) {
      for (int k = 0; k < 3; ++k) sums_[i][k] = bin < bins_ ? place.cells[3 * bin + k] : 0;
    });
    for (int k = 0; k < 3; ++k) missing_[k] = place.cells[3 * bins_ + k];
    accumulate<Sum>(0);
    accumulate<Sum>(1);
    accumulate<int>(2);
  }

  __device__ void subtract_from(const Sum* __restrict__ parent) {
    each_bin([&](int i, int bin) {
      for (int k = 0; k < 3; ++k)
        sums_[i][k] = (bin < bins_ ? parent[3 * bin + k] : 0) - sums_[i][k];
    });
    for (int k = 0; k < 3; ++k) missing_[k] = parent[3 * bins_ + k] - missing_[k];
  }

  // An empty bin repeats the gain of the bin before it, so the first of equal gains is the right
  // one.
  __device__ void store_and_search(const Search& search, const Place& place) const {
    const Moments all = moments_of(Stored{place.totals});
    Candidate best;
    each_bin([&](int i, int bin) {
      if (bin >= bins_) return;
      for (int k = 0; k < 3; ++k) place.cells[3 * bin + k] = sums_[i][k];
      if (sums_[i][2] == 0) return;
      offer(best, newton_gain(search.criteria, moments_of([&](int k) { return sums_[i][k]; }), all),
            2 * bin);
      if (missing_[2] > 0)
        offer(best,
              newton_gain(search.criteria,
                          moments_of([&](int k) { return sums_[i][k] + missing_[k]; }), all),
              2 * bin + 1);
    });
    best = warp_.best(best);
    if (warp_.rank > 0) return;
    for (int k = 0; k < 3; ++k) place.cells[3 * bins_ + k] = missing_[k];
    search.candidates[place.number_in(search)] = best;
  }

 private:
  static constexpr int held = (max_bins + 1) / Warp::size;

  template <class Visit>
  __device__ void each_bin(const Visit& visit) const {
#pragma unroll
    for (int i = 0; i < held; ++i) visit(i, i * Warp::size + warp_.rank);
  }

  template <class T>
  __device__ void accumulate(int k) {
    T before = 0;
    each_bin([&](int i, int /*bin*/) {
      const auto own = static_cast<T>(sums_[i][k]), within = warp_.sum_before(own) + own;
      sums_[i][k] = before + within;
      before += __shfl_sync(whole_warp, within, Warp::size - 1);
    });
  }

  Warp warp_;
  int bins_;
  Sum sums_[held][3], missing_[3];
};

// A warp takes a place of a counted slot, and then that of its sibling. `NewtonColumn` knows no
// monotone constraints, so with those boosting takes the general search.
template <bool IsNewtons>
__global__ void __launch_bounds__(64) search_slots(const __grid_constant__ GrowingTrees trees,
                                                   const __grid_constant__ Search search) {
  const Warp warp = Warp::here();
  const std::size_t places = search.end_place, all = trees.counted_slots() * places;
  for (std::size_t number = Warp::number(); number < all; number += Warp::count()) {
    const Place own = Place::numbered(search, number);
    const Place sibling(search, own.slot + (trees.subtracts ? trees.capacity : 0), own.place);
    const bool has_sibling = trees.subtracts && trees.now.slot_nodes[sibling.slot] >= 0;
    if (IsNewtons && !own.feature.categorical) {
      NewtonColumn column(warp, own);
      column.store_and_search(search, own);
      if (!has_sibling) continue;
      column.subtract_from(search.parents +
                           search.siblings[own.slot].parent * search.histograms.slot_size() +
                           3 * own.first);
      column.store_and_search(search, sibling);
      continue;
    }
    for (int i = 0; i < (has_sibling ? 2 : 1); ++i) {
      search_place(warp, search, i == 0 ? own : sibling);
      warp.sync();
    }
  }
}

// A warp takes a slot. The nodes that have waited try again.
__global__ void __launch_bounds__(64) settle_slots(const __grid_constant__ GrowingTrees trees,
                                                   const __grid_constant__ Search search) {
  const Warp warp = Warp::here();
  const int counted = trees.counted_slots();
  for (int i = Warp::number(); i < (trees.subtracts ? 2 : 1) * counted; i += Warp::count()) {
    const int slot = i < counted ? i : trees.capacity + i - counted;
    const int node = trees.now.slot_nodes[slot];
    if (node < 0) {
      if (i < counted) trees.routes[~node].slot = -1;
      continue;
    }
    pick_split(warp, search, slot);
    if (warp.rank == 0)
      trees.settle(node, search.splits[slot], search.lefts + std::size_t{1} * slot * trees.width(),
                   slot);
    warp.sync();
  }
  for (int i = thread_index(); i < trees.now.tallies->waiting; i += gridDim.x * blockDim.x)
    trees.list(trees.now.waiting[i]);
}

// A warp's shared memory for a small node.
class SmallColumn {
 public:
  // It has a bin for each row and two more, and then room for the sums of a left side.
  static constexpr std::size_t words_for(int rows, int width) {
    return header_words + (rows + std::size_t{3}) * width;
  }

  __device__ SmallColumn(Sum* words, int max_rows, Sums sums)
      : left(words + words_for(max_rows, sums.width()) - sums.width()),
        originals(reinterpret_cast<std::uint8_t*>(words + 4)),
        sums_(sums),
        used_(reinterpret_cast<unsigned*>(words)),
        cells_(words + header_words) {}

  // Returns the rows' cumulative column.
  __device__ Column fill(Warp warp, const Rows& rows, const int* order, const Term* terms,
                         int count, int number, Feature feature) const {
    const auto bin_at = [&](int i) {
      return __ldg(rows.bins + std::size_t{1} * order[i] * rows.width + number);
    };
    const auto use = [&](int bin) { atomicOr(used_ + bin / 32, 1U << bin % 32); };
    warp.sync();
    if (warp.rank < 8) used_[warp.rank] = 0;
    warp.sync();
    if (warp.rank < 2) use(feature.bins - warp.rank);
    for (int i = warp.rank; i < count; i += warp.size) use(bin_at(i));
    warp.sync();
    // Lane w < 8 knows the bins before word w.
    const int own = warp.rank < 8 ? __popc(used_[warp.rank]) : 0;
    const int before = warp.sum_before(own), width = sums_.width();
    const int all = __shfl_sync(whole_warp, before, 8);
    for (int at = warp.rank; at < all * width; at += warp.size) cells_[at] = 0;
    if (warp.rank < 2) originals[all - 1 - warp.rank] = feature.bins - warp.rank;
    warp.sync();
    for (int first = 0; first < count; first += warp.size) {
      const int i = first + warp.rank, bin = i < count ? bin_at(i) : 0;
      const int place = __shfl_sync(whole_warp, before, bin / 32) +
                        __popc(used_[bin / 32] & ((1U << bin % 32) - 1));
      if (i >= count) continue;
      originals[place] = bin;
      sums_.each_of(terms[i],
                    [&](int k, Sum amount) { add_atomically(cells_ + place * width + k, amount); });
    }
    warp.sync();
    accumulate(warp, cells_, all - 1, width);
    warp.sync();
    return {cells_, all - 1, width};
  }

  Sum* left;
  std::uint8_t* originals;

 private:
  static constexpr std::size_t header_words = 4 + 32;

  Sums sums_;
  unsigned* used_;
  Sum* cells_;
};

// A warp takes a node, and its places one after another.
__global__ void __launch_bounds__(small_warps* Warp::size)
    search_small_nodes(const __grid_constant__ GrowingTrees trees, Rows rows, const int* order,
                       const Term* terms) {
  extern __shared__ unsigned long long shared_words[];
  const Warp warp = Warp::here();
  SplitCriteria criteria = trees.growth.criteria;
  const SmallColumn small(
      reinterpret_cast<Sum*>(shared_words) +
          threadIdx.x / Warp::size * SmallColumn::words_for(trees.max_small_rows, trees.width()),
      trees.max_small_rows, criteria.sums);
  const int places = trees.picks > 0 ? trees.picks : trees.features;
  for (int i = Warp::number(); i < trees.small_nodes(); i += Warp::count()) {
    const int number = trees.now.small_nodes[i], start = trees.now.small_starts[i];
    const GrowingNode node = trees.nodes[number];
    criteria.monotonicity.bounds = node.bounds;
    const Sum* totals = trees.sums_of(number);
    const int count = trees.rows_of(number);
    const double penalty = trees.penalty_of(number);
    const auto column_of = [&](int feature) {
      return small.fill(warp, rows, order + start, terms + start, count, feature,
                        trees.all_features[feature]);
    };
    Split split;
    int code = 0;
    for (int place = 0, picked = 0; place < places; ++place) {
      if (place % warp.size == 0) picked = trees.pick(node, min(place + warp.rank, places - 1));
      const int feature = __shfl_sync(whole_warp, picked, place % warp.size);
      const Column column = column_of(feature);
      const int span = (column.bins + warp.size - 1) / warp.size;
      const Candidate found =
          warp.best(best_in(criteria, column, trees.all_features[feature], penalty, totals,
                            warp.rank * span, (warp.rank + 1) * span, small.left));
      if (found.gain <= split.gain) continue;
      split.gain = found.gain;
      split.feature = feature;
      code = found.code;
    }
    if (split.feature >= 0) {
      const Column column = column_of(split.feature);
      if (warp.rank == 0)
        spell_out_compact(criteria, column, trees.all_features[split.feature], small.originals,
                          code, totals, split, small.left);
    }
    if (warp.rank == 0) trees.settle(number, split, small.left, -1);
    warp.sync();
  }
}

}  // namespace tessera::kernels::tree
