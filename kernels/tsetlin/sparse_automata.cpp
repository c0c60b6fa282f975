#include "kernels/tsetlin/sparse_automata.hpp"

#include <algorithm>
#include <bit>
#include <cstring>

namespace tessera::kernels::tsetlin {
namespace {

// This is std::lower_bound without a branch, which could not be predicted.
std::size_t place_of(std::span<const std::int32_t> features, std::int32_t feature) {
  if (features.empty()) return 0;
  std::size_t first = 0;
  for (std::size_t count = features.size(); count > 1; count -= count / 2)
    first += features[first + count / 2 - 1] < feature ? count / 2 : 0;
  return first + (features[first] < feature ? 1 : 0);
}

}  // namespace

AutomataMover::AutomataMover(const Shape& shape, const Rule& rule)
    : highest_(static_cast<std::int16_t>(shape.highest - (1 << shape.counters))) {
  for (std::size_t feedback = 0; feedback < steps_.size(); ++feedback) {
    for (unsigned is_negated = 0; is_negated < 2; ++is_negated) {
      for (unsigned kind = 0; kind < 8; ++kind) {
        const unsigned truth = kind >> 2U ^ is_negated;
        const Moves<unsigned> moves = moves_of(rule, static_cast<Feedback>(feedback), truth,
                                               truth ^ 1U, kind & 1U, kind >> 1U & 1U);
        steps_[feedback][is_negated][kind] =
            static_cast<int>(moves.up & 1U) - static_cast<int>(moves.down & 1U);
      }
    }
  }
}

void AutomataMover::move(Automata& automata, Feedback feedback, bool is_negated, SparseRow row,
                         const Word* masks) {
  const Steps& steps = steps_[static_cast<std::size_t>(feedback)][is_negated ? 1 : 0];
  crossings.clear();
  has_absorbed_ = false;
  find_exceptions(automata, steps, row, masks);
  // The exceptions wait in a state from which a step neither crosses nor absorbs.
  for (const Exception& one : exceptions_) automata.states[one.place] = highest_;
  if (steps[0] != 0 || steps[1] != 0) move_all(automata, steps[0], steps[1]);
  for (const Exception& one : exceptions_) {
    automata.states[one.place] = static_cast<std::int16_t>(one.after);
    settle(automata, one.place, one.before, one.after);
  }
  if (has_absorbed_ || !entrants_.empty()) rebuild(automata);
}

void AutomataMover::find_exceptions(const Automata& automata, const Steps& steps, SparseRow row,
                                    const Word* masks) {
  exceptions_.clear();
  entrants_.clear();
  const std::size_t size = automata.features.size();
  const auto add = [&](std::size_t place, int kind) {
    const int state = automata.states[place], step = steps[kind + (state >= 0 ? 1 : 0)];
    exceptions_.push_back({place, state, std::min<int>(state + step, highest_)});
  };
  if (!std::equal(steps.begin(), steps.begin() + 4, steps.begin() + 4)) {
    for (const Word entry : row) {
      const auto feature = static_cast<std::int32_t>(entry);
      const std::size_t place = place_of(automata.features, feature);
      if (place < size && automata.features[place] == feature) {
        add(place, has_bit(masks, static_cast<int>(place)) ? 6 : 4);
      } else if (steps[4] > 0) {
        entrants_.emplace_back(place, feature);
      }
    }
  }
  if (steps[0] == steps[2] && steps[1] == steps[3]) return;
  const std::size_t found = exceptions_.size();
  for (std::size_t word = 0, next = 0; 64 * word < size; ++word) {
    for (Word left = masks[word] & low_bits(static_cast<int>(size - 64 * word)); left != 0;
         left &= left - 1) {
      const std::size_t place = 64 * word + std::countr_zero(left);
      while (next < found && exceptions_[next].place < place) ++next;
      if (next == found || exceptions_[next].place != place) add(place, 2);
    }
  }
}

void AutomataMover::move_all(Automata& automata, int excluded_step, int included_step) {
  using V [[gnu::vector_size(16)]] = std::int16_t;
  constexpr std::size_t lanes = 8;
  std::int16_t* states = automata.states.data();
  const std::size_t size = automata.states.size();
  const auto move_one = [&](std::size_t place) {
    const int before = states[place];
    const int after =
        std::min<int>(before + (before < 0 ? excluded_step : included_step), highest_);
    states[place] = static_cast<std::int16_t>(after);
    settle(automata, place, before, after);
  };
  const V excluded = V{} + static_cast<std::int16_t>(excluded_step);
  const V included = V{} + static_cast<std::int16_t>(included_step);
  std::size_t place = 0;
  // An included literal never moves down but by its mask.
  for (; place + lanes <= size; place += lanes) {
    V before;
    std::memcpy(&before, states + place, sizeof before);
    const V after =
        before + ((excluded & (before < 0)) | (included & (before >= 0) & (before < highest_)));
    const auto events =
        std::bit_cast<std::array<Word, 2>>(((before ^ after) < 0) | (after <= absorbing_state));
    if ((events[0] | events[1]) != 0) {
      for (std::size_t lane = 0; lane < lanes; ++lane)
        settle(automata, place + lane, before[lane], after[lane]);
    }
    std::memcpy(states + place, &after, sizeof after);
  }
  for (; place < size; ++place) move_one(place);
}

void AutomataMover::settle(const Automata& automata, std::size_t place, int before, int after) {
  if ((before ^ after) < 0) crossings.emplace_back(automata.features[place], after >= 0 ? 1 : -1);
  has_absorbed_ |= after <= absorbing_state;
}

void AutomataMover::rebuild(Automata& automata) {
  const std::size_t size = automata.features.size();
  if (spare_.features.size() < size + entrants_.size()) {
    spare_.features.resize(size + entrants_.size());
    spare_.states.resize(size + entrants_.size());
  }
  std::int32_t* features = spare_.features.data();
  std::int16_t* states = spare_.states.data();
  std::size_t from = 0, to = 0;
  const auto copy_up_to = [&](std::size_t end) {
    if (!has_absorbed_) {
      std::copy(automata.features.data() + from, automata.features.data() + end, features + to);
      std::copy(automata.states.data() + from, automata.states.data() + end, states + to);
      to += end - from;
      from = end;
    }
    for (; from < end; ++from) {
      features[to] = automata.features[from];
      states[to] = automata.states[from];
      to += states[to] > absorbing_state ? 1 : 0;
    }
  };
  for (const auto& [place, feature] : entrants_) {
    copy_up_to(place);
    features[to] = feature;
    states[to++] = entry_state;
  }
  copy_up_to(size);
  automata.features.assign(features, features + to);
  automata.states.assign(states, states + to);
}

}  // namespace tessera::kernels::tsetlin
