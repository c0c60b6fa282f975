// A block owns up to 32 probes until all have ended, and each step takes only those that have not.
// A step is two exact products on the tensor cores:
//
//  - of bits, for each probe's distance d from each pattern. A warp owns 32 patterns.
//  - of bytes, for each neuron's sum S of d over the patterns in which it is set. A warp owns 64
//    neurons, and the two bytes of a probe's distances are two columns.
//
// With c the patterns in which a neuron is set, its field is N (2 c - P) + 2 sum(d) - 4 S - P s.
#include <algorithm>

#include "kernels/device/cuda.cuh"
#include "kernels/hopfield/tensor.hpp"

namespace tessera::kernels::hopfield {
namespace {

constexpr int most_probes = 32;
constexpr int most_tiles = most_probes / 4;
constexpr int warps = 4;
constexpr int blocks_per_processor = 2;

struct Work {
  Stored stored;
  const int* ones;
  int most_steps;
  BitWord* states;
  Ending* endings;
  long long probes;
  int probes_each;
  int* scratch;

  // Of one block: a second row for each state, the bits in common, and the bytes of the distances.
  [[nodiscard]] __host__ __device__ std::size_t scratch_each() const {
    return most_probes *
           (std::size_t{2} * stored.words() + padded_patterns(stored.patterns) * 3 / 2);
  }
};

struct Live {
  BitWord* state;
  BitWord* before;  // it is overwritten with the next state
  long long probe;
};

struct Shared {
  Live live[most_probes];
  int count;
  int twice_distances[most_probes];
  long long closest[most_probes], squares[most_probes];
  unsigned differs[most_probes];  // bit 0: from the state; bit 1: from the one before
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
  int warp = static_cast<int>(threadIdx.x / 32), number = static_cast<int>(threadIdx.x % 32);
  int group = number / 4, quarter = number % 4;
};

__device__ void count_common_bits(const Stored& stored, const Shared& shared, int* common) {
  const Lane lane;
  const int stride = padded_patterns(stored.patterns);
  const int vectors = stored.words() / 2;
  const uint4* states[4];
#pragma unroll
  for (int n = 0; n < 4; ++n)
    states[n] = reinterpret_cast<const uint4*>(
        shared.live[min(8 * n + lane.group, shared.count - 1)].state);
  for (int first = 32 * lane.warp; first < stored.patterns; first += 32 * warps) {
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
      common[(8 * n + 2 * lane.quarter + k % 2) * stride + first + 16 * m + 8 * (k / 2) +
             lane.group] = sums[m][n][k];
    }
  }
}

// Four lanes own a probe. Of each 128 patterns, byte y of a lane's word r is for pattern
// 32 quarter + 8 y + r, so that a shift and a mask make the other factor from bits.
__device__ void find_distances(const Work& work, Shared& shared, const int* common, uint4* bytes) {
  static_assert(8 * warps == most_probes);
  const Lane lane;
  const Stored& stored = work.stored;
  const int place = 8 * lane.warp + lane.group;
  const int stride = padded_patterns(stored.patterns);
  const auto* state =
      reinterpret_cast<const uint4*>(shared.live[min(place, shared.count - 1)].state);
  int own_ones = 0;
#pragma unroll 4
  for (int at = lane.quarter; at < stored.words() / 2; at += 4) {
    const uint4 bits = state[at];
    own_ones += __popc(bits.x) + __popc(bits.y) + __popc(bits.z) + __popc(bits.w);
  }
  for (int step = 1; step < 4; step *= 2) own_ones += __shfl_xor_sync(~0U, own_ones, step);

  int total = 0;
  long long closest = INT64_MAX, squares = 0;
  for (int first = 32 * lane.quarter; first < stride; first += 128) {
    unsigned words[2][8] = {};
#pragma unroll
    for (int i = 0; i < 32; i += 4) {
      const int4 both = *reinterpret_cast<const int4*>(common + place * stride + first + i);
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
      const unsigned* own = words[limb] + 4 * half;
      bytes[((first / 128 * 2 + half) * most_tiles + place / 4) * 32 + (place % 4 * 2 + limb) * 4 +
            lane.quarter] = {own[0], own[1], own[2], own[3]};
    }
  }
  for (int step = 1; step < 4; step *= 2) {
    total += __shfl_xor_sync(~0U, total, step);
    squares += __shfl_xor_sync(~0U, squares, step);
    closest = min(closest, __shfl_xor_sync(~0U, closest, step));
  }
  if (lane.quarter != 0) return;
  shared.twice_distances[place] = 2 * total;
  shared.closest[place] = closest;
  shared.squares[place] = squares;
  shared.differs[place] = 0;
}

// A tile is four probes. A lane ends with a byte of the state of one probe of each.
template <int Tiles>
__device__ void update_states(const Work& work, Shared& shared, const uint4* bytes) {
  if constexpr (Tiles > 1) {
    if (shared.count <= 4 * (Tiles - 1)) return update_states<Tiles - 1>(work, shared, bytes);
  }
  const Lane lane;
  const Stored& stored = work.stored;
  const int patterns = stored.patterns;
  const int across = 2 * words_for(patterns);
  const int parts = (patterns + 127) / 128;
  unsigned differs = 0;
  for (int top = 64 * lane.warp; top < stored.neurons; top += 64 * warps) {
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
          b[n] = bytes[((part * 2 + half) * most_tiles + n) * 32 + lane.number];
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
    unsigned olds[Tiles], befores[Tiles];
#pragma unroll
    for (int n = 0; n < Tiles; ++n) {
      const Live& live = shared.live[min(4 * n + lane.quarter, shared.count - 1)];
      olds[n] = reinterpret_cast<const std::uint8_t*>(live.state)[first / 8];
      befores[n] = reinterpret_cast<const std::uint8_t*>(live.before)[first / 8];
    }
#pragma unroll
    for (int n = 0; n < Tiles; ++n) {
      const int place = 4 * n + lane.quarter;
      if (place >= shared.count) continue;
      // A neuron becomes set if its field is over 0, or if it is set and its field is over -1.
      const unsigned if_clear = shared.twice_distances[place] + patterns - 1;
      const unsigned if_set = shared.twice_distances[place] - patterns;
      unsigned cleared = 0;
#pragma unroll
      for (int r = 7; r >= 0; --r) {
        const int* limbs = sums[r / 2][n] + 2 * (r % 2);
        const unsigned rest = base[r] - 4U * limbs[0] - 1024U * limbs[1];
        cleared =
            __funnelshift_l(rest + ((olds[n] >> r & 1U) != 0 ? if_set : if_clear), cleared, 1);
      }
      const unsigned next = ~cleared & real;
      differs |= ((next != olds[n] ? 1U : 0U) | (next != befores[n] ? 2U : 0U)) << 2 * n;
      reinterpret_cast<std::uint8_t*>(shared.live[place].before)[first / 8] = next;
    }
  }
  for (int step = 4; step < 32; step *= 2) differs |= __shfl_xor_sync(~0U, differs, step);
  atomicOr(&shared.differs[lane.number], differs >> 2 * lane.group & 3U);
}

// By the first warp, a lane for each probe.
__device__ void drop_ended(const Work& work, Shared& shared, int steps) {
  const int place = static_cast<int>(threadIdx.x);
  const bool is_live = place < shared.count;
  const Live live = shared.live[is_live ? place : 0];
  const unsigned differs = shared.differs[place];
  const bool returns = steps > 0 && (differs & 2U) == 0;
  const bool goes_on = is_live && (differs & 1U) != 0 && !returns && steps < work.most_steps;
  if (is_live && !goes_on) {
    work.endings[live.probe] = {(differs & 1U) == 0 ? Outcome::stable
                                : returns           ? Outcome::cycle
                                                    : Outcome::limit,
                                steps, static_cast<int>(shared.closest[place] & INT32_MAX),
                                static_cast<double>(shared.closest[place] >> 32),
                                work.stored.hebbian_energy(shared.squares[place])};
  }
  const unsigned staying = __ballot_sync(~0U, goes_on);
  __syncwarp();
  if (goes_on)
    shared.live[__popc(staying & ((1U << place) - 1))] = {live.before, live.state, live.probe};
  if (place == 0) shared.count = __popc(staying);
}

__global__ void __launch_bounds__(32 * warps, blocks_per_processor) settle(const Work work) {
  __shared__ Shared shared;
  const int words = work.stored.words();
  auto* seconds = reinterpret_cast<BitWord*>(work.scratch + blockIdx.x * work.scratch_each());
  int* common = reinterpret_cast<int*>(seconds + most_probes * words);
  auto* bytes =
      reinterpret_cast<uint4*>(common + most_probes * padded_patterns(work.stored.patterns));
  const int own = static_cast<int>(threadIdx.x);
  for (long long first = 1LL * blockIdx.x * work.probes_each; first < work.probes;
       first += 1LL * gridDim.x * work.probes_each) {
    const auto count = static_cast<int>(min(1LL * work.probes_each, work.probes - first));
    if (own < count)
      shared.live[own] = {work.states + (first + own) * words, seconds + own * words, first + own};
    if (own == 0) shared.count = count;
    // The padding of the second rows is never updated.
    for (int at = own; at < count * 8; at += 32 * warps)
      seconds[(at / 8 + 1) * words - 1 - at % 8] = 0;
    __syncthreads();
    for (int steps = 0; shared.count > 0; ++steps) {
      count_common_bits(work.stored, shared, common);
      __syncthreads();
      find_distances(work, shared, common, bytes);
      __syncthreads();
      update_states<most_tiles>(work, shared, bytes);
      __syncthreads();
      if (own < 32) drop_ended(work, shared, steps);
      __syncthreads();
    }
    // After an odd number of steps a state is in its second row, and if it is stable, in both.
    for (int place = own / 32; place < count; place += warps) {
      const Ending ending = work.endings[first + place];
      if (ending.steps % 2 == 0 || ending.outcome == Outcome::stable) continue;
      for (int word = own % 32; word < words; word += 32)
        work.states[(first + place) * words + word] = seconds[place * words + word];
    }
    __syncthreads();
  }
}

}  // namespace

void settle_on_tensor_cores(const Device& device, const Stored& stored, const int* ones,
                            int most_steps, View<BitWord> states, View<Ending> endings,
                            Buffer<int>& scratch) {
  if (endings.size == 0) return;
  const auto parts = [](long long whole, long long part) { return (whole + part - 1) / part; };
  const auto probes = static_cast<long long>(endings.size);
  Work work{stored, ones, most_steps, states.data, endings.data, probes, 0, nullptr};
  // The probes are spread evenly over as few rounds of resident blocks as hold them.
  const long long resident = std::min<long long>(blocks_per_processor * processors_of(*device.gpu),
                                                 (std::size_t{1} << 27) / work.scratch_each() + 1);
  work.probes_each =
      static_cast<int>(parts(probes, 4 * resident * parts(probes, resident * most_probes))) * 4;
  const long long blocks = std::min(resident, parts(probes, work.probes_each));
  work.scratch = room_in(scratch, device, blocks * work.scratch_each()).data;
  launch(*device.gpu, {blocks * 32 * warps, 32 * warps}, settle, work);
}

}  // namespace tessera::kernels::hopfield
