// Branch and bound on boxes of cells. A team takes a task depth-first, and what it finds depends on
// that task alone.
#pragma once

#include "kernels/cells/additive.hpp"

namespace tessera::kernels::cells {

template <class Team>
class Descent {
 public:
  TESSERA_RULE Descent(Team& team, const Task& task, const Query& query, Word* memory)
      : team_(team), task_(task), query_(query), scratch_(query, memory) {
    for (long long at = team.rank; at < Scratch::zeroed_words(query); at += team.size)
      memory[at] = 0;
    for (int at = team.rank; at < width_; at += team.size) scratch_.stack[at] = task.box[at];
    team.sync();
  }

  // Returns the number of boxes that it leaves at the start of `stack()`.
  TESSERA_RULE int run() {
    while (open_ > 0 && open_ <= max_stack && work_ < task_.budget) {
      ++counts[Count::evaluated];
      const Word level = top()[Head::level];
      const bool goes_on = task_.tolerance < 0 ? decide() : measure();
      const Split split = choose_split();
      if (!goes_on && top()[Head::level] != level) return open_;
      if (goes_on && split.side >= 0) {
        branch(split);
      } else if (!goes_on || !has_contracted_) {
        if (goes_on) close(Count::undecided, 0, 0);
        --open_;
      }
      team_.sync();
    }
    return open_;
  }

  [[nodiscard]] TESSERA_RULE const Word* stack() const { return scratch_.stack; }

  Word counts[Count::size] = {};

 private:
  struct Split {
    int side, test;
    bool leans_right;
  };

  [[nodiscard]] TESSERA_RULE Word* top() const { return scratch_.stack + (open_ - 1LL) * width_; }
  [[nodiscard]] TESSERA_RULE BoxView view(Word* box) const { return {query_, box + Head::size}; }
  static TESSERA_RULE double real_of(Word bits) {
    return from_bits<double>(static_cast<std::int64_t>(bits));
  }
  static TESSERA_RULE Word held_bit(int place) { return place < 64 ? bit_of(place) : 0; }

  // The top box becomes a leaf, of which at least these shares are in the set and out of it.
  TESSERA_RULE void close(int status, Sum inside, Sum outside) {
    ++counts[status];
    counts[Count::hash] += mixed(top()[Head::id], status);
    if (task_.tolerance < 0) return;
    constexpr double unit = 0x1p62 / whole_share;
    counts[Count::lower] += static_cast<Word>(
        mul_down(real_of(top()[Head::share_lo]), static_cast<double>(inside) * unit));
    const double most =
        mul_up(real_of(top()[Head::share_hi]), static_cast<double>(whole_share - outside) * unit);
    const auto floor = static_cast<Word>(most);
    counts[Count::upper] += floor + (static_cast<double>(floor) < most ? 1 : 0);
  }

  TESSERA_RULE void set_word(int word, Word value) const {
    team_.sync();
    if (team_.rank == 0) top()[word] = value;
    team_.sync();
  }

  // These two return whether the top box stays open.
  TESSERA_RULE bool decide() {
    const Additive<Team> additive{team_, view(top()), scratch_, false};
    const Clause clause = query_.clauses[top()[Head::clause]];
    Word held = top()[Head::held];
    bool all_hold = true;
    has_contracted_ = false;
    for (int place = 0; place < clause.end - clause.first; ++place) {
      if ((held & held_bit(place)) != 0) continue;
      const Literal literal = query_.literals[clause.first + place];
      const AdditiveBounds bounds = additive.bound(literal, work_);
      if (bounds.of_hi.hi < literal.maybe) {
        close(Count::outer, 0, 0);
        return false;
      }
      const bool is_last = all_hold && clause.first + place + 1 == clause.end;
      if (bounds.of_lo.lo >= literal.sure) {
        held |= held_bit(place);
      } else if (is_last && bounds.of_lo.hi >= literal.sure) {
        static_cast<void>(additive.contract(0, true));
      } else {
        all_hold = false;
        has_contracted_ =
            additive.contract(bounds.of_hi.hi - literal.maybe, false) || has_contracted_;
      }
    }
    set_word(all_hold ? Head::level : Head::held, all_hold ? witness_level : held);
    return !all_hold;
  }

  TESSERA_RULE bool measure() {
    const double share = real_of(top()[Head::share_hi]);
    if (share == 0) return false;
    const Additive<Team> additive{team_, view(top()), scratch_, true};
    const Clause clause = query_.clauses[top()[Head::clause]];
    Word held = top()[Head::held];
    Sum inside = whole_share, outside = 0;
    bool all_hold = true;
    for (int place = 0; place < clause.end - clause.first; ++place) {
      if ((held & held_bit(place)) != 0) continue;
      const Literal literal = query_.literals[clause.first + place];
      const AdditiveBounds bounds = additive.bound(literal, work_);
      if (bounds.of_hi.hi < literal.maybe) {
        close(Count::outer, 0, whole_share);
        return false;
      }
      if (bounds.of_lo.lo >= literal.sure) {
        held |= held_bit(place);
        continue;
      }
      all_hold = false;
      inside -=
          whole_share - Sum{additive.share_within(bounds.of_lo.hi - literal.sure, true, work_)};
      const Sum fails = additive.share_within(literal.maybe - 1 - bounds.of_hi.lo, false, work_);
      outside = fails > outside ? fails : outside;
    }
    inside = inside < 0 ? 0 : inside;
    // It is never 0, so a fine enough tolerance leaves only boxes that are wholly in or out.
    const double uncertain = static_cast<double>(whole_share - inside - outside + 1) / whole_share;
    if (all_hold || share * uncertain <= task_.tolerance) {
      close(all_hold ? Count::inner : Count::boundary, inside, outside);
      return false;
    }
    set_word(Head::held, held);
    return true;
  }

