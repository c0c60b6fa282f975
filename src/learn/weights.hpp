// The weights that --class-weights gives the classes.
#pragma once

#include "datasets/target.hpp"

namespace tessera {

// Returns one for each class, which is 1 unless `typed` says otherwise. Throws InputError.
std::vector<double> weights_of_classes(const datasets::Target& target,
                                       const datasets::Column& label,
                                       const datasets::Profile& profile, const std::string& typed);

// A row's own weight, times that of its class if the target has it.
inline double weight_of_row(const datasets::Batch& batch, std::size_t row, double truth,
                            std::span<const double> class_weights) {
  const bool has_class = truth >= 0 && truth < static_cast<double>(class_weights.size());
  return (batch.weights.empty() ? 1 : batch.weights[row]) *
         (has_class ? class_weights[static_cast<std::size_t>(truth)] : 1);
}

}  // namespace tessera
