// A lane owns a row, so that no sum crosses lanes.
#include "kernels/art/cpu.hpp"
#include "kernels/device/bits.hpp"
#include "kernels/device/solo.hpp"

namespace tessera::kernels::art::TESSERA_ISA {
namespace {

using kernels::TESSERA_ISA::vector_bytes;
using Ints = kernels::TESSERA_ISA::Solo::Ints;
using Pairs [[gnu::vector_size(vector_bytes)]] = Pair;
using Halves [[gnu::vector_size(vector_bytes)]] = std::int16_t;
constexpr int lanes = lanes_of<Ints, int>;

TESSERA_RULE Ints sum_of_halves(Halves halves) {
#if defined(__AVX512F__)
  return Ints(_mm512_madd_epi16(__m512i(halves), _mm512_set1_epi16(1)));
#elif defined(__AVX2__)
  return Ints(_mm256_madd_epi16(__m256i(halves), _mm256_set1_epi16(1)));
#elif defined(__SSE2__)
  return __builtin_ia32_pmaddwd128(halves, Halves{} + 1);
#else
  return (Ints(halves) >> 16) + (Ints(Pairs(halves) << 16) >> 16);
#endif
}

template <int Templates, int Vectors>
TESSERA_RULE void find_tile(const Pair* columns, int width, const Pair* templates, int* overlaps) {
  Ints sums[Templates][Vectors] = {};
  for (int i = 0; i < width; ++i) {
    TESSERA_UNROLL
    for (int t = 0; t < Templates; ++t) {
      const auto weights = Halves(templates[t * width + i] + Pairs{});
      TESSERA_UNROLL
      for (int v = 0; v < Vectors; ++v) {
        const auto inputs = load<Halves>(columns + i * cpu_block + v * lanes);
        sums[t][v] += sum_of_halves(inputs < weights ? inputs : weights);
      }
    }
  }
  TESSERA_UNROLL
  for (int i = 0; i < Templates * Vectors; ++i) {
    store(overlaps + i / Vectors * cpu_block + i % Vectors * lanes,
          Pairs(sums[i / Vectors][i % Vectors]) + static_cast<Pair>(unbiased(0, width)));
  }
}

}  // namespace

void find_overlaps(const Pair* columns, int width, const Pair* templates, int count, int first_row,
                   int* overlaps) {
  constexpr int vectors = lanes == 16 ? 4 : 2;
  int done = 0;
  for (; done + 4 <= count; done += 4) {
    for (int row = 0; row < cpu_block; row += vectors * lanes)
      find_tile<4, vectors>(columns + row, width, templates + done * width,
                            overlaps + done * cpu_block + row);
  }
  for (; done < count; ++done) {
    for (int row = first_row / (2 * lanes) * 2 * lanes; row < cpu_block; row += 2 * lanes)
      find_tile<1, 2>(columns + row, width, templates + done * width,
                      overlaps + done * cpu_block + row);
  }
}

int learn_row(const Parameters& parameters, Pair* weights, const Pair* row, int width) {
  const Parameters own = parameters;
  int size = 0;
  for (int i = 0; i < width; ++i) {
    weights[i] = own.learn(weights[i], row[i]);
    size += size_of(weights[i]);
  }
  return size;
}

}  // namespace tessera::kernels::art::TESSERA_ISA
