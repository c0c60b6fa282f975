// A condition as a choice among terms, each of which is a conjunction of its constraints.
#pragma once

#include "prove/verify/query.hpp"

namespace tessera::prove::verify {

// The places of its constraints among the clauses.
using Term = std::vector<int>;

struct Terms {
  std::vector<Term> all;  // Wherever the condition holds, one of these does.
  bool is_exact = true;   // If not, gates that would have made too many terms were loosened.
};

// Constraints that the ranges of the outputs settle are left out, or take their terms with them.
Terms terms_of(const std::vector<Clause>& clauses, std::span<const Enclosed> outputs);

}  // namespace tessera::prove::verify
