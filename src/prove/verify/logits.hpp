// Restates limits on a softmax's probabilities as limits on differences of its logits.
#pragma once

#include "ir/condition.hpp"

namespace tessera::prove::verify {

// The condition keeps its meaning. Splitting neurons tightens the new limits, which are linear,
// while it leaves the relaxations of a softmax's exponentials as they are.
void limit_logits(Condition& condition, Formula& formula);

}  // namespace tessera::prove::verify
