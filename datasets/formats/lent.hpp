// Rows that a program lends from its memory, in place of a file.
#pragma once

#include "core/options.hpp"
#include "core/rows.hpp"

namespace tessera::datasets {

class LentRows final : public Lent {
 public:
  explicit LentRows(Rows lent) : rows(std::move(lent)) {}

  [[nodiscard]] std::string digest() const override;

  const Rows rows;

 private:
  mutable std::string digest_;
};

}  // namespace tessera::datasets
