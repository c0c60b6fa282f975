// What a training job says of its trees.
#pragma once

#include "core/report.hpp"
#include "model/scores.hpp"
#include "tree/input.hpp"
#include "tree/tree.hpp"

namespace tessera::tree {

// Collective; whole on the root. The scores on the training rows, those held out, and any `tests`.
Json score(Context& context, const Tree& tree, const Input& input, const Settings& settings,
           const datasets::Table* tests);

// Collective. `scores` gain those on the rows held out and on any `tests`, and facts about the
// data.
Json score_on_others(Context& context, Scores& scores, const Input& input, const Settings& settings,
                     const datasets::Table* tests);

// The lines for what that gives.
void describe_data(const Json& result, Report& report);
void describe_result(const Json& result, Report& report);

}  // namespace tessera::tree
