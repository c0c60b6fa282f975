// The team of a CPU kernel file: one thread, with the widest vectors of its instruction set.
// block.cuh has the same members for a GPU.
#pragma once

#include <cstdint>

#include "kernels/device/tasks.hpp"
#include "kernels/interval/lanes.hpp"

namespace tessera::kernels::TESSERA_ISA {

inline constexpr int vector_bytes = Widest<float>::bytes;

struct Solo {
  using Words [[gnu::vector_size(vector_bytes)]] = std::uint64_t;
  using Ints [[gnu::vector_size(vector_bytes)]] = std::int32_t;
  using Floats [[gnu::vector_size(vector_bytes)]] = float;
  using Doubles [[gnu::vector_size(vector_bytes)]] = double;

  static constexpr int rank = 0;
  static constexpr int size = 1;
  int slot;  // the index of this team's scratch space

  static TESSERA_RULE void sync() {}
  static TESSERA_RULE long long sum(long long own) { return own; }
  static TESSERA_RULE long long least(long long own) { return own; }
  // This is an exclusive prefix sum over the team's ranks.
  static TESSERA_RULE int sum_before(int /*own*/) { return 0; }

  // These two are atomic. The first gives all ranks the counter's old value.
  static TESSERA_RULE long long take(long long* counter, long long count) {
    return __atomic_fetch_add(counter, count, __ATOMIC_RELAXED);
  }
  static TESSERA_RULE void set_bits(std::uint64_t* word, std::uint64_t bits) {
    if ((__atomic_load_n(word, __ATOMIC_RELAXED) & bits) != bits)
      __atomic_fetch_or(word, bits, __ATOMIC_RELAXED);
  }

  // Returns `values` in the lanes whose bit is set, and 0 in the others.
  static TESSERA_RULE Ints where_set(std::uint32_t bits, Ints values) {
#if defined(__AVX512F__)
    return Ints(_mm512_maskz_mov_epi32(static_cast<__mmask16>(bits), __m512i(values)));
#else
    constexpr std::int32_t own[]{1, 2, 4, 8, 16, 32, 64, 128};
    return values & ((static_cast<std::int32_t>(bits) & load<Ints>(own)) != 0);
#endif
  }
};

template <class Step>
void run_solo(const Step& step, int slot, long long first, long long end) {
  Solo team{slot};
  for (long long task = first; task < end; ++task) step(team, task);
}

}  // namespace tessera::kernels::TESSERA_ISA

#define TESSERA_SOLO_STEP(Step) \
  template void tessera::kernels::TESSERA_ISA::run_solo(const Step&, int, long long, long long)
