// Blocks count runs of the sorted rows in shared memory.
#include <algorithm>

#include "kernels/tree/cuda_count.cuh"

namespace tessera::kernels::tree {
namespace {

constexpr std::size_t max_shared_bytes = 99 << 10;  // what every GPU from sm_80 on allows

// Boosting's usual case, in which loads would otherwise cost as much as the additions. A thread
// takes four places of a row with one load, and the four rows of a warp take theirs in different
// orders, so that all its lanes still meet different banks.
template <bool IsAligned>
__device__ void count_by_words(const Rows& rows, Sorted sorted, int from, int to, Tile tile,
                               unsigned* shared) {
  constexpr int ahead = 2, step = 1024 / 8;
  const int first_place = threadIdx.x % 8 * 4, turn = threadIdx.x / 8;
  if (first_place >= tile.count) return;
  const std::uint8_t* columns = rows.bins + tile.first + first_place;
  for (int first = from + turn; first < to; first += ahead * step) {
    unsigned words[ahead];
    int2 terms[ahead];
#pragma unroll
    for (int k = 0; k < ahead; ++k) {
      const int i = min(first + k * step, to - 1);
      const std::uint8_t* bins =
          columns + static_cast<std::size_t>(__ldg(sorted.rows + i)) * rows.width;
      const unsigned skipped = IsAligned ? 0 : reinterpret_cast<std::uintptr_t>(bins) % 4;
      const auto* aligned = reinterpret_cast<const unsigned*>(bins - skipped);
      words[k] = __funnelshift_r(__ldg(aligned), skipped > 0 ? __ldg(aligned + 1) : 0, 8 * skipped);
      terms[k] = __ldg(reinterpret_cast<const int2*>(sorted.terms) + i);
    }
#pragma unroll
    for (int k = 0; k < ahead; ++k) {
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        const int byte = (turn + j) % 4;
        if (first + k * step >= to || first_place + byte >= tile.count) continue;
        unsigned* bin = shared + (words[k] >> 8 * byte & 255) * 96 + first_place + byte;
        atomicAdd(bin, terms[k].x);
        atomicAdd(bin + 32, terms[k].y);
        atomicAdd(bin + 64, 1);
      }
    }
  }
}

// A block takes one tile for one of `runs` of the sorted rows, slot by slot, and a thread one of
// its places. A slot with few rows here goes straight to global memory.
template <class Cell>
__global__ __launch_bounds__(1024,
                             TESSERA_FULL_BLOCKS) void count_dense(Rows rows, Sorted sorted,
                                                                   int slots, Histograms histograms,
                                                                   const Tile* tiles, int runs,
                                                                   const int* listed) {
  if (listed != nullptr) slots = min(slots, *listed);
  extern __shared__ unsigned long long shared_words[];
  Cell* shared = reinterpret_cast<Cell*>(shared_words);
  // Neighbouring blocks take the same rows, which then come from the cache.
  const int tile_count = gridDim.x / runs, run = blockIdx.x / tile_count;
  const Tile tile = tiles[blockIdx.x % tile_count];
  if (slots == 0) return;
  // Runs have equal work, in which adding a tile to global memory counts as so many rows.
  const long long each_slot = tile.cells * tile.lanes / 16;
  const auto work_before = [&](int slot) { return sorted.starts[slot] + each_slot * slot; };
  const auto start_of = [&](int number) {
    const long long work = work_before(slots) * number / runs;
    int low = 0;
    for (int high = slots - 1; low < high;) {
      const int middle = (low + high + 1) / 2;
      work_before(middle) <= work ? low = middle : high = middle - 1;
    }
    return int2{
        low, sorted.starts[low] + static_cast<int>(max(work - work_before(low) - each_slot, 0LL))};
  };
  auto [first_slot, first_row] = start_of(run);
  int slot = first_slot, from = first_row;
  const int end = start_of(run + 1).y;
  const int width = histograms.sums.width();
  const int lane = threadIdx.x % tile.lanes, step = blockDim.x / tile.lanes;
  while (from < end) {
    // So many small terms cannot overflow.
    const int to = min(min(end, sorted.starts[slot + 1]), from + 65536);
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
      if (sizeof(Cell) == 4 && histograms.sums.classes == 0 && histograms.picks == nullptr &&
          tile.lanes == 32) {
        auto* words = reinterpret_cast<unsigned*>(shared);
        rows.width % 4 == 0 ? count_by_words<true>(rows, sorted, from, to, tile, words)
                            : count_by_words<false>(rows, sorted, from, to, tile, words);
      } else if (lane < tile.count) {
        histograms.sums.classes == 0
            ? count_as({0, true}, add)
            : count_as({histograms.sums.classes, width > histograms.sums.classes}, add);
      }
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
    slot += to == sorted.starts[slot + 1] ? 1 : 0;
  }
}

}  // namespace

void DenseCounter::count(const Rows& rows, Sorted sorted, int slots, const Histograms& histograms,
                         const int* listed) {
  histograms.sums.only_counts() || histograms.sums.small
      ? count_in<unsigned>(rows, sorted, slots, histograms, listed)
      : count_in<unsigned long long>(rows, sorted, slots, histograms, listed);
}

template <class Cell>
void DenseCounter::count_in(const Rows& rows, Sorted sorted, int slots,
                            const Histograms& histograms, const int* listed) {
  if (tiles_.size() == 0) {
    std::vector<Tile> tiles;
    for (int first = 0; first < histograms.place_count; first += tiles.back().count) {
      Tile& tile = tiles.emplace_back(Tile{first, 0, 1, 0, true});
      for (; tile.count < std::min(32, histograms.place_count - first); ++tile.count) {
        const int lanes = tile.count < tile.lanes ? tile.lanes : 2 * tile.lanes;
        const int cells =
            std::max(tile.cells, (places_[first + tile.count].bins + 1) * histograms.sums.width());
        const bool fits = sizeof(Cell) * lanes * cells <= max_shared_bytes;
        if (!fits && tile.count > 0) break;
        tile = {first, tile.count, lanes, cells, fits};
      }
    }
    tiles_ = {device_, tiles};
    check(cudaFuncSetAttribute(count_dense<Cell>, cudaFuncAttributeMaxDynamicSharedMemorySize,
                               max_shared_bytes),
          "asking for shared memory");
  }
  const int items = rows.trees * rows.count;
  const int runs = std::max(std::min<int>(2 * processors_ / tiles_.size(), items / 512), 1);
  launch(*device_.gpu,
         {1024LL * runs * static_cast<long long>(tiles_.size()), 1024, max_shared_bytes},
         count_dense<Cell>, rows, sorted, slots, histograms, tiles_.data(), runs, listed);
}

}  // namespace tessera::kernels::tree
