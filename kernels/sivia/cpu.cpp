// Settles a batch on the CPU: a vector of boxes is judged at once, then each is filed.
#include "kernels/sivia/backend.hpp"
#include "kernels/sivia/judge_rule.hpp"
#include "kernels/sivia/leaf.hpp"

namespace tessera::kernels::TESSERA_ISA {
namespace {

template <class T, class Cell>
TESSERA_RULE void file_leaf(const Judge<T>& judge, const Cell& cell, int fate, std::ptrdiff_t depth,
                            Harvest<T>& harvest) {
  const int variables = judge.shape.variables;
  ++harvest.tally[depth * TallyWord::count + fate];
  harvest.tally[tally_words(judge.pass.depth) - TallyTail::hash] +=
      hash_leaf<T>(cell, variables, fate);
  for (int i = 0; judge.pass.keeps_boxes && i < variables; ++i)
    *harvest.leaves[fate]++ = widen_code<T>(cell(i));
}

template <class T, class V>
TESSERA_RULE void file_box(const Judge<T>& judge, Codes<T> cell, const Verdict<V>& verdict,
                           int lane, Harvest<T>& harvest) {
  const int variables = judge.shape.variables;
  const auto fate = static_cast<int>(in_lane(verdict.fate, lane));
  const auto side = static_cast<int>(in_lane(verdict.side, lane));
  const std::ptrdiff_t depth = in_lane(verdict.depth, lane);
  if (fate != static_cast<int>(Fate::split)) {
    file_leaf(
        judge, [&](int i) { return cell[i]; }, fate, depth, harvest);
    if (fate != static_cast<int>(Fate::boundary)) return;
    std::uint64_t* row = harvest.tally + depth * TallyWord::count;
    row[TallyWord::open] += side >= 0 ? 1 : 0;
    row[TallyWord::surely_low] += share_units_down<T>(in_lane(verdict.share.lo, lane));
    row[TallyWord::maybe_low] += share_units_up<T>(in_lane(verdict.share.hi, lane));
    return;
  }
  Code<T>* first = harvest.children;
  Code<T>* second = first + variables + 1;
  first[variables] = in_lane(verdict.held, lane);
  const auto peeled = static_cast<int>(in_lane(verdict.peel_count, lane));
  if (peeled == 0) {
    for (int i = 0; i < variables; ++i) first[i] = second[i] = cell[i];
    second[variables] = first[variables];
    first[side] -= half_width(cell[side]) >> 1;
    second[side] += half_width(cell[side]) >> 1;
    harvest.children = second + variables + 1;
    return;
  }
  const Peel peel{static_cast<int>(in_lane(verdict.peels, lane))};
  for (int k = 0; k < peeled; ++k) {
    file_leaf(
        judge, [&](int i) { return peel.removed(cell[i], i, k); }, static_cast<int>(Fate::outer),
        depth + k + 1, harvest);
  }
  for (int i = 0; i < variables; ++i) first[i] = peel.kept(cell[i], i, peeled);
  harvest.tally[tally_words(judge.pass.depth) - TallyTail::spared] += 2 * peeled - 1;
  harvest.children = second;
}

template <class T, class V>
TESSERA_RULE void weigh_box(const Judge<T>& judge, Reals<T> bounds, const Verdict<V>& verdict,
                            int lane, Harvest<T>& harvest) {
  const auto fate = static_cast<int>(in_lane(verdict.fate, lane));
  const Reals<T> weight = bounds.from(judge.shape.narrow_row());
  for (int word = TallyTail::inner;
       fate != static_cast<int>(Fate::split) && word <= TallyTail::maybe; ++word) {
    harvest.tally[tally_words(judge.pass.depth) - word] +=
        weight_units<T>(word, fate, {weight[0], weight[1]},
                        {in_lane(verdict.share.lo, lane), in_lane(verdict.share.hi, lane)});
  }
}

}  // namespace

template <class T>
void settle(const Judge<T>& judge, const Batch<T>& batch, Harvest<T>& harvest) {
  using V = Vector<T>;
  const int count = *batch.count;
  with_trial_size(
      judge.shape.variables, [&](auto size) __attribute__((flatten)) {
        for (int first = 0; first < count; first += Lanes<V>::count) {
          const Verdict<V> verdict = Trial<V, size()>(judge, {batch.cells + first, batch.capacity},
                                                      {batch.bounds + first, batch.capacity})
                                         .run(batch.template held_at<V>(first));
          for (int lane = 0; lane < Lanes<V>::count && first + lane < count; ++lane)
            file_box(judge, {batch.cells + first + lane, batch.capacity}, verdict, lane, harvest);
          for (int lane = 0; judge.shape.weighs && lane < Lanes<V>::count && first + lane < count;
               ++lane)
            weigh_box(judge, {batch.bounds + first + lane, batch.capacity}, verdict, lane, harvest);
        }
      });
}

template void settle(const Judge<float>&, const Batch<float>&, Harvest<float>&);
template void settle(const Judge<double>&, const Batch<double>&, Harvest<double>&);

}  // namespace tessera::kernels::TESSERA_ISA
