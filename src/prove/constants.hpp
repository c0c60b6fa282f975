// A table's columns as the constants of a formula.
#pragma once

#include "core/parameters.hpp"
#include "formats/minibex.hpp"

namespace tessera::prove {

inline constexpr const char* constants_help =
    "A table whose columns a formula may use by their names, as constant vectors with an entry for "
    "each row.";

// The columns that the Minibex file or one of the texts names; none if there is no table. Throws
// InputError.
ConstantColumns constants_for(const std::string& table_path, const std::string& path,
                              std::vector<std::string> texts, const InputContext& inputs);

std::string csv_of(const ConstantColumns& columns);

}  // namespace tessera::prove
