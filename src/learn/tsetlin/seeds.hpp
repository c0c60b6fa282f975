// `--seeds`: a trial for each seed.
#pragma once

#include "learn/train_job.hpp"
#include "learn/tsetlin/parameters.hpp"

namespace tessera::tsetlin {

void tell_of_ranks_without_seeds(const Context& context, const SeedRange& seeds,
                                 std::int64_t ranks);

// Collective. It completes the parameters, and `train` makes each seed's job.
std::unique_ptr<Job> make_seeds_job(Context& context, Parameters& given,
                                    MakeTrial<Parameters> train);

}  // namespace tessera::tsetlin
