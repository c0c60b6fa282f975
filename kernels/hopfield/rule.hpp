// Recall in a Hopfield network of two states, in integers. A set bit is +1 and a clear one -1, and
// a neuron whose field is 0 keeps its state. A team owns a probe, and its threads own neurons.
#pragma once

#include "core/random.hpp"
#include "kernels/device/bits.hpp"
#include "kernels/hopfield/ending.hpp"

namespace tessera::kernels::hopfield {

// The stored patterns. Rows of integers are padded with zeros as rows of bits are.
struct Stored {
  int neurons, patterns;
  const BitWord* by_pattern;
  const BitWord* by_neuron;  // the same bits, transposed
  const int* weights;        // null for Hebb's rule
  double unit;               // of the weights

  [[nodiscard]] TESSERA_RULE int words() const { return words_for(neurons); }
  [[nodiscard]] TESSERA_RULE const BitWord* pattern(std::size_t number) const {
    return by_pattern + number * words();
  }
  [[nodiscard]] TESSERA_RULE const BitWord* neuron(std::size_t number) const {
    return by_neuron + number * words_for(patterns);
  }

  // Returns the Hamming distance over the neurons in `known`, or over all if that is null.
  [[nodiscard]] TESSERA_RULE int distance(int number, const BitWord* state,
                                          const BitWord* known) const {
    const BitWord* own = pattern(number);
    int found = 0;
    for (int word = 0; word * 64 < neurons; ++word)
      found += ones_in((own[word] ^ state[word]) & (known != nullptr ? known[word] : ~BitWord{0}));
    return found;
  }

  // `squares` is the sum of the squared overlaps.
  [[nodiscard]] TESSERA_RULE double hebbian_energy(long long squares) const {
    return static_cast<double>(1LL * patterns * neurons - squares) / (2.0 * neurons);
  }
};

// Hebb's weights are never formed. A field is the sum over the patterns of each one's overlap with
// the state times its bit, less the neuron's own part.
template <class Team>
struct HebbianField {
  Team& team;
  const Stored& stored;
  int* overlaps;
  long long total = 0;  // the sum of the overlaps

  TESSERA_RULE void start(const BitWord* state, const BitWord* known) {
    int count = known != nullptr ? 0 : stored.neurons;
    for (int word = 0; known != nullptr && word < stored.words(); ++word)
      count += ones_in(known[word]);
    long long own = 0;
    for (int p = team.rank; p < stored.patterns; p += team.size)
      own += overlaps[p] = count - 2 * stored.distance(p, state, known);
    total = team.sum(own);
  }

  // `sign` is the neuron's state, or 0 if it was not known.
  [[nodiscard]] TESSERA_RULE long long at(int neuron, int sign) const {
    using Ints = typename Team::Ints;
    constexpr int lanes = lanes_of<Ints, int>;
    const BitWord* bits = stored.neuron(neuron);
    Ints sums{};
    for (int first = 0; first < stored.patterns; first += 64) {
      const BitWord word = bits[first / 64];
      TESSERA_UNROLL
      for (int i = 0; i < 64; i += lanes)
        sums += Team::where_set(static_cast<std::uint32_t>(word >> i),
                                load<Ints>(overlaps + first + i));
    }
    int sum = 0;
    for (int lane = 0; lane < lanes; ++lane) sum += in_lane(sums, lane);
    return 2LL * sum - total - sign * stored.patterns;
  }

  // The neuron has just become `sign`.
  TESSERA_RULE void flip(int neuron, int sign) {
    using Ints = typename Team::Ints;
    constexpr int lanes = lanes_of<Ints, int>;
    const BitWord* bits = stored.neuron(neuron);
    for (int p = team.rank * lanes; p < stored.patterns; p += team.size * lanes) {
      const Ints rise =
          Team::where_set(static_cast<std::uint32_t>(bits[p / 64] >> p % 64), 4 * sign + Ints{});
      store(overlaps + p, load<Ints>(overlaps + p) + rise - 2 * sign);
    }
    int ones = 0;
    for (int word = 0; word * 64 < stored.patterns; ++word) ones += ones_in(bits[word]);
    total += 2 * sign * (2 * ones - stored.patterns);
  }

  TESSERA_RULE void follow(const BitWord* /*before*/, const BitWord* state) {
    start(state, nullptr);
  }

  TESSERA_RULE double energy(const BitWord* /*state*/) {
    long long own = 0;
    for (int p = team.rank; p < stored.patterns; p += team.size)
      own += 1LL * overlaps[p] * overlaps[p];
    return stored.hebbian_energy(team.sum(own));
  }
};

// With a symmetric matrix, each neuron that changes adds its row to all the fields.
template <class Team>
struct MatrixField {
  using Ints = typename Team::Ints;
  static constexpr int lanes = lanes_of<Ints, int>;

  Team& team;
  const Stored& stored;
  int* fields;

  TESSERA_RULE void start(const BitWord* state, const BitWord* known) {
    for (int i = team.rank * lanes; i < stored.neurons; i += team.size * lanes)
      store(fields + i, Ints{});
    for (int j = 0; j < stored.neurons; ++j) {
      if (known == nullptr || has_bit(known, j)) add_row(j, has_bit(state, j) ? 1 : -1);
    }
    team.sync();
  }

  [[nodiscard]] TESSERA_RULE long long at(int neuron, int /*sign*/) const { return fields[neuron]; }
  TESSERA_RULE void flip(int neuron, int sign) { add_row(neuron, 2 * sign); }

  TESSERA_RULE void follow(const BitWord* before, const BitWord* state) {
    for (int word = 0; word < stored.words(); ++word) {
      for (BitWord bits = before[word] ^ state[word]; bits != 0; bits &= bits - 1) {
        const int j = word * 64 + lowest_one(bits);
        flip(j, has_bit(state, j) ? 1 : -1);
      }
    }
    team.sync();
  }

