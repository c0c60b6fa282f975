// Random messages for a clique network: each uses `order` of the clusters, and a symbol of each.
// Symbol s of cluster c is the fanal c * symbols + s.
#pragma once

#include <vector>

#include "core/random.hpp"

namespace tessera::datasets {

struct RandomMessages {
  // Throws InputError.
  RandomMessages(std::uint64_t seed, std::int64_t cluster_count, std::int64_t symbol_count,
                 std::int64_t cells);

  // These add a message's fanals, in order. Which are erased depends on the query's number.
  void append(std::uint64_t message, std::vector<int>& fanals) const;
  void append_erased(std::uint64_t message, std::uint64_t query, int erasures,
                     std::vector<int>& fanals) const;
  // The message that a query asks for, of the first `load`.
  [[nodiscard]] std::uint64_t pick(std::uint64_t query, std::uint64_t load) const;

  Random random;
  int clusters, symbols, order;
};

}  // namespace tessera::datasets
