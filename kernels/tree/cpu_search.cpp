// Boosting's search of a column of numbers. The compiler vectorises it along the bins.
#include "kernels/tree/cpu.hpp"

namespace tessera::kernels::tree::TESSERA_ISA {
namespace {

// It is exact below 2^51, which no sum of boosting's terms reaches, and AVX2 has no conversion.
TESSERA_RULE double small_as_double(Sum sum) {
  return bits_as<double>(sum + bits_as<Sum>(0x1.8p52)) - 0x1.8p52;
}

// An empty bin repeats the gain of the bin before it, so the first of equal gains is the right one.
template <bool IsClamped>
TESSERA_RULE Candidate best_with(const SplitCriteria criteria, const Sum* __restrict__ cells,
                                 int bins, const Sum* missing, const Sum* totals) {
  const Moments all{small_as_double(totals[0]), small_as_double(totals[1]),
                    small_as_double(totals[2])};
  const Sum weight = missing[0], value = missing[1], rows = missing[2];
  Sum gains[max_bins];
  auto best = bits_as<Sum>(no_gain);  // Positive doubles are in the order of their bits.
  for (int bin = 0; bin < bins; ++bin) {
    const Sum* own = cells + 3 * bin;
    const Moments left{small_as_double(own[0] + weight), small_as_double(own[1] + value),
                       small_as_double(own[2] + rows)};
    const double gain =
        IsClamped ? clamped_newton_gain(criteria, left, all) : newton_gain(criteria, left, all);
    gains[bin] = bits_as<Sum>(small_as_double(own[2]) > 0 ? gain : no_gain);
    best = gains[bin] > best ? gains[bin] : best;
  }
  int first = max_bins;
  for (int bin = 0; bin < bins; ++bin) {
    const int own = gains[bin] == best ? bin : max_bins;
    first = own < first ? own : first;
  }
  return {bits_as<double>(best), 2 * first};
}

template <bool IsClamped>
TESSERA_RULE Candidate best_of(const SplitCriteria& criteria, Column column, const Sum* totals) {
  constexpr Sum none[3]{};
  const Candidate right = best_with<IsClamped>(criteria, column.cells, column.bins, none, totals);
  if (column.missing()(2) == 0) return right;
  Candidate left =
      best_with<IsClamped>(criteria, column.cells, column.bins, column.missing().sums, totals);
  ++left.code;
  return left.gain > right.gain || (left.gain == right.gain && left.code < right.code) ? left
                                                                                       : right;
}

}  // namespace

Candidate best_newton_threshold(const SplitCriteria& criteria, Column column, const Sum* totals) {
  return criteria.monotonicity.binds() ? best_of<true>(criteria, column, totals)
                                       : best_of<false>(criteria, column, totals);
}

}  // namespace tessera::kernels::tree::TESSERA_ISA
