#include "learn/tsetlin/voting.hpp"

#include "kernels/tsetlin/sparse.hpp"

namespace tessera::tsetlin {

using kernel::Automaton;
using kernel::Word;
using kernels::bit_of;
using kernels::has_bit;

Voting::Voting(const kernel::Shape& whole, std::vector<kernel::Clauses> banks,
               std::span<const Word> zeros, std::vector<std::uint32_t> kept)
    : shape(whole), bits(std::move(kept)) {
  if (whole.sparse) narrow(banks, zeros);
  if (whole.coalesced == 0 || banks.empty()) {
    classes = std::move(banks);
    return;
  }
  for (auto first = banks[0].weights.begin(); first != banks[0].weights.end();
       first += shape.clauses)
    classes.push_back({banks[0].actions, {first, first + shape.clauses}});
}

void Voting::narrow(std::vector<kernel::Clauses>& banks, std::span<const Word> zeros) {
  bits.push_back(0);  // A shape has at least one.
  for (kernel::Clauses& bank : banks) {
    std::erase_if(bank.actions, [](Word word) { return Automaton::of(word).state < 0; });
    for (const Word word : bank.actions) bits.push_back(Automaton::of(word).feature);
  }
  std::ranges::sort(bits);
  bits.erase(std::unique(bits.begin(), bits.end()), bits.end());
  places_.assign(shape.features, -1);
  shape = shape.with_features(static_cast<int>(bits.size()));
  zeros_.resize(shape.half);
  for (int place = 0; place < shape.features; ++place) {
    const auto bit = static_cast<int>(bits[place]);
    places_[bit] = place;
    if (bit / 64 < std::ssize(zeros) && has_bit(zeros.data(), bit))
      zeros_[place / 64] |= bit_of(place);
  }
  for (kernel::Clauses& bank : banks) {
    std::vector<Word> actions(std::size_t{1} * shape.clauses * shape.words);
    for (const Word word : bank.actions) {
      const Automaton one = Automaton::of(word);
      const int place = places_[one.feature];
      const int half = one.is_negated != has_bit(zeros_.data(), place) ? shape.half : 0;
      actions[std::size_t{1} * one.clause * shape.words + half + place / 64] |= bit_of(place);
    }
    bank.actions = std::move(actions);
  }
}

void Voting::narrow(const SparseRows& rows, std::size_t first, std::size_t count,
                    std::size_t stride, std::vector<Word>& to) const {
  to.resize(count * zeros_.size());
  for (std::size_t i = 0; i < count; ++i) {
    Word* row = &to[i * zeros_.size()];
    std::ranges::copy(zeros_, row);
    for (const Word bit : rows[first + i * stride]) {
      if (const int place = places_[bit]; place >= 0) row[place / 64] ^= bit_of(place);
    }
  }
}

}  // namespace tessera::tsetlin
