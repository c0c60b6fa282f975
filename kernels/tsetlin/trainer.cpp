#include "kernels/tsetlin/trainer.hpp"

#include <bit>

namespace tessera::kernels::tsetlin {

ClassState untrained(const Shape& shape, std::uint64_t seed) {
  const std::size_t words = shape.sparse ? 0 : std::size_t{1} * shape.clauses * shape.words;
  ClassState state{{std::vector<Word>(words), std::vector<std::int32_t>(shape.weights(), 1)}, {}};
  for (std::size_t at = 0; shape.coalesced > 0 && at < shape.weights(); ++at)
    state.clauses.weights[at] = Random{seed}(Purpose::weights, 0, at).v[0] % 2 == 0 ? 1 : -1;
  if (shape.sparse) return state;
  std::vector<Word> plane(shape.words);
  for (int word = 0; word < shape.words; ++word) plane[word] = shape.literals_in(word);
  state.counters.reserve(words * shape.counters);
  for (std::int64_t i = 0; i < std::int64_t{shape.clauses} * shape.counters; ++i)
    state.counters.insert(state.counters.end(), plane.begin(), plane.end());
  return state;
}

// Each of the 64 bits is set in exactly ring / s words, rounded at random, so each automaton meets
// the chance 1/s however short the ring is. Few rows get a short one, which is quick to draw.
EpochDraws::EpochDraws(const Shape& shape, std::uint64_t seed, std::uint32_t number,
                       std::uint32_t rows, double specificity)
    : epoch_{{seed}, number, Permutation({seed}, Purpose::order, number, rows)} {
  const std::uint32_t ring = epoch_.ring =
      std::bit_ceil(std::max<std::uint32_t>(std::clamp(rows, 256U, 4096U), shape.words));
  masks_.resize(ring + shape.words + 8);  // a vector may be loaded at the last word
  for (unsigned bit = 0; bit < 64; ++bit) {
    const auto draws = epoch_.random(Purpose::masks, number, bit);
    const auto ones =
        static_cast<std::uint32_t>(ring / std::max(specificity, 1.0) + draws.v[0] * 0x1p-32);
    // Floyd's sampling without replacement.
    for (std::uint32_t last = ring - ones; last < ring; ++last) {
      const std::uint32_t drawn = below(spread(draws.v[1], last), last + 1);
      masks_[(masks_[drawn] >> bit & 1U) != 0 ? last : drawn] |= Word{1} << bit;
    }
  }
  for (std::size_t at = ring; at < masks_.size(); ++at) masks_[at] = masks_[at - ring];
}

void assign_updates(const TrainingPlan& plan, const Epoch& epoch, ClassRange banks,
                    std::uint32_t from, std::uint32_t to,
                    std::vector<std::vector<Update>>& updates) {
  updates.resize(plan.held.count);
  for (std::vector<Update>& own : updates) own.clear();
  for (std::uint32_t position = from; position < to; ++position) {
    const Turn turn = turn_at(plan.rule, epoch, plan.targets, position);
    for (int i = 0; i < plan.rule.updates_per_row(); ++i) {
      const int number = turn.class_at(i), bank = plan.shape.coalesced > 0 ? 0 : number;
      if (banks.has(bank)) updates[bank - plan.held.first].push_back(turn.update_of(number));
    }
  }
}

std::unique_ptr<Trainer> make_trainer(const Device& device, const TrainingPlan& plan) {
  if (plan.shape.sparse) return make_sparse_trainer(device, plan);
  if constexpr (has_cuda) {
    if (device.gpu) return make_cuda_trainer(device, plan);
  }
  return make_cpu_trainer(device, plan);
}

}  // namespace tessera::kernels::tsetlin