  TESSERA_RULE double energy(const BitWord* state) {
    long long own = 0;
    for (int i = team.rank; i < stored.neurons; i += team.size)
      own -= has_bit(state, i) ? fields[i] : -fields[i];
    return static_cast<double>(team.sum(own)) * stored.unit / 2;
  }

 private:
  TESSERA_RULE void add_row(int j, int times) {
    const int* row = stored.weights + std::size_t{64} * stored.words() * j;
    const int neurons = stored.neurons;
    int* to = fields;
    for (int i = team.rank * lanes; i < neurons; i += team.size * lanes)
      store(to + i, load<Ints>(to + i) + times * load<Ints>(row + i));
  }
};

struct Settle {
  Stored stored;
  Method method;
  std::uint64_t first_probe;
  BitWord* states;       // the probes, and then what they become
  const BitWord* known;  // if given, this only fills in the other neurons, from the field of these
  Ending* endings;

  // Each team has its own part of this scratch space.
  int* integers;
  int integers_each;
  BitWord* rows;  // two states for each team

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long probe) const {
    int* own = integers + static_cast<std::size_t>(team.slot) * integers_each;
    if (stored.weights == nullptr) {
      settle(team, HebbianField<Team>{team, stored, own}, probe);
    } else {
      settle(team, MatrixField<Team>{team, stored, own}, probe);
    }
  }

 private:
  template <class Team, class Field>
  TESSERA_RULE void settle(Team& team, Field field, long long probe) const {
    const int words = stored.words();
    BitWord* state = states + probe * words;
    BitWord* before = rows + std::size_t{2} * team.slot * words;
    BitWord* next = before + words;
    const BitWord* given = known != nullptr ? known + probe * words : nullptr;
    for (int word = team.rank; word < words; word += team.size)
      before[word] = next[word] = state[word];
    field.start(state, given);

    Ending ending{Outcome::stable, 0, 0, 0, 0};
    for (;; ++ending.steps) {
      update_all(team, field, state, given, next);
      long long own = 0;
      for (int word = team.rank; word < words; word += team.size)
        own |= (next[word] != state[word] ? 1 : 0) | (next[word] != before[word] ? 1LL << 32 : 0);
      const long long differences = team.sum(own);
      if ((differences & INT32_MAX) == 0) break;
      const bool returns = !method.asynchronous && differences >> 32 == 0;
      if (returns || ending.steps == method.steps) {
        ending.outcome = returns ? Outcome::cycle : Outcome::limit;
        break;
      }
      if (method.asynchronous && given == nullptr) {
        sweep(team, field, state,
              Random{method.seed}(Purpose::updates, ending.steps, first_probe + probe));
        continue;
      }
      for (int word = team.rank; word < words; word += team.size) {
        before[word] = state[word];
        state[word] = next[word];
      }
      if (given != nullptr) return;
      team.sync();
      field.follow(before, state);
    }
    if (given != nullptr) return;

    long long closest = INT64_MAX;
    for (int p = team.rank; p < stored.patterns; p += team.size) {
      const long long key = static_cast<long long>(stored.distance(p, state, nullptr)) << 31 | p;
      closest = key < closest ? key : closest;
    }
    closest = team.least(closest);
    ending.nearest = static_cast<int>(closest & INT32_MAX);
    ending.distance = static_cast<double>(closest >> 31);
    ending.energy = field.energy(state);
    if (team.rank == 0) endings[probe] = ending;
  }

  // A thread makes a byte of the next state at a time.
  template <class Team, class Field>
  TESSERA_RULE void update_all(Team& team, const Field& field, const BitWord* state,
                               const BitWord* given, BitWord* next) const {
    for (int byte = team.rank; byte * 8 < stored.neurons; byte += team.size) {
      unsigned bits = reinterpret_cast<const std::uint8_t*>(state)[byte];
      for (int i = byte * 8; i < byte * 8 + 8 && i < stored.neurons; ++i) {
        if (given != nullptr && has_bit(given, i)) continue;
        const int sign = has_bit(state, i) ? 1 : -1;
        bits ^= field.at(i, given != nullptr ? 0 : sign) * sign < 0 ? 1U << i % 8 : 0;
      }
      reinterpret_cast<std::uint8_t*>(next)[byte] = static_cast<std::uint8_t>(bits);
    }
    team.sync();
  }

  // Updates each neuron once, in a random order. The threads look at the next few, and the first
  // that would change does so; the others' results are then discarded.
  template <class Team, class Field>
  TESSERA_RULE void sweep(Team& team, Field& field, BitWord* state, RandomWords draw) const {
    const Permutation order({std::uint64_t{draw.v[0]} << 32U | draw.v[1]}, Purpose::updates, 0,
                            stored.neurons);
    for (int place = 0; place < stored.neurons;) {
      const int own = place + team.rank;
      long long first = INT64_MAX;
      if (own < stored.neurons) {
        const auto i = static_cast<int>(order(own));
        const int sign = has_bit(state, i) ? 1 : -1;
        if (field.at(i, sign) * sign < 0)
          first = static_cast<long long>(own) << 32 | (2 * i + (sign < 0 ? 1 : 0));
      }
      first = team.least(first);
      place = first == INT64_MAX ? place + team.size : static_cast<int>(first >> 32) + 1;
      if (first == INT64_MAX) continue;
      const auto neuron = static_cast<int>(first & INT32_MAX) / 2;
      if (team.rank == 0) state[neuron / 64] ^= bit_of(neuron);
      field.flip(neuron, first % 2 != 0 ? 1 : -1);
      team.sync();
    }
  }
};

}  // namespace tessera::kernels::hopfield
