#include "mpi/network.hpp"

#include <algorithm>
#include <array>

namespace tessera {

int farthest_rank(const Cluster& cluster) {
  const auto other = std::ranges::find(cluster.hosts(), 1) - cluster.hosts().begin();
  return std::min(static_cast<int>(other), cluster.size() - 1);
}

// A rank that comes last to one allreduce may leave it at once, so they are timed in pairs.
double allreduce_seconds(Cluster& cluster) {
  if (std::ssize(cluster.neighbours()) == cluster.size()) return 0;
  std::array<double, 3> pairs{};
  for (double& seconds : pairs) {
    const Stopwatch taken;
    std::array nothing{0};
    for (int turn = 0; turn < 2; ++turn) cluster.all_reduce(host_view(nothing), Reduction::max);
    seconds = taken.seconds() / 2;
  }
  return std::min(pairs[1], pairs[2]);
}

NetworkSpeed measure_network(Cluster& cluster) {
  constexpr std::size_t large = 2 << 20;
  const int partner = farthest_rank(cluster);
  // Returns the median of half a round trip.
  const auto one_way = [&](std::size_t bytes, int trips) {
    std::vector<double> times;
    std::array<std::string, 1> message{std::string(bytes, 0)};
    const std::array other{cluster.is_root() ? partner : 0};
    for (int trip = 0; trip < trips; ++trip) {
      const Stopwatch taken;
      for (const bool sends : {cluster.is_root(), !cluster.is_root()})
        sends ? cluster.exchange(other, message, {}, {}) : cluster.exchange({}, {}, other, message);
      times.push_back(taken.seconds() / 2);
    }
    std::ranges::sort(times);
    return times[trips / 2];
  };
  NetworkSpeed speed;
  if (cluster.is_root() || cluster.rank() == partner) {
    speed.latency = one_way(8, 41);
    const double seconds = one_way(large, 5);
    // A large message is announced and asked for before it is sent.
    speed.bandwidth = large / std::max(seconds - 3 * speed.latency, seconds / 2);
  }
  cluster.barrier();
  return speed;
}

}  // namespace tessera
