// Storing and recalling in a clustered clique network (Gripon and Berrou, "Sparse neural networks
// with large learning diversity"; Aboudib, Gripon and Jiang, "A study of retrieval algorithms of
// sparse messages in networks of neural cliques").
//
// A team owns a message or a query, and its threads own the words of a row. Scores are bit-sliced:
// plane p holds bit p of every fanal's score, so one operation serves a word of fanals.
#pragma once

#include "core/random.hpp"
#include "kernels/clique/network.hpp"

namespace tessera::kernels::clique {

struct Links {
  BitWord* bits;  // a row for each fanal
  int words;
  int clusters;
  const int* starts;      // each cluster's first fanal, and the end
  const int* cluster_of;  // each fanal's cluster

  [[nodiscard]] TESSERA_RULE BitWord* row(int fanal) const {
    return bits + static_cast<std::size_t>(fanal) * words;
  }
};

struct Store {
  Links links;
  const int* starts;
  const int* fanals;

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long message) const {
    const int first = starts[message];
    const int end = starts[message + 1];
    for (int head = first + team.rank; head < end; head += team.size) {
      const int word = fanals[head] / 64;
      if (head > first && fanals[head - 1] / 64 == word) continue;
      BitWord bits = 0;
      for (int i = head; i < end && fanals[i] / 64 == word; ++i) bits |= bit_of(fanals[i]);
      for (int i = first; i < end; ++i) {
        const BitWord itself = fanals[i] / 64 == word ? bit_of(fanals[i]) : 0;
        team.set_bits(links.row(fanals[i]) + word, bits & ~itself);
      }
    }
  }
};

inline constexpr int rows_beside_planes = 3;

// One query's active fanals and their scores, in a team's scratch space.
template <class Team>
class Activity {
 public:
  TESSERA_RULE Activity(Team& team, const Links& links, BitWord* rows, int* list)
      : team_(team),
        links_(links),
        words_(links.words),
        active_(rows),
        next_(rows + words_),
        spare_(rows + 2 * words_),
        planes_(rows + rows_beside_planes * words_),
        list_(list) {}

  int count = 0;     // how many fanals are active
  int clusters = 0;  // how many clusters have an active fanal

  [[nodiscard]] TESSERA_RULE int fanal(int i) const { return list_[i] / 2; }

  TESSERA_RULE void start(const int* fanals, int known) {
    clear_next();
    for (int i = team_.rank; i < known; i += team_.size)
      team_.set_bits(next_ + fanals[i] / 64, bit_of(fanals[i]));
    team_.sync();
    adopt_next();
  }

  // Reads the active fanals' rows alone, and with `among_active` only where those fanals lie.
  TESSERA_RULE void score(bool sum_of_max, int gamma, bool among_active) {
    using Words = typename Team::Words;
    constexpr int lanes = lanes_of<Words, BitWord>;
    for (depth_ = 1; (sum_of_max ? clusters : count) + gamma >= 1 << depth_;) ++depth_;
    for (int first = 0; first < count; first += group) {
      const int size = count - first < group ? count - first : group;
      for (int word = team_.rank * lanes; word < words_; word += team_.size * lanes) {
        const auto active = load<Words>(active_ + word);
        if (among_active && !any(active != 0)) continue;
        Words sums[group_depth] = {};
        Words held = first == 0 ? Words{} : load<Words>(spare_ + word);
        add_rows(first, size, word, sum_of_max, held, sums);
        store(spare_ + word, held);
        Words carry{};
        for (int p = 0; p < depth_; ++p) {
          const Words old = first > 0               ? load<Words>(plane(p) + word)
                            : (gamma >> p & 1) != 0 ? active
                                                    : Words{};
          const Words added = sums[0];
          TESSERA_UNROLL
          for (int i = 0; i < group_depth; ++i)
            sums[i] = i + 1 < group_depth ? sums[i + 1] : Words{};
          store(plane(p) + word, old ^ added ^ carry);
          carry = (old & added) | (carry & (old ^ added));
        }
      }
    }
    team_.sync();
  }

  // These three return whether the active fanals changed. A score of 0 never wins.

