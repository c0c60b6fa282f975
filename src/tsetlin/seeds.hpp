// `--seeds`: the same training once for each seed. The ranks share the seeds, and each trains whole
// machines alone.
#pragma once

#include "jobs/job.hpp"
#include "mpi/context.hpp"

namespace tessera::tsetlin {

std::unique_ptr<Job> make_seeds_job(Context& context, const Options& options);
void describe_seeds(const Json& result, Report& report);

}  // namespace tessera::tsetlin
