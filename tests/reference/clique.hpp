// A clique network as the papers state it: a matrix of flags, and a score for every fanal.
#pragma once

#include "core/random.hpp"
#include "kernels/clique/network.hpp"

namespace tessera::reference {

class CliqueNetwork {
 public:
  using Fanals = std::vector<int>;

  explicit CliqueNetwork(const std::vector<int>& starts)
      : linked_(starts.back(), std::vector<bool>(starts.back())) {
    for (std::size_t i = 1; i < starts.size(); ++i)
      cluster_of_.resize(starts[i], static_cast<int>(i));
  }

  void store(std::span<const int> message) {
    for (const int a : message) {
      for (const int b : message) linked_[a][b] = a != b;
    }
  }

  // Returns the steps.
  int recall(Fanals& active, const kernels::clique::Method& method, std::uint64_t query) const {
    using kernels::clique::Selection;
    const bool kicks = method.selection == Selection::glsko;
    const std::size_t winners =
        std::max<std::size_t>(method.winners, method.outnumbers_known ? active.size() : 0);
    int steps = 0;
    while (!active.empty() && steps < method.steps) {
      const std::vector<int> score = scores(active, method.sum_of_max, kicks ? 1 : method.gamma);
      const Fanals next = method.selection == Selection::local ? local_winners(score)
                          : kicks && steps > 0
                              ? survivors(active, score, method.one_loser,
                                          Random{method.seed}(Purpose::losers, steps, query).v[0])
                              : global_winners(score, winners);
      const bool ends = next == active && !(kicks && steps == 0);
      active = next;
      ++steps;
      if (ends) break;
    }
    return steps;
  }

  [[nodiscard]] std::vector<int> scores(const Fanals& active, bool sum_of_max, int gamma) const {
    std::vector<int> found(linked_.size());
    for (const int fanal : active) found[fanal] = gamma;
    for (std::size_t fanal = 0; fanal < found.size(); ++fanal) {
      int last_cluster = 0;
      for (const int other : active) {
        if (!linked_[fanal][other] || (sum_of_max && cluster_of_[other] == last_cluster)) continue;
        last_cluster = cluster_of_[other];
        ++found[fanal];
      }
    }
    return found;
  }

 private:
  [[nodiscard]] Fanals local_winners(const std::vector<int>& score) const {
    std::vector<int> best(cluster_of_.back() + 1, 1);
    for (std::size_t i = 0; i < score.size(); ++i)
      best[cluster_of_[i]] = std::max(best[cluster_of_[i]], score[i]);
    Fanals found;
    for (int i = 0; i < std::ssize(score); ++i) {
      if (score[i] == best[cluster_of_[i]]) found.push_back(i);
    }
    return found;
  }

  static Fanals global_winners(const std::vector<int>& score, std::size_t wanted) {
    std::vector<int> falling = score;
    std::sort(falling.rbegin(), falling.rend());
    const int least = std::max(falling[std::min(wanted, score.size()) - 1], 1);
    Fanals found;
    for (int i = 0; i < std::ssize(score); ++i) {
      if (score[i] >= least) found.push_back(i);
    }
    return found;
  }

  static Fanals survivors(Fanals active, const std::vector<int>& score, bool only_one,
                          std::uint32_t key) {
    const auto score_of = [&](int fanal) { return score[fanal]; };
    const int lowest = score[std::ranges::min(active, {}, score_of)];
    if (score[std::ranges::max(active, {}, score_of)] == lowest) return active;
    const int drawn = std::ranges::min(active, {}, [&](int fanal) {
      return std::pair(score[fanal], spread<std::uint32_t>(key, fanal));
    });
    std::erase_if(active,
                  [&](int fanal) { return only_one ? fanal == drawn : score[fanal] == lowest; });
    return active;
  }

  std::vector<int> cluster_of_;  // from 1
  std::vector<std::vector<bool>> linked_;
};

}  // namespace tessera::reference
