// Sound bounds on a formula.
#pragma once

#include "bounds/enclosure.hpp"
#include "ir/formula.hpp"

namespace tessera {

// Returns the enclosure whose outputs are the nodes `outputs`. `source` gives the formula's inputs,
// before its link, and may be null if there are none.
std::shared_ptr<const Enclosure> enclose(Formula formula, std::vector<Formula::Id> outputs,
                                         int variables, std::shared_ptr<const Enclosure> source);

}  // namespace tessera
