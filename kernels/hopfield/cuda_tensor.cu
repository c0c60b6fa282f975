// One resident kernel takes all the probes through each step together, and lists those that go on.
// A step is two exact products on the tensor cores:
//
//  - of bits, for each probe's distance d from each pattern. A warp owns 32 patterns
//    and a batch of 32 probes.
//  - of bytes, for each neuron's sum S of d over the patterns in which it is set. A warp owns 64
//    neurons and a batch, and the two bytes of a probe's distances are two columns.
//
// With c the patterns in which a neuron is set, its field is N (2 c - P) + 2 sum(d) - 4 S - P s.
#include <cooperative_groups.h>

#include <algorithm>
#include <utility>

#include "kernels/device/cuda.cuh"
#include "kernels/hopfield/tensor.hpp"

namespace tessera::kernels::hopfield {
namespace {

constexpr int batch = 32;
constexpr int max_tiles = batch / 4;
constexpr int warps = 8;  // and one block to a processor, so that a batch's bytes stay in its cache

// These are the sums of one probe that has not ended yet.
struct Tally {
  long long closest, squares;
  int twice_distances;
  unsigned differs;  // bit 0: from the state; bit 1: from the one before
};

struct Work {
  Stored stored;
  const int* ones;
  int max_steps, probes;
  BitWord* states[2];  // after even and odd steps
  Ending* endings;

  int* counts;  // the lengths of the two lists
  int* lists[2];
  // These are indexed by a probe's place in the list.
  Tally* tallies;
  int* common;  // the bits that it shares with each pattern
  uint4* bytes;
};

// Some probes in the list, at one step.
struct Batch {
  __device__ Batch(const Work& work, int steps, int live, std::size_t number)
      : count(min(batch, live - static_cast<int>(number) * batch)),
        words(work.stored.words()),
        probes(work.lists[steps % 2] + number * batch),
        states(work.states[steps % 2]),
        befores(work.states[1 - steps % 2]),
        tallies(work.tallies + number * batch),
        common(work.common + number * batch * padded_patterns(work.stored.patterns)),
        bytes(work.bytes + number * batch * padded_patterns(work.stored.patterns) / 8) {}

  // Returns the offset of a probe's state. A place past the end stands for the last probe.
  [[nodiscard]] __device__ std::size_t offset(int place) const {
    return static_cast<std::size_t>(probes[min(place, count - 1)]) * words;
  }

