#include "tests/bench/counting.hpp"

namespace tessera::bench::TESSERA_ISA {

// With the odd bits flipped, a word has 32 more ones than votes.
long long count_on_cpu(const std::uint64_t* outputs, std::size_t words) {
  long long ones = 0;
  for (std::size_t i = 0; i < words; ++i) ones += __builtin_popcountll(outputs[i] ^ ~even_bits);
  return ones - 32 * static_cast<long long>(words);
}

}  // namespace tessera::bench::TESSERA_ISA
