// Rows that are borrowed from a program's memory, in place of a file.
#pragma once

#include "core/parameters.hpp"
#include "core/rows.hpp"

namespace tessera::datasets {

class BorrowedRows final : public Borrowed {
 public:
  // Throws InputError. It waits until rows on a GPU are complete.
  explicit BorrowedRows(Rows borrowed_rows);

  [[nodiscard]] std::string digest() const override;

  const Rows rows;

 private:
  mutable std::string digest_;
};

}  // namespace tessera::datasets
