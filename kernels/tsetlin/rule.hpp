// The rule of learning, from Granmo, "The Tsetlin Machine". Each random choice is keyed by the
// epoch, the row, the class and the clause, so any device that takes the rows in order agrees.
// Fuzzy clauses follow Hnilov, "Fuzzy-Pattern Tsetlin Machine", and coalesced ones Glimsdal and
// Granmo, "Coalesced Multi-Output Tsetlin Machines with Clause Sharing".
// `V` is a word of automata, or a vector of words.
#pragma once

#include "core/random.hpp"
#include "kernels/tsetlin/shape.hpp"

namespace tessera::kernels::tsetlin {

struct Rule {
  int classes = 0;  // 1 in regression
  int max_votes = 0;
  int min_votes = 0;              // -T, or 0 in regression
  std::uint64_t per_vote = 0;     // 2^55 over their difference, rounded up
  std::uint32_t drop_chance = 0;  // chances are in units of 2^-31
  int heaviest = 1;               // a clause's greatest weight
  int budget = 0;                 // the most literals in a clause; 0 for no limit
  bool boost = true;
  bool teaches_all = false;  // whether a row updates all other classes, or just one

  [[nodiscard]] TESSERA_RULE bool is_regression() const { return min_votes == 0; }
  [[nodiscard]] TESSERA_RULE int updates_per_row() const {
    return teaches_all || classes == 1 ? classes : 2;
  }
};

struct Epoch {
  Random random;
  std::uint32_t number = 0;
  Permutation order;
  // A ring of words in which each bit is set in 1/s of them. Its start is repeated after its end.
  const Word* masks = nullptr;
  std::uint32_t ring = 0;
  // If the rows have weights, these are the ones that were drawn, some of them more than once.
  const std::uint32_t* drawn = nullptr;
};

struct Targets {
  // For each row: its class; in regression its votes; or with several labels, its set of them.
  const std::int32_t* of_rows = nullptr;
  const std::uint8_t* label_sets = nullptr;  // [set][class], 1 for a label that the set has
};

// What one class learns from one row.
struct Update {
  std::uint32_t row;
  std::int32_t goal;  // the votes that it should give
  std::uint32_t key;
  std::int32_t class_number;
};

// A row updates its own class and then one other, or else all classes in order.
struct Turn {
  static constexpr int all_others = -2;

  [[nodiscard]] TESSERA_RULE bool teaches(int number) const {
    return number == classes[0] || number == classes[1] || classes[1] == all_others;
  }
  [[nodiscard]] TESSERA_RULE int class_at(int place) const {
    return classes[1] == all_others ? place : place == 0 ? classes[0] : classes[1];
  }
  [[nodiscard]] TESSERA_RULE Update update_of(int number) const {
    const bool is_own = labels != nullptr ? labels[number] != 0 : number == classes[0];
    Update update = is_own ? updates[0] : updates[1];
    update.class_number = number;
    if (classes[1] == all_others && number != classes[0])
      update.key = tessera::spread(update.key, static_cast<std::uint32_t>(number));
    return update;
  }

