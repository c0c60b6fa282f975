// Reads a VNN-LIB property: a condition on a network's inputs X_0, X_1, ... and outputs Y_0, ...
#pragma once

#include <filesystem>

#include "formats/condition.hpp"

namespace tessera {

// `scope` finds the inputs and outputs as x0 and y0.
Condition read_vnnlib(const std::filesystem::path& path, Formula& formula, const Scope& scope,
                      int inputs);

}  // namespace tessera