  int count, words;
  const int* probes;
  BitWord *states, *befores;  // the latter are overwritten with the next
  Tally* tallies;
  int* common;
  uint4* bytes;
};

__device__ void multiply_bits(int (&sums)[4], unsigned a0, unsigned a1, unsigned a2, unsigned a3,
                              unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k256.row.col.s32.b1.b1.s32.and.popc "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a0), "r"(a1), "r"(a2), "r"(a3), "r"(b0), "r"(b1));
}

__device__ void multiply_bytes(int (&sums)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.m16n8k32.row.col.s32.u8.u8.s32 "
      "{%0,%1,%2,%3}, {%4,%5,%6,%7}, {%8,%9}, {%0,%1,%2,%3};"
      : "+r"(sums[0]), "+r"(sums[1]), "+r"(sums[2]), "+r"(sums[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
}

// In a product, a lane has the row or column `group` of each tile, and a quarter of each sum's
// terms. Which terms is free, as long as both factors agree.
struct Lane {
  int number = static_cast<int>(threadIdx.x % 32);
  int group = number / 4, quarter = number % 4;
};

__device__ void count_common_bits(const Stored& stored, const Batch& own, int first) {
  const Lane lane;
  const int stride = padded_patterns(stored.patterns);
  const int vectors = stored.words() / 2;
  const uint4* states[4];
#pragma unroll
  for (int n = 0; n < 4; ++n)
    states[n] = reinterpret_cast<const uint4*>(own.states + own.offset(8 * n + lane.group));
  const auto* rows = reinterpret_cast<const uint4*>(stored.pattern(first + lane.group));
  int sums[2][4][4] = {};
#pragma unroll 4
  for (int at = lane.quarter; at < vectors; at += 4) {
    uint4 a[4];
#pragma unroll
    for (int r = 0; r < 4; ++r) a[r] = __ldg(rows + 8 * r * vectors + at);
#pragma unroll
    for (int n = 0; n < 4; ++n) {
      const uint4 b = states[n][at];
#pragma unroll
      for (int m = 0; m < 2; ++m) {
        const uint4 upper = a[2 * m], lower = a[2 * m + 1];
        multiply_bits(sums[m][n], upper.x, lower.x, upper.y, lower.y, b.x, b.y);
        multiply_bits(sums[m][n], upper.z, lower.z, upper.w, lower.w, b.z, b.w);
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 32; ++i) {
    const int m = i / 16, n = i / 4 % 4, k = i % 4;
    own.common[(8 * n + 2 * lane.quarter + k % 2) * stride + first + 16 * m + 8 * (k / 2) +
               lane.group] = sums[m][n][k];
  }
}

// Four lanes own a probe. Of each 128 patterns, byte y of a lane's word r is for pattern
// 32 quarter + 8 y + r, so that a shift and a mask make the other factor from bits.
__device__ void find_distances(const Work& work, const Batch& own, int first_place) {
  const Lane lane;
  const Stored& stored = work.stored;
  const int place = first_place + lane.group;
  const int stride = padded_patterns(stored.patterns);
  const auto* state = reinterpret_cast<const uint4*>(own.states + own.offset(place));
  int own_ones = 0;
#pragma unroll 4
  for (int at = lane.quarter; at < stored.words() / 2; at += 4) {
    const uint4 bits = state[at];
    own_ones += __popc(bits.x) + __popc(bits.y) + __popc(bits.z) + __popc(bits.w);
  }
  for (int step = 1; step < 4; step *= 2) own_ones += __shfl_xor_sync(whole_warp, own_ones, step);

  int total = 0;
  long long closest = INT64_MAX, squares = 0;
  for (int first = 32 * lane.quarter; first < stride; first += 128) {
    unsigned words[2][8] = {};
#pragma unroll
    for (int i = 0; i < 32; i += 4) {
      const int4 both = *reinterpret_cast<const int4*>(own.common + place * stride + first + i);
      const int4 ones =
          __ldg(reinterpret_cast<const int4*>(work.ones + 64 * stored.words() + first + i));
      const int parts[]{ones.x - 2 * both.x, ones.y - 2 * both.y, ones.z - 2 * both.z,
                        ones.w - 2 * both.w};
#pragma unroll
      for (int k = i; k < i + 4; ++k) {
        if (first + k >= stored.patterns) continue;
        const int distance = own_ones + parts[k - i];
        const int overlap = stored.neurons - 2 * distance;
        total += distance;
        squares += 1LL * overlap * overlap;
        closest = min(closest, static_cast<long long>(distance) << 32 | (first + k));
        words[0][k % 8] |= (distance & 255U) << 8 * (k / 8);
        words[1][k % 8] |= (distance >> 8 & 255U) << 8 * (k / 8);
      }
    }
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      const int limb = i / 2, half = i % 2;
      const unsigned* from = words[limb] + 4 * half;
      own.bytes[((first / 128 * 2 + half) * max_tiles + place / 4) * 32 +
                (place % 4 * 2 + limb) * 4 + lane.quarter] = {from[0], from[1], from[2], from[3]};
    }
  }
  for (int step = 1; step < 4; step *= 2) {
    total += __shfl_xor_sync(whole_warp, total, step);
    squares += __shfl_xor_sync(whole_warp, squares, step);
    closest = min(closest, __shfl_xor_sync(whole_warp, closest, step));
  }
  if (lane.quarter == 0) own.tallies[place] = {closest, squares, 2 * total, 0};
}

// A tile is four probes. A lane ends with a byte of the state of one probe of each.
template <int Tiles>
__device__ void update_states(const Work& work, const Batch& own, int top) {
  if constexpr (Tiles > 1) {
    if (own.count <= 2 * Tiles) return update_states<Tiles / 2>(work, own, top);
  }
  const Lane lane;
  const Stored& stored = work.stored;
  const int patterns = stored.patterns;
  const int across = 2 * words_for(patterns);
  const int parts = (patterns + 127) / 128;
  unsigned differs = 0;

  const int first = top + 8 * lane.group;
  const unsigned* rows = reinterpret_cast<const unsigned*>(stored.neuron(first)) + lane.quarter;
  int sums[4][Tiles][4] = {};
  unsigned ahead[8];
#pragma unroll
  for (int r = 0; r < 8; ++r) ahead[r] = __ldg(rows + r * across);
  for (int part = 0; part < parts; ++part) {
    unsigned bits[8];
#pragma unroll
    for (int r = 0; r < 8; ++r) {
      bits[r] = ahead[r];
      ahead[r] = __ldg(rows + r * across + 4 * min(part + 1, parts - 1));
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      uint4 b[Tiles];
#pragma unroll
      for (int n = 0; n < Tiles; ++n)
        b[n] = own.bytes[((part * 2 + half) * max_tiles + n) * 32 + lane.number];
#pragma unroll
      for (int i = 0; i < 8; ++i) {
        const int shift = 4 * half + 2 * (i / 4), m = i % 4;
        unsigned a[4];
#pragma unroll
        for (int k = 0; k < 4; ++k) a[k] = bits[2 * m + k % 2] >> (shift + k / 2) & 0x01010101U;
#pragma unroll
        for (int n = 0; n < Tiles; ++n)
          multiply_bytes(sums[m][n], a, i < 4 ? b[n].x : b[n].z, i < 4 ? b[n].y : b[n].w);
      }
    }
  }

  // The sums wrap around, but a field fits.
  unsigned base[8];
#pragma unroll
  for (int r = 0; r < 8; ++r)
    base[r] = stored.neurons * (2U * __ldg(work.ones + first + r) - patterns);
  const unsigned real = (1U << min(max(stored.neurons - first, 0), 8)) - 1;
  unsigned olds[Tiles], befores[Tiles], twice_distances[Tiles];
  std::uint8_t* nexts[Tiles];
#pragma unroll
  for (int n = 0; n < Tiles; ++n) {
    const std::size_t at = 8 * own.offset(4 * n + lane.quarter) + first / 8;
    olds[n] = reinterpret_cast<const std::uint8_t*>(own.states)[at];
    nexts[n] = reinterpret_cast<std::uint8_t*>(own.befores) + at;
    befores[n] = 4 * n + lane.quarter < own.count ? *nexts[n] : 0;
    twice_distances[n] = own.tallies[4 * n + lane.quarter].twice_distances;
  }
#pragma unroll
  for (int n = 0; n < Tiles; ++n) {
    if (4 * n + lane.quarter >= own.count) continue;
    // A neuron becomes set if its field is over 0, or if it is set and its field is over -1.
    const unsigned if_clear = twice_distances[n] + patterns - 1;
    const unsigned if_set = twice_distances[n] - patterns;
    unsigned cleared = 0;
#pragma unroll
    for (int r = 7; r >= 0; --r) {
      const int* limbs = sums[r / 2][n] + 2 * (r % 2);
      const unsigned rest = base[r] - 4U * limbs[0] - 1024U * limbs[1];
      cleared = __funnelshift_l(rest + ((olds[n] >> r & 1U) != 0 ? if_set : if_clear), cleared, 1);
    }
    const unsigned next = ~cleared & real;
    differs |= ((next != olds[n] ? 1U : 0U) | (next != befores[n] ? 2U : 0U)) << 2 * n;
    *nexts[n] = next;
  }
  for (int step = 4; step < 32; step *= 2) differs |= __shfl_xor_sync(whole_warp, differs, step);
  differs = differs >> 2 * lane.group & 3U;
  if (differs != 0) atomicOr(&own.tallies[lane.number].differs, differs);
}

// A lane owns a probe.
__device__ void drop_ended(const Work& work, const Batch& own, int steps) {
  const int place = Lane().number;
  if (place >= own.count) return;
  const Tally tally = own.tallies[place];
  const bool is_stable = (tally.differs & 1U) == 0;
  const bool returns = steps > 0 && (tally.differs & 2U) == 0;
  if (!is_stable && !returns && steps < work.max_steps) {
    work.lists[1 - steps % 2][atomicAdd(&work.counts[1 - steps % 2], 1)] = own.probes[place];
    return;
  }
  work.endings[own.probes[place]] = {is_stable ? Outcome::stable
                                     : returns ? Outcome::cycle
                                               : Outcome::limit,
                                     steps, static_cast<int>(tally.closest & INT32_MAX),
                                     static_cast<double>(tally.closest >> 32),
                                     work.stored.hebbian_energy(tally.squares)};
  // A stable state is in both rows.
  for (int word = 0; steps % 2 == 1 && !is_stable && word < own.words; ++word)
    own.befores[own.offset(place) + word] = own.states[own.offset(place) + word];
}

__global__ void __launch_bounds__(32 * warps, 1) settle(const __grid_constant__ Work work) {
  const cooperative_groups::grid_group grid = cooperative_groups::this_grid();
  for (int probe = thread_index(); probe < work.probes; probe += 32 * warps * gridDim.x)
    work.lists[0][probe] = probe;
  grid.sync();
  for (int steps = 0, live = work.probes; live > 0; live = work.counts[++steps % 2]) {
    // A block takes a run of the batches' parts, and a warp one at a time.
    const auto for_parts = [&](int parts, const auto& take) {
      const long long all = 1LL * parts * ((live + batch - 1) / batch);
      const auto end = static_cast<int>(all * (blockIdx.x + 1) / gridDim.x);
      for (int at = all * blockIdx.x / gridDim.x + threadIdx.x / 32; at < end; at += warps)
        take(Batch(work, steps, live, at / parts), at % parts);
      grid.sync();
    };
    for_parts((work.stored.patterns + 31) / 32,
              [&](const Batch& own, int part) { count_common_bits(work.stored, own, 32 * part); });
    if (thread_index() == 0) work.counts[1 - steps % 2] = 0;
    for_parts(batch / 8, [&](const Batch& own, int part) { find_distances(work, own, 8 * part); });
    for_parts((work.stored.neurons + 63) / 64,
              [&](const Batch& own, int part) { update_states<max_tiles>(work, own, 64 * part); });
    for_parts(1, [&](const Batch& own, int) { drop_ended(work, own, steps); });
  }
}

}  // namespace

void settle_on_tensor_cores(const Device& device, const Stored& stored, const int* ones,
                            int max_steps, View<BitWord> states, View<Ending> endings,
                            Buffer<int>& scratch) {
  const std::size_t words = stored.words(), patterns = padded_patterns(stored.patterns);
  const std::size_t each = 2 * words + patterns * 3 / 2 + sizeof(Tally) / sizeof(int) + 2;
  const std::size_t room =
      std::min((std::size_t{1} << 26) / each, endings.size) / batch * batch + batch;
  for (std::size_t first = 0; first < endings.size; first += room) {
    int* next = room_in(scratch, device, room * each + 2).data;
    const auto take = [&](std::size_t ints) { return std::exchange(next, next + ints * room); };
    device.zero(scratch.view().slice(0, 2 * words * room));
    Work work{stored,
              ones,
              max_steps,
              static_cast<int>(std::min(room, endings.size - first)),
              {states.data + first * words, reinterpret_cast<BitWord*>(take(2 * words))},
              endings.data + first,
              nullptr,
              {take(1), take(1)},
              reinterpret_cast<Tally*>(take(sizeof(Tally) / sizeof(int))),
              take(patterns),
              reinterpret_cast<uint4*>(take(patterns / 2))};
    work.counts = next;
    void* arguments[]{&work};
    check(cudaLaunchCooperativeKernel(settle, processors_of(*device.gpu), 32 * warps, arguments, 0,
                                      device.gpu->stream()),
          "launching a kernel");
  }
}

}  // namespace tessera::kernels::hopfield
