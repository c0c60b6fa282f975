// How each clause fares on the training rows, by which `explain` ranks the clauses.
#pragma once

#include "tsetlin/data.hpp"

namespace tessera::tsetlin {

struct Coverage {
  struct Clause {
    double rows = 0;  // that it votes on
    double hits = 0;  // those of them that have its class; in regression, the sum of their labels
  };

  std::uint64_t rows = 0;       // that were counted; none in a model that does not say
  std::vector<Clause> clauses;  // class by class
};

// Clauses with patches or fuzzy votes are dear to test, so they are counted on every `stride`th
// row, and others on all.
std::size_t counting_stride(const kernel::Shape& shape, std::size_t classes, std::size_t rows);

// For the clauses of some classes, of which the first has the number `first_class`.
std::vector<Coverage::Clause> count_coverage(const kernel::Shape& shape,
                                             std::span<const kernel::Clauses> classes,
                                             int first_class, const Rows& rows, std::size_t stride,
                                             int threads);

void write_coverage(store::Writer& file, const Coverage& coverage);
// As for store::undamaged.
Coverage read_coverage(const store::Reader& file, std::size_t clauses);

}  // namespace tessera::tsetlin