  // Keeps the fanals with the best score of each cluster.
  TESSERA_RULE bool keep_local_winners() {
    clear_next();
    for (int cluster = team_.rank; cluster < links_.clusters; cluster += team_.size) {
      const int first = links_.starts[cluster];
      const int end = links_.starts[cluster + 1];
      int best = 1;
      for (int pass = 0; pass < 2 && first < end; ++pass) {
        for (int word = first / 64; word <= (end - 1) / 64; ++word) {
          BitWord winners = word == first / 64 ? ~(bit_of(first) - 1) : ~BitWord{0};
          if (word == end / 64) winners &= bit_of(end) - 1;
          const int top = keep_extreme(word, winners, 0);
          if (top > best) best = top;
          if (pass == 1 && top == best) team_.set_bits(next_ + word, winners);
        }
      }
    }
    team_.sync();
    return adopt_next();
  }

  // Keeps the best `wanted` fanals and all ties, by a radix selection from the top plane down.
  TESSERA_RULE bool keep_global_winners(long long wanted) {
    for (int word = team_.rank; word < words_; word += team_.size) {
      next_[word] = 0;
      spare_[word] = ~BitWord{0};
    }
    bool is_positive = false;
    for (int p = depth_ - 1; p >= 0; --p) {
      int own = 0;
      for (int word = team_.rank; word < words_; word += team_.size)
        own += ones_in(spare_[word] & plane(p)[word]);
      const long long higher = team_.sum(own);
      const bool suffice = higher >= wanted;
      for (int word = team_.rank; word < words_; word += team_.size) {
        if (!suffice) next_[word] |= spare_[word] & plane(p)[word];
        spare_[word] &= suffice ? plane(p)[word] : ~plane(p)[word];
      }
      wanted -= suffice ? 0 : higher;
      is_positive = is_positive || suffice;
    }
    for (int word = team_.rank; is_positive && word < words_; word += team_.size)
      next_[word] |= spare_[word];
    team_.sync();
    return adopt_next();
  }

  // Unless all tie, removes the fanals with the lowest score, or the one of them that `key` draws.
  TESSERA_RULE bool kick_out_losers(bool only_one, std::uint32_t key) {
    const int lowest = lowest_score();
    int losing = 0;
    long long drawn = INT64_MAX;
    for (int word = team_.rank; word < words_; word += team_.size) {
      BitWord losers = active_[word];
      if (losers != 0 && keep_extreme(word, losers, ~BitWord{0}) != lowest) losers = 0;
      losing += ones_in(losers);
      next_[word] = only_one ? active_[word] : active_[word] & ~losers;
      for (; only_one && losers != 0; losers &= losers - 1) {
        const std::uint32_t loser = word * 64 + lowest_one(losers);
        const long long lot = static_cast<long long>(spread(key, loser)) << 31 | loser;
        drawn = lot < drawn ? lot : drawn;
      }
    }
    if (team_.sum(losing) == count) return false;
    if (only_one) {
      const auto loser = static_cast<int>(team_.least(drawn) & INT32_MAX);
      if (team_.rank == 0) next_[loser / 64] &= ~bit_of(loser);
      team_.sync();
    }
    return adopt_next();
  }

  // Only active fanals count.
  TESSERA_RULE int lowest_score() {
    int lowest = INT32_MAX;
    for (int word = team_.rank; word < words_; word += team_.size) {
      BitWord losers = active_[word];
      const int own = losers == 0 ? INT32_MAX : keep_extreme(word, losers, ~BitWord{0});
      lowest = own < lowest ? own : lowest;
    }
    return static_cast<int>(team_.least(lowest));
  }

 private:
  // `group` rows at a time are summed in registers, in `group_depth` bit planes.
  static constexpr int group = 15;
  static constexpr int group_depth = 4;

  [[nodiscard]] TESSERA_RULE BitWord* plane(int p) const { return planes_ + p * words_; }

  // `held` is the union of a cluster's rows so far, which counts once.
  template <class Words>
  TESSERA_RULE void add_rows(int first, int size, int word, bool sum_of_max, Words& held,
                             Words (&sums)[group_depth]) const {
    Words rows[group];
    TESSERA_UNROLL
    for (int i = 0; i < group; ++i)
      rows[i] = i < size ? load<Words>(links_.row(fanal(first + i)) + word) : Words{};
    TESSERA_UNROLL
    for (int i = 0; i < group; ++i) {
      held |= rows[i];
      if (i >= size || (sum_of_max && list_[first + i] % 2 == 0)) continue;
      TESSERA_UNROLL
      for (int p = 0; p < group_depth; ++p) {
        if (1 << p > i + 1) continue;
        sums[p] ^= held;
        held &= ~sums[p];
      }
    }
  }

