// Reads Ibex's Minibex language.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "formats/ranges.hpp"

namespace tessera {

struct Minibex {
  Formula formula;
  Domain domain;  // a variable without a range is unbounded
  Names names;
  Condition condition;         // of which every member must hold
  bool has_objective = false;  // which is not read

  [[nodiscard]] Scope scope() const;
};

// `ranges` replace the file's own before its constraints are read, as they may fix an exponent.
Minibex read_minibex(const std::filesystem::path& path, const Ranges& ranges = Ranges(""));

}  // namespace tessera
