// Set inversion as a job.
#pragma once

#include "prove/problem.hpp"
#include "prove/result.hpp"

namespace tessera::prove {

class Inversion : public Job {
 public:
  [[nodiscard]] virtual InversionResult result() const = 0;
  // For each row of `points`, which lie in the domain, the share of the
  // domain that the largest inner box around it has, or 0.
  [[nodiscard]] virtual std::vector<double> inner_shares_at(
      const std::vector<double>& points) const = 0;
};

// Calls no collective. Throws InputError.
std::unique_ptr<Inversion> make_inversion(Context& context, const SearchParameters& given,
                                          Problem problem);

}  // namespace tessera::prove