  // Keeps the `fanals` of highest score (lowest, if `flip` is all ones), and returns that score.
  TESSERA_RULE int keep_extreme(int word, BitWord& fanals, BitWord flip) const {
    int found = 0;
    for (int p = depth_ - 1; p >= 0; --p) {
      const BitWord bits = plane(p)[word];
      if ((fanals & (bits ^ flip)) != 0) fanals &= bits ^ flip;
      found = 2 * found + ((fanals & bits) != 0 ? 1 : 0);
    }
    return found;
  }

  TESSERA_RULE void clear_next() {
    for (int word = team_.rank; word < words_; word += team_.size) next_[word] = 0;
    team_.sync();
  }

  // Makes `next_` active, and lists it.
  TESSERA_RULE bool adopt_next() {
    const int share = (words_ + team_.size - 1) / team_.size;
    const int first = team_.rank * share;
    const int end = first + share < words_ ? first + share : words_;
    int own = 0;
    long long changes = 0;
    for (int word = first; word < end; ++word) {
      own += ones_in(next_[word]);
      changes |= next_[word] != active_[word] ? 1 : 0;
      active_[word] = next_[word];
    }
    int at = team_.sum_before(own);
    for (int word = first; word < end; ++word) {
      for (BitWord bits = next_[word]; bits != 0; bits &= bits - 1)
        list_[at++] = 2 * (word * 64 + lowest_one(bits));
    }
    const long long both = team_.sum(changes << 32 | own);
    count = static_cast<int>(both & INT32_MAX);
    int last_ones = 0;
    for (int i = team_.rank; i < count; i += team_.size) {
      if (i + 1 < count && links_.cluster_of[fanal(i)] == links_.cluster_of[fanal(i + 1)]) continue;
      ++list_[i];
      ++last_ones;
    }
    clusters = static_cast<int>(team_.sum(last_ones));
    return both != count;
  }

  Team& team_;
  const Links& links_;
  int words_;
  BitWord *active_, *next_, *spare_, *planes_;
  int* list_;  // twice each active fanal, in order, plus 1 for the last of its cluster
  int depth_ = 0;
};

struct Recall {
  Links links;
  Method method;
  std::uint64_t first_query;
  const int* starts;
  const int* fanals;

  BitWord* scratch;
  std::size_t scratch_words;  // for each team
  int* lists;                 // each team has room for all fanals

  Ending* endings;
  long long* pool_used;  // it counts on past the pool's size
  int* pool;
  long long pool_size;

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long query) const {
    const std::size_t slot = team.slot;
    Activity<Team> activity(team, links, scratch + slot * scratch_words,
                            lists + slot * links.starts[links.clusters]);
    activity.start(fanals + starts[query], starts[query + 1] - starts[query]);
    const int winners = method.outnumbers_known && activity.count > method.winners ? activity.count
                                                                                   : method.winners;
    int steps = 0;
    for (bool goes_on = true; goes_on && activity.count > 0 && steps < method.steps; ++steps) {
      const bool kicks = method.selection == Selection::glsko;
      activity.score(method.sum_of_max, kicks ? 1 : method.gamma, kicks && steps > 0);
      if (kicks && steps > 0) {
        goes_on = activity.kick_out_losers(
            method.one_loser,
            Random{method.seed}(Purpose::losers, steps, first_query + query).v[0]);
      } else {
        goes_on = method.selection == Selection::local ? activity.keep_local_winners()
                                                       : activity.keep_global_winners(winners);
        goes_on = goes_on || kicks;
      }
    }

    activity.score(true, 1, true);
    const int support = activity.count > 0 ? activity.lowest_score() : 0;
    const long long first = team.take(pool_used, activity.count);
    for (int i = team.rank; i < activity.count && first + i < pool_size; i += team.size)
      pool[first + i] = activity.fanal(i);
    if (team.rank == 0) endings[query] = {first, activity.count, activity.clusters, support, steps};
  }
};

}  // namespace tessera::kernels::clique
