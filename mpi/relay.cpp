#include "mpi/relay.hpp"

#include <algorithm>
#include <numeric>

namespace tessera {
namespace {

constexpr int max_partners = 24;

// The ranks in teams, which are numbered from 0.
struct Teams {
  explicit Teams(std::vector<int> numbers)
      : team_of(std::move(numbers)), sizes(std::ranges::max(team_of) + 1) {
    places.reserve(team_of.size());
    for (const int team : team_of) places.push_back(sizes[team]++);
  }

  std::vector<int> team_of, sizes, places;
};

// Joins the teams within each wider one into runs, of a length that leaves few enough stages.
Teams joined(const Teams& narrow, const Teams& wide) {
  std::vector<std::vector<int>> members(wide.sizes.size());
  for (std::size_t rank = 0; rank < narrow.team_of.size(); ++rank) {
    if (narrow.places[rank] == 0) members[wide.team_of[rank]].push_back(narrow.team_of[rank]);
  }
  std::vector<int> run_of(narrow.sizes.size());
  int runs = 0;
  for (const std::vector<int>& own : members) {
    const auto count = static_cast<int>(own.size());
    const int parts = (count + max_partners - 1) / max_partners;
    for (int i = 0; i < count; ++i) run_of[own[i]] = runs + i * parts / count;
    runs += parts;
  }
  std::vector<int> team_of = narrow.team_of;
  for (int& team : team_of) team = run_of[team];
  return Teams(std::move(team_of));
}

}  // namespace

std::vector<RelayStage> relay_stages(std::span<const int> hosts, int rank,
                                     const std::function<int(int, int)>& first_item) {
  const auto share = [&](const Teams& teams, int member) {
    const int place = teams.places[member], size = teams.sizes[teams.team_of[member]];
    return ItemRange{first_item(place, size), first_item(place + 1, size)};
  };
  const auto offer = [](int partner, ItemRange a, ItemRange b, auto& to) {
    const ItemRange both{std::max(a.first, b.first), std::min(a.end, b.end)};
    if (!both.empty()) to.push_back({partner, both});
  };
  std::vector<int> alone(hosts.size());
  std::iota(alone.begin(), alone.end(), 0);
  Teams before(std::move(alone));
  std::vector<RelayStage> stages;
  for (const Teams& goal :
       {Teams({hosts.begin(), hosts.end()}), Teams(std::vector<int>(hosts.size()))}) {
    while (before.sizes.size() > goal.sizes.size()) {
      Teams after = joined(before, goal);
      RelayStage& stage = stages.emplace_back(RelayStage{share(after, rank), {}, {}});
      for (int other = 0; other < std::ssize(hosts); ++other) {
        if (after.team_of[other] != after.team_of[rank]) continue;
        offer(other, share(before, rank), share(after, other), stage.targets);
        offer(other, share(before, other), stage.held, stage.sources);
      }
      before = std::move(after);
    }
  }
  return stages;
}

}  // namespace tessera
