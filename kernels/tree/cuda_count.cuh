// Rows are routed and sorted by slot; blocks then count runs of them in shared memory.
#pragma once

#include "kernels/device/block.cuh"
#include "kernels/tree/steps.hpp"

namespace tessera::kernels::tree {

inline constexpr int shared_slots = 2048;

// A thread routes a row in a tree, and takes a place among its slot's. A block asks once for each
// of the first slots, which hold the most rows.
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

// Up to 32 places whose bins fit in shared memory together, unless one alone does not. Their cells
// lie side by side there, so that the lanes of a warp meet different banks.
struct Tile {
  int first, count;
  int lanes;  // a power of two that is no less than the count
  int cells;  // of its largest place
  bool fits;
};

// A block takes one tile for one of `runs` of the sorted rows, slot by slot, and a thread one of
// its places. A slot with few rows here goes straight to global memory.
template <class Cell>
__global__ __launch_bounds__(1024,
                             TESSERA_FULL_BLOCKS) void count_dense(Rows rows, Sorted sorted,
                                                                   int slots, Histograms histograms,
                                                                   const Tile* tiles, int runs) {
  extern __shared__ unsigned long long shared_words[];
  Cell* shared = reinterpret_cast<Cell*>(shared_words);
  const Tile tile = tiles[blockIdx.x / runs];
  const long long all = sorted.starts[slots];
  int from = all * (blockIdx.x % runs) / runs;
  const int end = all * (blockIdx.x % runs + 1) / runs;
  int slot = 0;
  for (int high = slots - 1; slot < high;) {
    const int middle = (slot + high + 1) / 2;
    if (sorted.starts[middle] <= from) {
      slot = middle;
    } else {
      high = middle - 1;
    }
  }
  const int width = histograms.sums.width();
  const int lane = threadIdx.x % tile.lanes, step = blockDim.x / tile.lanes;
  for (; from < end; ++slot) {
    const int to = min(end, sorted.starts[slot + 1]);
    const auto count_as = [&](Sums sums, auto add) {
      const std::uint8_t* column = rows.bins + histograms.pick(slot, tile.first + lane);
      constexpr int ahead = 4;
      for (int first = from + threadIdx.x / tile.lanes; first < to; first += ahead * step) {
        int bins[ahead];
        int2 terms[ahead];
#pragma unroll
        for (int k = 0; k < ahead; ++k) {
          const int i = min(first + k * step, to - 1);
          bins[k] = __ldg(column + static_cast<std::size_t>(__ldg(sorted.rows + i)) * rows.width);
          terms[k] = __ldg(reinterpret_cast<const int2*>(sorted.terms) + i);
        }
#pragma unroll
        for (int k = 0; k < ahead; ++k) {
          if (first + k * step < to)
            sums.each_of({terms[k].x, terms[k].y},
                         [&](int sum, Sum amount) { add(bins[k] * sums.width() + sum, amount); });
        }
      }
    };
    const auto cells_of = [&](int place) {
      return histograms.at(slot, histograms.places[tile.first + place].first);
    };
    if (!tile.fits || 10 * (to - from) < tile.cells) {
      if (lane < tile.count && from < to)
        count_as(histograms.sums, [global = cells_of(lane)](int cell, Sum amount) {
          add_atomically(global + cell, amount);
        });
    } else {
      for (int cell = threadIdx.x; cell < tile.cells * tile.lanes; cell += blockDim.x)
        shared[cell] = 0;
      __syncthreads();
      const auto add = [own = shared + lane, lanes = tile.lanes](int cell, Sum amount) {
        atomicAdd(own + cell * lanes, static_cast<Cell>(amount));
      };
      if (lane < tile.count)
        histograms.sums.classes == 0
            ? count_as({0, true}, add)
            : count_as({histograms.sums.classes, width > histograms.sums.classes}, add);
      __syncthreads();
      // Four lanes fill a sector of global memory.
      if (const int place = threadIdx.x / 4 % tile.lanes; place < tile.count) {
        Sum* global = cells_of(place);
        for (int cell = threadIdx.x / 4 / tile.lanes * 4 + threadIdx.x % 4; cell < tile.cells;
             cell += step) {
          const auto amount =
              static_cast<std::make_signed_t<Cell>>(shared[cell * tile.lanes + place]);
          if (amount != 0) add_atomically(global + cell, amount);
        }
      }
      __syncthreads();
    }
    from = to;
  }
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
  if (rows.bins == nullptr && histograms.picks == nullptr) {
    for (std::uint32_t at = rows.starts[row] + thread % lanes; at < rows.starts[row + 1];
         at += lanes)
      add(rows.entries[at]);
    return;
  }
  for (int place = thread % lanes; place < histograms.place_count; place += lanes) {
    const int feature = histograms.pick(slot, place);
    add(histograms.places[place].first +
        (rows.bins != nullptr ? rows.bins[std::size_t{1} * row * rows.width + feature]
                              : sparse_bin(rows, row, histograms.features[feature])));
  }
}

}  // namespace tessera::kernels::tree
