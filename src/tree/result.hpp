// What `train tree` says of its tree.
#pragma once

#include "core/report.hpp"
#include "tree/input.hpp"
#include "tree/tree.hpp"

namespace tessera::tree {

// Collective; whole on the root. The scores on the training rows, those held out, and any `tests`.
Json score(Context& context, const Tree& tree, const Input& input, const Settings& settings,
           const datasets::Table* tests);

void describe_result(const Json& result, Report& report);

}  // namespace tessera::tree
