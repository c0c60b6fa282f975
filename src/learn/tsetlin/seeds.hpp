// `--seeds`: the same training once for each seed. The ranks share the seeds, and each trains whole
// machines alone.
#pragma once

#include "learn/learner.hpp"
#include "learn/tsetlin/parameters.hpp"

namespace tessera::tsetlin {

void tell_of_ranks_without_seeds(const Context& context, const SeedRange& seeds,
                                 std::int64_t ranks);
std::unique_ptr<Learner> make_seeds_learner(Context& context, Parameters& given);

}  // namespace tessera::tsetlin
