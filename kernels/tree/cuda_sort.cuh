// The kernels of a level that the host plans: rows are routed, and sorted by slot or counted as
// they lie.
#pragma once

#include "kernels/device/block.cuh"
#include "kernels/tree/cuda_count.cuh"

namespace tessera::kernels::tree {

// A thread routes a row in a tree, and takes a place among its slot's.
__global__ void __launch_bounds__(1024, TESSERA_FULL_BLOCKS)
    route_rows(Rows rows, const Route* routes, const Feature* features, int slots, int* counts,
               int2* places) {
  __shared__ int own[shared_slots];
  const int shared = min(slots, shared_slots);
  for (int slot = threadIdx.x; slot < shared; slot += blockDim.x) own[slot] = 0;
  __syncthreads();
  const int item = thread_index();
  const bool exists = item < rows.trees * rows.count;
  const int slot =
      exists ? route_row(rows, item / rows.count, item % rows.count, routes, features) : -1;
  const int place = slot < 0        ? 0
                    : slot < shared ? atomicAdd(own + slot, 1)
                                    : atomicAdd(counts + slot, 1);
  __syncthreads();
  for (int at = threadIdx.x; at < shared; at += blockDim.x) {
    if (own[at] > 0) own[at] = atomicAdd(counts + at, own[at]);
  }
  __syncthreads();
  if (exists) places[item] = {slot, place + (slot >= 0 && slot < shared ? own[slot] : 0)};
}

// One block turns counts into starts.
__global__ void sum_counts(int* counts, int size) {
  const Block team = Block::here();
  const int span = (size + team.size - 1) / team.size;
  const int first = min(team.rank * span, size), end = min(first + span, size);
  int own = 0;
  for (int i = first; i < end; ++i) own += counts[i];
  int before = team.sum_before(own);
  for (int i = first; i < end; ++i) {
    before += counts[i];
    counts[i] = before - counts[i];
  }
}

// A warp for each slot numbers that slot's rows in their order.
__global__ void number_in_order(int items, int2* places) {
  const int slot = static_cast<int>(blockIdx.x), lane = static_cast<int>(threadIdx.x);
  int before = 0;
  for (int first = 0; first < items; first += 32) {
    const bool is_own = first + lane < items && places[first + lane].x == slot;
    const unsigned own = __ballot_sync(~0U, is_own);
    if (is_own) places[first + lane].y = before + __popc(own & ((1U << lane) - 1));
    before += __popc(own);
  }
}

__global__ void place_rows(Rows rows, const int2* places, const int* starts, int* order,
                           Term* terms) {
  const int item = thread_index();
  if (item >= rows.trees * rows.count || places[item].x < 0) return;
  const int at = starts[places[item].x] + places[item].y;
  order[at] = item % rows.count;
  reinterpret_cast<int2*>(terms)[at] = reinterpret_cast<const int2*>(rows.terms)[item];
}

// For sparse rows, and for slots too small to share among a block. A few threads take a row.
__global__ void count_directly(Rows rows, const int2* places, Histograms histograms, int lanes) {
  const std::size_t thread = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  const std::size_t item = thread / lanes;
  if (item >= rows.trees * rows.count || places[item].x < 0) return;
  const int slot = places[item].x, row = static_cast<int>(item) % rows.count;
  const auto add = [&](std::size_t number) {
    Sum* bin = histograms.at(slot, number);
    histograms.sums.each_of(rows.terms[item],
                            [&](int k, Sum amount) { add_atomically(bin + k, amount); });
  };
  if (rows.bins == nullptr && histograms.pick_stride == 0) {
    for (std::uint32_t at = rows.starts[row] + thread % lanes; at < rows.starts[row + 1];
         at += lanes)
      add(histograms.features[feature_in(rows.entries[at])].first + bin_in(rows.entries[at]));
    return;
  }
  for (int place = thread % lanes; place < histograms.place_count; place += lanes) {
    const int feature = histograms.pick(slot, place);
    add(histograms.places[place].first +
        (rows.bins != nullptr ? rows.bins[std::size_t{1} * row * rows.width + feature]
                              : sparse_bin(rows, row, feature, histograms.features[feature].zero)));
  }
}

}  // namespace tessera::kernels::tree
