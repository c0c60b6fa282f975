// The job of a sweep: its runs in a pool, its table and plot, and then the refit on all ranks.
#pragma once

#include "jobs/sweep_runs.hpp"

namespace tessera {

// Collective.
std::unique_ptr<Job> make_sweep_job(Context& context, std::shared_ptr<SweepRuns> runs,
                                    const SweepTools& tools);

// The sweep's lines, and then those of its refit.
Lines describe_sweep(const JobKind& job, const SweepResult& result);

}  // namespace tessera
