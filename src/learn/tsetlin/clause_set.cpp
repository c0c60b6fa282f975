// A Tsetlin machine as the exporters take it.
#include <bit>

#include "kernels/tsetlin/voter.hpp"
#include "learn/tsetlin/model.hpp"

namespace tessera::tsetlin {
namespace {

// A patch's position bits are left out, as the clause's reach says the same.
std::vector<std::uint32_t> bits_in(const kernel::Shape& shape,
                                   std::span<const kernel::Word> features) {
  std::vector<std::uint32_t> bits;
  for (std::size_t word = 0; word < features.size(); ++word) {
    for (kernel::Word rest = features[word]; rest != 0; rest &= rest - 1) {
      const auto feature = static_cast<int>(64 * word + std::countr_zero(rest));
      if (!shape.convolves()) {
        bits.push_back(feature);
      } else if (feature < shape.patches.first_y()) {
        bits.push_back(shape.patches.bit_of(feature));
      }
    }
  }
  return bits;
}

// Takes the bits that are used, and numbers the clauses' literals by them.
void take_used_bits(const Machine& machine, ClauseSet& set) {
  const std::vector<Bit>& all = machine.binarizer.bits();
  const auto each_literal = [&](const auto& visit) {
    for (ClauseSet::Clause& clause : set.clauses) {
      std::ranges::for_each(clause.set, visit);
      std::ranges::for_each(clause.unset, visit);
    }
  };
  std::vector<bool> is_used(machine.shape().features);
  each_literal([&](std::uint32_t bit) { is_used[bit] = true; });
  std::vector<std::uint32_t> numbers(is_used.size());
  for (std::size_t bit = 0; bit < is_used.size(); ++bit) {
    numbers[bit] = set.bits.size() + set.terms.size();
    if (!is_used[bit]) continue;
    bit < all.size() ? set.bits.push_back(all[bit])
                     : set.terms.push_back(machine.vocabulary[bit - all.size()]);
  }
  each_literal([&](std::uint32_t& bit) { bit = numbers[bit]; });
}

}  // namespace

ClauseSet clause_set_of(const Machine& machine, std::span<const kernel::Clauses> classes) {
  const kernel::Shape shape = machine.shape();
  ClauseSet set{machine.schema, machine.target, machine.settings.threshold};
  for (int number = 0; number < machine.banks(); ++number) {
    for (int clause = 0; clause < shape.clauses; ++clause) {
      const auto actions = actions_of(shape, classes[number], clause);
      if (!takes_part(shape, actions)) continue;
      const kernel::Reach reach = reach_of(shape, actions);
      std::vector<int> weights;
      for (const kernel::Clauses& own : classes.subspan(number, std::max(shape.coalesced, 1)))
        weights.push_back(shape.sign(clause) * own.weights[clause]);
      set.clauses.push_back({number, weights, shape.strength(kernel::size_of(actions), 0),
                             bits_in(shape, actions.first(shape.half)),
                             bits_in(shape, actions.last(shape.half)), reach.left, reach.right,
                             reach.top, reach.bottom});
    }
  }
  const Image& image = machine.image;
  if (!image.is_given()) {
    take_used_bits(machine, set);
    return set;
  }
  set.image = {image.width,  image.height, image.channels, image.patch_width, image.patch_height,
               image.window, {},           image.least,    image.most};
  for (const Filter& filter : image.filters) set.image->filters.push_back(filter.weights);
  if (!image.filters.empty()) return set;
  for (const Plane& plane : image.planes)
    set.bits.push_back(
        {static_cast<std::uint32_t>(plane.channel), Bit::Test::is_above, plane.level});
  return set;
}

}  // namespace tessera::tsetlin
