// A clique network's connections on a device, as a square matrix of bits.
#pragma once

#include <span>
#include <vector>

#include "kernels/device/bits.hpp"
#include "kernels/device/tasks.hpp"

namespace tessera::kernels::clique {

// A message is a list of fanals in ascending order, with at most one from each cluster.
struct Messages {
  std::vector<int> starts{0};
  std::vector<int> fanals;

  [[nodiscard]] std::size_t size() const { return starts.size() - 1; }
  [[nodiscard]] std::span<const int> operator[](std::size_t i) const {
    return {fanals.data() + starts[i], fanals.data() + starts[i + 1]};
  }
  // Ends the message that the latest fanals make.
  void close() { starts.push_back(static_cast<int>(fanals.size())); }
};

enum class Selection : std::uint8_t { local, gwsta, glsko };

struct Method {
  Selection selection = Selection::local;
  bool sum_of_max = true;
  bool one_loser = false;
  int gamma = 1;
  int winners = 1;  // kept by GWsTA, and by GLsKO's first step
  int steps = 8;    // the maximum number of iterations
  std::uint64_t seed = 0;
  bool outnumbers_known = false;  // whether the winners are at least as many as a query's fanals
};

inline constexpr int max_gamma = 1000000;

// The fanals that a query leaves active.
struct Ending {
  long long first;  // in Endings::fanals
  int count;
  int clusters;  // how many clusters have an active fanal
  int support;   // the least, over the fanals, of the clusters where it or a neighbour is active
  int steps;
};

struct Endings {
  std::vector<Ending> of_queries;
  std::vector<int> fanals;

  [[nodiscard]] std::span<const int> active(std::size_t query) const {
    return std::span(fanals).subspan(of_queries[query].first, of_queries[query].count);
  }
};

struct Links;

class Network {
 public:
  // `starts` has each cluster's first fanal, and the end. It begins without connections.
  Network(const Device& device, const std::vector<int>& starts);

  static double bytes_for(double fanals) { return fanals * (fanals + 511) / 8; }

  // The matrix has a row of words_for(fanals) words for each fanal.
  [[nodiscard]] View<BitWord> bits() const { return bits_.view(); }

  void store(const Messages& messages);
  // `first_query` is the number of the first query. Those numbers key the random choices.
  Endings recall(const Messages& queries, const Method& method, std::uint64_t first_query);

 private:
  [[nodiscard]] Links links() const;

  Device device_;
  int fanals_;
  Buffer<BitWord> bits_, scratch_;
  Buffer<int> starts_, cluster_of_, message_starts_, message_fanals_, lists_, pool_;
  Buffer<Ending> endings_;
};

}  // namespace tessera::kernels::clique
