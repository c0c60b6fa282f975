// Fits a distribution to a table's columns. It is a mixture whose components each have independent
// columns, since a box's probability is then exact, for categories and for a tree's cells too. The
// components together follow the correlations.
#pragma once

#include "datasets/table.hpp"
#include "ir/distribution.hpp"

namespace tessera::prove {

struct Fit {
  Distribution distribution;
  std::string summary;
};

// It covers the variables that are not fixed and have a column of their name. The result has the
// same bits on any machine. Throws InputError.
Fit fit_distribution(const datasets::Table& table, const Domain& variables, bool is_for_formula);

}  // namespace tessera::prove
