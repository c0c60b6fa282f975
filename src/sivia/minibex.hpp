// Reads Ibex's Minibex language.
#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "sivia/condition.hpp"

namespace tessera::sivia {

struct Minibex {
  Formula formula;
  Domain domain;  // a variable without a range is unbounded
  Names names;
  Condition condition;         // of which every member must hold
  bool has_objective = false;  // which is not read
  std::vector<std::string> doubts;

  [[nodiscard]] Scope scope() const;
};

Minibex read_minibex(const std::filesystem::path& path);

}  // namespace tessera::sivia