  int classes[2];  // The first is -1 if there are `labels`, and the second in regression.
  Update updates[2];
  const std::uint8_t* labels = nullptr;
};

TESSERA_RULE Turn turn_at(const Rule& rule, const Epoch& epoch, Targets targets,
                          std::uint32_t position) {
  const auto place = static_cast<std::uint32_t>(epoch.order(position));
  const std::uint32_t row = epoch.drawn != nullptr ? epoch.drawn[place] : place;
  const auto draws = epoch.random(Purpose::feedback, epoch.number, place);
  const int target = targets.of_rows[row];
  if (rule.is_regression()) return {{0, -1}, {{row, target, draws.v[1], 0}, {}}};
  const Update raise{row, rule.max_votes, draws.v[1], 0}, lower{row, rule.min_votes, draws.v[2], 0};
  if (targets.label_sets != nullptr)
    return {{-1, Turn::all_others},
            {raise, lower},
            targets.label_sets + std::size_t{1} * target * rule.classes};
  const int other = static_cast<int>(below(draws.v[0], rule.classes - 1));
  return {{target, rule.teaches_all ? Turn::all_others
                   : other < target ? other
                                    : other + 1},
          {raise, lower}};
}

TESSERA_RULE std::uint32_t drop_key(const Epoch& epoch, int class_number) {
  return epoch.random(Purpose::drop, epoch.number, class_number).v[0];
}

// What a clause adds to the votes when it is true. One that is dropped for the epoch adds nothing,
// and gets no feedback. A coalesced clause has 1 here, which `vote_in` weighs for a class.
TESSERA_RULE int vote_of(const Shape& shape, const Rule& rule, std::uint32_t key, int clause,
                         int weight) {
  const bool dropped =
      tessera::spread(key, static_cast<std::uint32_t>(clause)) >> 1U < rule.drop_chance;
  return dropped ? 0 : shape.coalesced > 0 ? 1 : shape.sign(clause) * weight;
}

// `side` is above 0 if the clause is for the class, below 0 if against, and 0 if it is dropped.
struct Vote {
  int value, side;
};

// `weight` is the clause's for the class that is updated. A weight of 0 counts as for the class.
TESSERA_RULE Vote vote_in(const Shape& shape, int own, const std::int32_t* weight) {
  if (shape.coalesced == 0) return {own, own};
  return {own * *weight, *weight >= 0 ? own : -own};
}

// Where the weights that an update uses start among its bank's.
TESSERA_RULE std::size_t first_weight(const Shape& shape, const Update& update) {
  return shape.coalesced > 0 ? std::size_t{1} * update.class_number * shape.clauses : 0;
}

// Each clause gets feedback with this chance: type I if its sign is this one, else type II.
struct Push {
  std::uint32_t chance;
  int sign;
};

TESSERA_RULE Push push_of(const Rule& rule, int goal, int votes) {
  votes = votes < rule.min_votes ? rule.min_votes : votes > rule.max_votes ? rule.max_votes : votes;
  const auto distance = static_cast<std::uint32_t>(goal > votes ? goal - votes : votes - goal);
  return {static_cast<std::uint32_t>(distance * rule.per_vote >> 24U), goal > votes ? 1 : -1};
}

// A clause is chosen if this is below the chance. `C` is a clause's number, or a vector of them.
template <class C>
TESSERA_RULE C draw_of(std::uint32_t key, C clause) {
  return tessera::spread(key, clause) >> 1U;
}

TESSERA_RULE const Word* masks_of(const Epoch& epoch, std::uint32_t key, int clause) {
  return epoch.masks + below(tessera::spread(~key, static_cast<std::uint32_t>(clause)), epoch.ring);
}

TESSERA_RULE std::uint32_t patch_key(const Epoch& epoch, int class_number) {
  return epoch.random(Purpose::patches, epoch.number, class_number).v[0];
}

// A clause learns from one of the patches where it is true, each as likely. `matches` has a bit for
// each, and `key` is the update's, XOR the class's `patch_key`.
TESSERA_RULE int choose_patch(const Word* matches, int words, std::uint32_t key, int clause) {
  int count = 0;
  for (int word = 0; word < words; ++word) count += ones_in(matches[word]);
  int skip =
      static_cast<int>(below(tessera::spread(key, static_cast<std::uint32_t>(clause)), count));
  int patch = 0;
  for (; skip >= ones_in(*matches); patch += 64) skip -= ones_in(*matches++);
  Word left = *matches;
  for (int span = 32; span > 0; span /= 2) {
    const int lower = ones_in(left & low_bits(span));
    if (skip < lower) continue;
    skip -= lower;
    left >>= span;
    patch += span;
  }
  return patch;
}

// Type I is `forget` for a clause that is false, and otherwise `type_one`. Type II is `reject` for
// a clause that is true, and otherwise nothing.
enum class Feedback : std::uint8_t { forget, recognise, reject, tolerate, hold };

TESSERA_RULE Feedback type_one(const Shape& shape, bool within_budget) {
  if (shape.fuzzy > 0) return within_budget ? Feedback::tolerate : Feedback::hold;
  return within_budget ? Feedback::recognise : Feedback::forget;
}

TESSERA_RULE int weight_after(const Rule& rule, Feedback feedback, int weight) {
  if (feedback == Feedback::forget) return weight;
  if (feedback == Feedback::reject) return weight > 1 ? weight - 1 : weight;
  return weight < rule.heaviest ? weight + 1 : weight;
}

// A coalesced clause that is true and gets feedback moves its weight the way of the push, through
// 0.
TESSERA_RULE int shared_weight_after(const Rule& rule, Push push, int weight) {
  return weight * push.sign < rule.heaviest ? weight + push.sign : weight;
}

template <class V>
struct Moves {
  V up, down;  // towards including the literal, and away
};

// Only a fuzzy clause can be true with false literals in it, and then it keeps them.
template <class V>
TESSERA_RULE Moves<V> moves_of(const Rule& rule, Feedback feedback, V truths, V falsehoods,
                               V actions, V rare) {
  if (feedback == Feedback::reject) return {falsehoods & ~actions, V{}};
  if (feedback == Feedback::forget) return {V{}, (truths | falsehoods) & rare};
  if (feedback == Feedback::hold) return {V{}, falsehoods & ~actions};
  return {rule.boost ? truths : truths & ~rare,
          falsehoods & (feedback == Feedback::tolerate ? ~actions : rare)};
}

// Moves each automaton a step, unless it is at the end of its range, and returns the actions.
// `Usual` says that there are 256 states. `any` tells whether a `V` has a bit set.
template <bool Usual, class V, class Any>
TESSERA_RULE V move_automata(const Shape& shape, Moves<V> moves, V actions, V* counters, int stride,
                             Any any) {
  constexpr int max_planes = Usual ? 7 : 15;
  const int count = Usual ? max_planes : shape.counters;
  // Flipping the bits of those that go down makes every move an increment.
  V flipped[max_planes];
  V at_end = actions ^ moves.down;
  TESSERA_UNROLL
  for (int plane = 0; plane < max_planes; ++plane) {
    flipped[plane] = plane < count ? counters[plane * stride] ^ moves.down : V{};
    if constexpr (Usual) {
      at_end &= flipped[plane];
    } else if (plane < count) {
      const Word high = Word{0} - (shape.highest >> plane & 1);
      const Word low = Word{0} - (~shape.lowest >> plane & 1);
      at_end &= ~(flipped[plane] ^ ((moves.down & low) | (~moves.down & high)));
    }
  }
  V carry = (moves.up | moves.down) & ~at_end;
  TESSERA_UNROLL
  for (int plane = 0; plane < max_planes; ++plane) {
    if (plane >= count) continue;
    if (any(carry)) counters[plane * stride] = flipped[plane] ^ moves.down ^ carry;
    carry &= flipped[plane];
  }
  return actions ^ carry;
}

}  // namespace tessera::kernels::tsetlin
