// Reads Ibex's Minibex language.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/ranges.hpp"

namespace tessera {

// The columns of a table, which a formula takes as constant vectors.
using ConstantColumns = std::vector<std::pair<std::string, std::vector<double>>>;

struct Minibex {
  // Each number stands for its shortest decimal.
  explicit Minibex(const ConstantColumns& columns = {});

  Formula formula;
  Domain domain;  // a variable without a range is unbounded
  Names names;
  Condition condition;                   // of which every member must hold
  bool has_constraints = false;          // It has that section, which may be empty.
  std::optional<Formula::Id> objective;  // to be minimised

  [[nodiscard]] Scope scope() const;
};

// `ranges` replace the file's own before its constraints are read, as they may fix an exponent.
Minibex read_minibex(const std::filesystem::path& path, const Ranges& ranges = Ranges(""),
                     const ConstantColumns& columns = {});

}  // namespace tessera