  // Takes a side's scores out of the scratch, and gives its best test and its worth.
  // Contraction may have decided a test since it was scored.
  TESSERA_RULE Sum best_of(int number, Split& best) const {
    const Side& side = query_.sides[number];
    const BoxView box = view(top());
    Sum total = 0, highest = 0, leaning = 0, best_left = 0, best_right = 0, best_so_far = 0;
    const auto consider = [&](int test, int at) {
      const Sum score = scratch_.scores[at], own = scratch_.leanings[at];
      if (score == 0) return;
      scratch_.scores[at] = scratch_.leanings[at] = 0;
      if (box.reach({number, 0, test}) != goes_both) return;
      total += score;
      // Along an ordered side, the leanings add up to what each cell promises.
      leaning = side.is_set ? own : leaning + own;
      if (score > highest) {
        highest = score;
        best = {number, test, false};
        best_left = side.is_set ? 0 : best_so_far;
        best_right = leaning;
      }
      if (!side.is_set && leaning > best_right) best_right = leaning;
      if (leaning > best_so_far) best_so_far = leaning;
    };
    take_marks(scratch_.scored, side, [&](int place) {
      if (!side.is_set) return consider(place, side.first + place);
      for (int test = side.first_test; test < side.end_test; ++test)
        consider(test, query_.places + test);
    });
    best.leans_right = best_right > best_left;
    return total + highest;
  }

  TESSERA_RULE Split choose_split() const {
    Split best{-1, 0, false};
    Sum highest = 0;
    for (int number = team_.rank; number < query_.side_count; number += team_.size) {
      Split own{};
      if (const Sum worth = best_of(number, own); worth > highest) highest = worth, best = own;
    }
    const Sum most = -team_.least(-highest);
    if (most == 0) return {-1, 0, false};
    const Sum code = team_.least(highest < most ? INT64_MAX
                                                : Sum{best.side} << 32U | Sum{best.test} << 1U |
                                                      (best.leans_right ? 1 : 0));
    return {static_cast<int>(code >> 32U), static_cast<int>((code & 0xffffffffU) >> 1U),
            code % 2 == 1};
  }

  // The more promising child goes on top. To measure, that is the larger.
  TESSERA_RULE void branch(Split split) {
    Word *later = top(), *next = later + width_;
    for (int at = team_.rank; at < width_; at += team_.size) next[at] = later[at];
    team_.sync();
    ++open_;
    if (team_.rank != 0) return;
    const Side& side = query_.sides[split.side];
    const bool measures = task_.tolerance >= 0;
    const bool is_left_next =
        measures ? view(later).left_share({split.side, 0, split.test}) >= 0.5 : !split.leans_right;
    const Interval<double> whole = measures ? view(later).width(side) : Interval<double>{1, 1};
    for (int turn = 0; turn < 2; ++turn) {
      Word* child = turn == 0 ? next : later;
      const bool is_left = (turn == 0) == is_left_next;
      view(child).keep(side, split.test, is_left);
      child[Head::id] =
          mixed(mixed(child[Head::id], split.side), 2 * split.test + (is_left ? 0 : 1));
      if (!measures) continue;
      const Interval<double> own = view(child).width(side);
      child[Head::share_lo] =
          bits_of(mul_down(real_of(child[Head::share_lo]), div_down(own.lo, whole.hi)));
      child[Head::share_hi] =
          bits_of(mul_up(real_of(child[Head::share_hi]), vmin(div_up(own.hi, whole.lo), 1.0)));
    }
    if (later[Head::level] + 1 < levels) ++later[Head::level];
  }

  Team& team_;
  const Task& task_;
  const Query& query_;
  Scratch scratch_;
  int width_ = Head::size + query_.words, open_ = 1;
  Sum work_ = 0;
  bool has_contracted_ = false;
};

struct Search {
  const Task* tasks;
  Word* scratch;
  long long scratch_words;  // for each team
  Word* counts;             // for each task
  Word* open;               // It has room for a full stack from each task.
  long long* open_words;

  template <class Team>
  TESSERA_RULE void operator()(Team& team, long long number) const {
    const Task task = tasks[number];
    const Query query = *task.query;
    Descent<Team> descent(team, task, query, scratch + team.slot * scratch_words);
    const long long words = descent.run() * static_cast<long long>(Head::size + query.words);
    for (int i = 0; team.rank == 0 && i < Count::size; ++i)
      counts[number * Count::size + i] = descent.counts[i];
    if (words == 0) return;
    Word* to = open + team.take(open_words, words);
    for (long long at = team.rank; at < words; at += team.size) to[at] = descent.stack()[at];
  }
};

}  // namespace tessera::kernels::cells
