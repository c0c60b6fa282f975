// A copy of a thread's fuzzy clauses with a clause to a lane, so that a vector counts the failed
// literals of several at once.
#pragma once

#include "kernels/device/intrinsics.hpp"
#include "kernels/tsetlin/cpu.hpp"

namespace tessera::kernels::tsetlin::TESSERA_ISA {

// `V` is the instruction set's widest vector. Clauses are numbered from the thread's first.
template <class V>
class FuzzyLanes {
 public:
  static constexpr int lanes = lanes_of<V, Word>;

  // `scratch` has `column_scratch` words.
  FuzzyLanes(const Shape& shape, int clauses, Word* scratch)
      : half_(shape.half), actions_(reinterpret_cast<V*>(scratch)) {
    // The last vectors may have spare lanes.
    for (int word = 0; shape.fuzzy > 0 && word < 2 * half_; ++word) vectors_of(clauses)[word] = V{};
  }

  // Returns the clause's size.
  template <class Included>
  int write(unsigned clause, Included included) {
    V* own = vectors_of(clause);
    int size = 0;
    for (int word = 0; word < 2 * half_; ++word) {
      own[word][clause % lanes] = included(word);
      size += ones_in(included(word));
    }
    return size;
  }

  // Counts the failed literals of the clauses from `first`, which is a multiple of `lanes`. Four
  // words are added bit by bit, and only the carry is counted.
  [[nodiscard]] TESSERA_RULE V failures(unsigned first, const Word* row) const {
    const V* own = vectors_of(first);
    const auto failed = [&](int word) {
      return own[word] ^ ((own[word] ^ own[half_ + word]) & row[word]);
    };
    V ones{};
    V twos{};
    V count{};
    int word = 0;
    for (; word + 4 <= half_; word += 4) {
      const V carry = add_two(ones, failed(word), failed(word + 1));
      count +=
          ones_in_lanes(add_two(twos, carry, add_two(ones, failed(word + 2), failed(word + 3))));
    }
    count = 4 * count + 2 * ones_in_lanes(twos) + ones_in_lanes(ones);
    for (; word < half_; ++word) count += ones_in_lanes(failed(word));
    return count;
  }

 private:
  [[nodiscard]] V* vectors_of(unsigned clause) const {
    return actions_ + std::size_t{clause / lanes} * 2 * half_;
  }

  // None of the instruction sets counts a vector's bits, but from AVX2 on a table counts each four.
  static TESSERA_RULE V ones_in_lanes(V words) {
#if defined(__AVX2__)
    constexpr Word fours = 0x0f0f0f0f0f0f0f0f;
    const __m128i table = _mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4);
#endif
#if defined(__AVX512F__)
    const auto count = [&](V part) {
      return V(_mm512_shuffle_epi8(_mm512_broadcast_i32x4(table), __m512i(part & fours)));
    };
    return V(_mm512_sad_epu8(__m512i(count(words) + count(words >> 4U)), __m512i{}));
#elif defined(__AVX2__)
    const auto count = [&](V part) {
      return V(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), __m256i(part & fours)));
    };
    return V(_mm256_sad_epu8(__m256i(count(words) + count(words >> 4U)), __m256i{}));
#else
    for (int lane = 0; lane < lanes; ++lane) words[lane] = ones_in(words[lane]);
    return words;
#endif
  }

  const int half_;
  V* actions_;  // [clause / lanes][word]
};

}  // namespace tessera::kernels::tsetlin::TESSERA_ISA
