// `--seeds`: the same training once for each seed. The ranks share the seeds, and each trains whole
// machines alone.
#pragma once

#include "learn/learner.hpp"
#include "learn/tsetlin/parameters.hpp"

namespace tessera::tsetlin {

std::unique_ptr<Learner> make_seeds_learner(Context& context, Parameters& given);

}  // namespace tessera::tsetlin
