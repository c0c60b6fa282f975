// Settles a batch on the CPU: a vector of boxes is judged at once, then each is filed.
#include "kernels/sivia/backend.hpp"
#include "kernels/sivia/judge_rule.hpp"

namespace tessera::kernels::TESSERA_ISA {

template <class T>
void settle(const Judge<T>& judge, const Batch<T>& batch, Harvest<T>& harvest) {
  using V = Vector<T>;
  const int variables = judge.shape.variables;
  const int count = *batch.count;
  Code<T>* children = harvest.children;
  std::uint64_t hash = 0;
  for (int first = 0; first < count; first += Lanes<V>::count) {
    const Verdict<V> verdict = judge_box<V>(judge, {batch.cells + first, batch.capacity},
                                            {batch.bounds + first, batch.capacity});
    for (int lane = 0; lane < Lanes<V>::count && first + lane < count; ++lane) {
      const Codes<T> cell{batch.cells + first + lane, batch.capacity};
      const auto fate = static_cast<int>(in_lane(verdict.fate, lane));
      const auto side = static_cast<int>(in_lane(verdict.side, lane));
      if (fate == static_cast<int>(Fate::split)) {
        for (int i = 0; i < variables; ++i) children[i] = children[variables + i] = cell[i];
        const Code<T> quarter = half_width(cell[side]) >> 1;
        children[side] -= quarter;
        children[variables + side] += quarter;
        children += std::ptrdiff_t{2} * variables;
        continue;
      }
      std::uint64_t* row = harvest.tally + in_lane(verdict.depth, lane) * TallyWord::count;
      ++row[fate];
      if (fate == static_cast<int>(Fate::boundary)) {
        row[TallyWord::open] += side >= 0 ? 1 : 0;
        row[TallyWord::surely_low] += share_units_down<T>(in_lane(verdict.share.lo, lane));
        row[TallyWord::maybe_low] += share_units_up<T>(in_lane(verdict.share.hi, lane));
      }
      hash += hash_leaf<T>(cell, variables, fate);
      if (judge.pass.keeps_boxes) {
        for (int i = 0; i < variables; ++i) *harvest.leaves[fate]++ = widen_code<T>(cell[i]);
      }
    }
  }
  harvest.children = children;
  harvest.tally[tally_words(judge.pass.depth) - 1] += hash;
}

template void settle(const Judge<float>&, const Batch<float>&, Harvest<float>&);
template void settle(const Judge<double>&, const Batch<double>&, Harvest<double>&);

}  // namespace tessera::kernels::TESSERA_ISA
