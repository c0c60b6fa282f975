// Synchronous Hebbian recall on a GPU's tensor cores, with the results of rule.hpp.
#pragma once

#include "kernels/device/tasks.hpp"
#include "kernels/hopfield/rule.hpp"

namespace tessera::kernels::hopfield {

inline constexpr int max_tensor_neurons = 65535;     // so that a distance is two bytes
inline constexpr int max_tensor_patterns = 1 << 21;  // as each probe has a count for each

// Rows of zeros follow the patterns, up to this many.
TESSERA_RULE int padded_patterns(int patterns) { return (patterns + 127) / 128 * 128; }

// `ones` counts the set bits of each of the 64 * words() neurons, and then of each pattern.
void settle_on_tensor_cores(const Device& device, const Stored& stored, const int* ones,
                            int max_steps, View<BitWord> states, View<Ending> endings,
                            Buffer<int>& scratch);

}  // namespace tessera::kernels::hopfield
