// Set inversion as a job.
#pragma once

#include "jobs/kind.hpp"
#include "sivia/problem.hpp"

namespace tessera::sivia {

class Inversion : public Job {
 public:
  // For each row of `points`, which lie in the domain, the share of the
  // domain that the largest inner box around it has, or 0.
  [[nodiscard]] virtual std::vector<double> inner_shares_at(
      const std::vector<double>& points) const = 0;
};

// Collective. `options` has those of `search_options`. Throws InputError.
std::unique_ptr<Inversion> make_inversion(Context& context, const Options& options,
                                          Problem problem);

// Tightens the goal so that it takes about `factor` times the boxes.
void enlarge(Options& options, const Problem& problem, int factor);

}  // namespace tessera::sivia
