// Reads Ibex's Minibex language: scalar constants, variables and constraints.
#pragma once

#include <filesystem>
#include <map>
#include <string>
#include <vector>

#include "sivia/expression.hpp"

namespace tessera::sivia {

struct Minibex {
  Formula formula;
  Domain domain;  // a variable without a range is unbounded
  std::map<std::string, Formula::Id> names;
  std::vector<Constraint> constraints;
  bool has_objective = false;  // which is not read

  [[nodiscard]] Scope scope() const;
};

Minibex read_minibex(const std::filesystem::path& path);

}  // namespace tessera::sivia
