// Writes a model as one C99 file that needs no library and allocates nothing.
#pragma once

#include <string>

#include "ir/clause_set.hpp"
#include "ir/tree_ensemble.hpp"

namespace tessera {

// A C identifier that is as near to this text as can be.
std::string c_identifier(const std::string& text);

// Every name in the file starts with `prefix`, which is an identifier.
std::string to_c(const TreeEnsemble& trees, const std::string& prefix);
std::string to_c(const ClauseSet& machine, const std::string& prefix);

}  // namespace tessera
