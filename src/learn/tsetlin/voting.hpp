// Some banks as prediction takes them: dense clauses for each class.
#pragma once

#include "kernels/tsetlin/trainer.hpp"
#include "learn/sparse_rows.hpp"

namespace tessera::tsetlin {

namespace kernel = kernels::tsetlin;

// Each class of a coalesced bank gets all its clauses, with its own weights. Sparse banks are
// narrowed to the bits that their clauses test, which are few.
class Voting {
 public:
  // Sparse clauses are about the bits in which a row differs from `zeros`, which may stop short.
  // The bits of `kept` stay in any case.
  Voting(const kernel::Shape& whole, std::vector<kernel::Clauses> banks,
         std::span<const kernel::Word> zeros, std::vector<std::uint32_t> kept = {});

  // Writes some sparse rows with the bits that are left.
  void narrow(const SparseRows& rows, std::size_t first, std::size_t count, std::size_t stride,
              std::vector<kernel::Word>& to) const;

  kernel::Shape shape;
  std::vector<kernel::Clauses> classes;
  std::vector<std::uint32_t> bits;  // that are left of a sparse machine's, in order

 private:
  void narrow(std::vector<kernel::Clauses>& banks, std::span<const kernel::Word> zeros);

  std::vector<std::int32_t> places_;  // of the whole machine's bits, or -1
  std::vector<kernel::Word> zeros_;
};

}  // namespace tessera::tsetlin
