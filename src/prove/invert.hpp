// Set inversion as a job.
#pragma once

#include "prove/problem.hpp"
#include "prove/result.hpp"

namespace tessera::prove {

class Inversion : public Job {
 public:
  [[nodiscard]] virtual InversionResult result() const = 0;
};

// Calls no collective. Throws InputError.
std::unique_ptr<Inversion> make_inversion(Context& context, const SearchParameters& given,
                                          Problem problem);
// The same, but with the search for trees where that suits.
std::unique_ptr<Inversion> make_search(Context& context, const SearchParameters& given,
                                       Problem problem);
// Throws what that would.
void check_search(const SearchParameters& given, const Problem& problem);

// For each row of `points`, which lie in the domain, the share of the domain that the largest inner
// box around it has, or 0.
std::vector<double> inner_shares_at(const Problem& problem, const SearchParameters& given,
                                    const std::vector<double>& points);

}  // namespace tessera::prove
