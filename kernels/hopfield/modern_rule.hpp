// The modern Hopfield network (Ramsauer et al., "Hopfield networks is all you need"): a state
// becomes the mean of the patterns, weighted by the softmax of their similarities to it.
//
// A team updates a few probes at once, so that a pattern is read once for them all, and a probe
// that has ended gives its place to the next. A thread or a lane owns one sum and adds it up in
// order.
#pragma once

#include "kernels/device/bits.hpp"
#include "kernels/hopfield/ending.hpp"
#include "kernels/interval/elementary.hpp"

namespace tessera::kernels::hopfield {

struct Attend {
  static constexpr int places = 8;
  // `by_neuron` has the patterns in tiles of this size, each tile neuron by neuron.
  static constexpr int tile = 32;

  int neurons, patterns;
  int neuron_stride, pattern_stride;  // those counts, padded
  const float* by_pattern;
  const float* by_neuron;
  const float* lifts;  // a similarity is half of this less the squared distance
  bool skips_unknown;  // in distances; if not, an unknown value is 0
  float beta, tolerance;
  int max_steps;

  float* states;  // NaN where a value is unknown
  Ending* endings;
  long long probes, probes_each;
  float* scratch;

  [[nodiscard]] TESSERA_RULE std::size_t scratch_each() const {
    return std::size_t{places} * (2 * neuron_stride + pattern_stride);
  }

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long task) const {
    float* terms = scratch + team.slot * scratch_each();
    float* scores = terms + 2 * places * neuron_stride;
    long long next = task * probes_each;
    const long long end = next + probes_each < probes ? next + probes_each : probes;
    long long probe[places];
    int steps[places] = {};
    for (long long& number : probe) number = -1;
    for (int busy = 0; busy > 0 || next < end;) {
      for (int k = 0; k < places; ++k) {
        if (probe[k] < 0 && next < end) {
          probe[k] = next++;
          steps[k] = 0;
          ++busy;
        }
        write_terms(team, probe[k], terms + 2 * k);
      }
      team.sync();
      measure(team, terms, scores);
      team.sync();
      for (int k = 0; k < places; ++k) {
        if (probe[k] < 0 || update(team, probe[k], steps[k]++, scores + k * pattern_stride, terms))
          continue;
        probe[k] = -1;
        --busy;
      }
    }
  }

 private:
  // A pattern's value x is off by x * terms[0] + terms[1].
  template <class Team>
  TESSERA_RULE void write_terms(Team& team, long long probe, float* terms) const {
    for (int i = team.rank; i < neurons; i += team.size) {
      const float value = probe < 0 ? 0 : states[probe * neuron_stride + i];
      const bool unknown = value != value;  // NOLINT(misc-redundant-expression)
      terms[2 * places * i] = unknown && skips_unknown ? 0 : 1;
      terms[2 * places * i + 1] = unknown ? 0 : -value;
    }
  }

  template <class Team>
  TESSERA_RULE void measure(Team& team, const float* terms, float* distances) const {
    using V = typename Team::Floats;
    constexpr int lanes = lanes_of<V, float>;
    for (int p = team.rank * lanes; p < patterns; p += team.size * lanes) {
      V sums[places] = {};
      const float* column =
          by_neuron + static_cast<std::size_t>(p / tile) * tile * neurons + p % tile;
      for (int i = 0; i < neurons; ++i) {
        const auto x = load<V>(column + i * tile);
        const float* own = terms + 2 * places * i;
        TESSERA_UNROLL
        for (int k = 0; k < places; ++k) {
          const V off = fmadd(x, own[2 * k] - V{}, own[2 * k + 1] - V{});
          sums[k] = fmadd(off, off, sums[k]);
        }
      }
      for (int k = 0; k < places; ++k) store(distances + k * pattern_stride + p, sums[k]);
    }
  }

  // Orders floats as integers.
  static TESSERA_RULE int key_of(int bits) { return bits < 0 ? bits ^ INT32_MAX : bits; }

  // `scores` begin as squared distances. Returns whether the probe goes on.
  template <class Team>
  TESSERA_RULE bool update(Team& team, long long probe, int steps, float* scores,
                           float* next) const {
    long long closest = INT64_MAX;
    int lowest = INT32_MAX;
    for (int p = team.rank; p < patterns; p += team.size) {
      const long long key = static_cast<long long>(bits_of(scores[p])) << 31 | p;
      closest = key < closest ? key : closest;
      scores[p] -= lifts[p];
      lowest = key_of(bits_of(scores[p])) < lowest ? key_of(bits_of(scores[p])) : lowest;
    }
    closest = team.least(closest);
    const auto best = from_bits<float>(key_of(static_cast<int>(team.least(lowest))));

    // The weights are integer multiples of 2^-24, so their sum is exact, and most are 0.
    long long own = 0;
    for (int p = team.rank; p < patterns; p += team.size) {
      const float power = (best - scores[p]) * beta / 2;
      scores[p] = 0;
      if (power < -18) continue;
      const ExpParts<float> parts = exp_parts(power);
      const auto weight =
          static_cast<int>((1 + parts.p) * power_of_two<float>(parts.k.integer + 24));
      scores[p] = static_cast<float>(weight);
      own += weight;
    }
    const long long total = team.sum(own);
    float* state = states + probe * neuron_stride;
    const long long moves = mix(team, scores, static_cast<float>(total), state, next);
    const bool is_filled_in = moves >> 32 != 0;
    const bool goes_on = is_filled_in || (moves > 0 && steps < max_steps);
    for (int i = team.rank; goes_on && i < neurons; i += team.size) state[i] = next[i];
    if (!goes_on && team.rank == 0) {
      const double log_sum = total == 1 << 24 ? 0 : log_at(static_cast<double>(total) * 0x1p-24).lo;
      endings[probe] = {moves > 0 ? Outcome::limit : Outcome::stable, steps,
                        static_cast<int>(closest & INT32_MAX),
                        vsqrt<double>(from_bits<float>(static_cast<int>(closest >> 31))),
                        best / 2 - log_sum / beta};
    }
    team.sync();
    return goes_on;
  }

  // Counts the values that move, and from bit 32 on those that were unknown.
  template <class Team>
  TESSERA_RULE long long mix(Team& team, const float* weights, float total, const float* state,
                             float* next) const {
    using V = typename Team::Floats;
    constexpr int lanes = lanes_of<V, float>;
    const int first = team.rank * lanes;
    const int stride = team.size * lanes;
    for (int i = first; i < neurons; i += stride) store(next + i, V{});
    for (int p = 0; p < patterns && first < neurons; ++p) {
      if (weights[p] == 0) continue;
      const V share = weights[p] / total - V{};
      const float* pattern = by_pattern + static_cast<std::size_t>(p) * neuron_stride;
      for (int i = first; i < neurons; i += stride)
        store(next + i, fmadd(share, load<V>(pattern + i), load<V>(next + i)));
    }
    long long own = 0;
    for (int i = team.rank; i < neurons; i += team.size) {
      const float move = vabs(next[i] - state[i]);
      own += move <= tolerance ? 0 : move > tolerance ? 1 : 1LL << 32;
    }
    return team.sum(own);
  }
};

}  // namespace tessera::kernels::hopfield
