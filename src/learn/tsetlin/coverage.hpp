// How each clause fares on the training rows, by which `explain` ranks the clauses.
#pragma once

#include "learn/tsetlin/data.hpp"
#include "learn/tsetlin/voting.hpp"

namespace tessera::tsetlin {

struct Coverage {
  struct Clause {
    double rows = 0;  // The number of rows that it votes on.
    double hits = 0;  // those of them that have its class; in regression, the sum of their labels
  };

  std::uint64_t rows = 0;       // The rows counted, or 0 if the model has no coverage.
  std::vector<Clause> clauses;  // class by class
};

// Clauses with patches or fuzzy votes are slow to test, so they are counted on every `stride`th
// row, and others on all.
std::size_t counting_stride(const kernel::Shape& shape, std::size_t classes, std::size_t rows);

// Counts the clauses of some classes, of which the first has the number `first_class`.
std::vector<Coverage::Clause> count_coverage(const Data& data, const Voting& voting,
                                             int first_class, std::size_t stride, int threads);

void write_coverage(store::Writer& file, const Coverage& coverage);
// It must be called within store::undamaged.
Coverage read_coverage(const store::Reader& file, std::size_t clauses);

}  // namespace tessera::tsetlin
