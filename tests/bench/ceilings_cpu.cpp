#include <benchmark/benchmark.h>

#include <array>

#include "kernels/interval/lanes.hpp"
#include "tests/bench/ceilings.hpp"

namespace tessera::bench::TESSERA_ISA {
namespace {

#if defined(__AVX512F__)
constexpr std::size_t vector_bytes = 64;
#elif defined(__AVX2__)
constexpr std::size_t vector_bytes = 32;
#else
constexpr std::size_t vector_bytes = 16;
#endif

}  // namespace

// Twelve chains keep both units busy.
template <class T>
double multiply_and_add() {
  using Vector [[gnu::vector_size(vector_bytes)]] = T;
  constexpr int chains = 12, steps = 1 << 23;
  Vector sums[chains], factor = Vector{} + T{0.5};
  benchmark::DoNotOptimize(factor);
  for (int chain = 0; chain < chains; ++chain) sums[chain] = factor * static_cast<T>(chain);
  for (int step = 0; step < steps; ++step) {
    TESSERA_UNROLL
    for (Vector& sum : sums) sum = kernels::fmadd(sum, factor, factor);
  }
  Vector all{};
  TESSERA_UNROLL
  for (const Vector& sum : sums) all += sum;
  benchmark::DoNotOptimize(all);
  return 1.0 * chains * steps * vector_bytes / sizeof(T);
}

template double multiply_and_add<float>();
template double multiply_and_add<double>();

double read_bytes(const void* data, std::size_t bytes) {
  using Vector [[gnu::vector_size(vector_bytes)]] = std::uint64_t;
  const auto* vectors = static_cast<const Vector*>(data);
  Vector all{};
  for (std::size_t i = 0; i < bytes / vector_bytes; i += 4)
    all ^= (vectors[i] ^ vectors[i + 1]) ^ (vectors[i + 2] ^ vectors[i + 3]);
  benchmark::DoNotOptimize(all);
  return static_cast<double>(bytes);
}

// As a histogram does: each byte of a row picks a count of its column.
double add_to_counts() {
  constexpr std::size_t columns = 16, rows = 512, passes = 8192;
  std::array<std::uint8_t, columns * rows> bins{};
  for (std::size_t i = 0; i < bins.size(); ++i) bins[i] = (i * i * 2654435761U >> 13U) % 256;
  std::array<std::uint32_t, columns * 256> counts{};
  for (std::size_t row = 0; row < rows * passes; ++row) {
    TESSERA_UNROLL
    for (std::size_t column = 0; column < columns; ++column)
      ++counts[256 * column + bins[row % rows * columns + column]];
  }
  benchmark::DoNotOptimize(counts);
  return columns * rows * passes;
}

}  // namespace tessera::bench::TESSERA_ISA
