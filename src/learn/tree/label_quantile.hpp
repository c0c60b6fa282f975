// The prediction from which boosting starts under the quantile loss.
#pragma once

#include "learn/training_data.hpp"

namespace tessera::tree {

// Collective. Returns that quantile of the training labels, by their weights, in a sample of the
// rows that does not depend on the ranks. Throws InputError if a model's leaves would be too coarse
// for the labels' usual differences.
double label_quantile(const TrainingData& data, const datasets::Target& target, double quantile);

}  // namespace tessera::tree
