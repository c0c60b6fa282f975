// Settles a batch on the CPU: a vector of boxes is classified at once, then each is recorded.
#include "kernels/sivia/backend.hpp"
#include "kernels/sivia/classifier.hpp"
#include "kernels/sivia/region.hpp"

namespace tessera::kernels::TESSERA_ISA {
namespace {

template <class T, class Cell>
TESSERA_RULE void record_leaf(const ClassifierPlan<T>& plan, const Cell& cell, int status,
                              std::ptrdiff_t depth, bool keeps, BatchOutput<T>& out) {
  const int variables = plan.shape.variables;
  ++out.tally[depth * TallyWord::count + status];
  out.tally[tally_words(plan.pass.depth) - TallyTail::hash] +=
      hash_leaf<T>(cell, variables, status);
  for (int i = 0; keeps && i < variables; ++i) *out.leaves[status]++ = widen_code<T>(cell(i));
}

template <class T, class V>
TESSERA_RULE void record_box(const ClassifierPlan<T>& plan, Codes<T> cell, Reals<T> bounds,
                             const Decision<V>& decision, int lane, BatchOutput<T>& out) {
  const int variables = plan.shape.variables;
  const auto status = static_cast<int>(in_lane(decision.status, lane));
  const auto side = static_cast<int>(in_lane(decision.side, lane));
  const std::ptrdiff_t depth = in_lane(decision.depth, lane);
  if (status != static_cast<int>(BoxStatus::split)) {
    const bool is_region = is_kept_as_region(plan, status, side);
    record_leaf(
        plan, [&](int i) { return cell[i]; }, status, depth, plan.pass.keeps_boxes && !is_region,
        out);
    if (is_region) {
      write_region(plan, cell, bounds, decision, lane, out.leaves[kept_regions]);
      out.leaves[kept_regions] += region_width(variables, plan.shape.weighs);
    }
    if (status != static_cast<int>(BoxStatus::boundary)) return;
    std::uint64_t* row = out.tally + depth * TallyWord::count;
    row[TallyWord::open] += side >= 0 ? 1 : 0;
    row[TallyWord::surely_low] += share_units_down<T>(in_lane(decision.share.lo, lane));
    row[TallyWord::maybe_low] += share_units_up<T>(in_lane(decision.share.hi, lane));
    return;
  }
  Code<T>* first = out.children;
  Code<T>* second = first + variables + 1;
  first[variables] = in_lane(decision.held, lane);
  const auto peeled = static_cast<int>(in_lane(decision.peel_count, lane));
  if (peeled == 0) {
    for (int i = 0; i < variables; ++i) first[i] = second[i] = cell[i];
    second[variables] = first[variables];
    first[side] -= half_width(cell[side]) >> 1;
    second[side] += half_width(cell[side]) >> 1;
    out.children = second + variables + 1;
    return;
  }
  const Peel peel{static_cast<int>(in_lane(decision.peels, lane))};
  for (int k = 0; k < peeled; ++k) {
    record_leaf(
        plan, [&](int i) { return peel.removed(cell[i], i, k); },
        static_cast<int>(BoxStatus::outer), depth + k + 1, plan.pass.keeps_boxes, out);
  }
  for (int i = 0; i < variables; ++i) first[i] = peel.kept(cell[i], i, peeled);
  out.tally[tally_words(plan.pass.depth) - TallyTail::spared] += 2 * peeled - 1;
  out.children = second;
}

template <class T, class V>
TESSERA_RULE void weigh_box(const ClassifierPlan<T>& plan, Reals<T> bounds,
                            const Decision<V>& decision, int lane, BatchOutput<T>& out) {
  const auto status = static_cast<int>(in_lane(decision.status, lane));
  const Reals<T> weight = bounds.from(plan.shape.weight_row());
  if (plan.shape.is_probability) {
    const Interval<double> mass =
        mass_in_set<T>(status, {weight[0], weight[1]},
                       {in_lane(decision.share.lo, lane), in_lane(decision.share.hi, lane)});
    for (int word = TallyTail::surely_mass; mass.hi > 0 && word <= TallyTail::count; ++word)
      out.tally[tally_words(plan.pass.depth) - word] += mass_digit(word, mass);
    return;
  }
  for (int word = TallyTail::inner;
       status != static_cast<int>(BoxStatus::split) && word <= TallyTail::maybe; ++word) {
    out.tally[tally_words(plan.pass.depth) - word] +=
        weight_units<T>(word, status, {weight[0], weight[1]},
                        {in_lane(decision.share.lo, lane), in_lane(decision.share.hi, lane)});
  }
}

}  // namespace

template <class T>
void settle(const ClassifierPlan<T>& plan, const Batch<T>& batch, BatchOutput<T>& out) {
  using V = Vector<T>;
  const int count = *batch.count;
  with_classifier_size(
      plan.shape.variables, [&](auto size) __attribute__((flatten)) {
        for (int first = 0; first < count; first += Lanes<V>::count) {
          const Decision<V> decision =
              classify(BoxBounds<V, size()>{plan,
                                            {batch.cells + first, batch.capacity},
                                            {batch.bounds + first, batch.capacity}},
                       batch.template held_at<V>(first));
          for (int lane = 0; lane < Lanes<V>::count && first + lane < count; ++lane)
            record_box(plan, {batch.cells + first + lane, batch.capacity},
                       {batch.bounds + first + lane, batch.capacity}, decision, lane, out);
          for (int lane = 0; plan.shape.weighs && lane < Lanes<V>::count && first + lane < count;
               ++lane)
            weigh_box(plan, {batch.bounds + first + lane, batch.capacity}, decision, lane, out);
        }
      });
}

template void settle(const ClassifierPlan<float>&, const Batch<float>&, BatchOutput<float>&);
template void settle(const ClassifierPlan<double>&, const Batch<double>&, BatchOutput<double>&);

}  // namespace tessera::kernels::TESSERA_ISA
