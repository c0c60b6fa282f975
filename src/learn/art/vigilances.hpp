// A list of vigilances: a trial for each, which writes its own network.
#pragma once

#include "learn/art/parameters.hpp"
#include "learn/train_job.hpp"

namespace tessera::art {

// Collective. `train` makes each network's job.
std::unique_ptr<Job> make_vigilances_job(Context& context, const Parameters& given,
                                         MakeTrial<Parameters> train);

// The error for a network that has passed --max-categories at that row.
InputError runaway_error(double vigilance, std::uint64_t row, std::uint64_t categories);

}  // namespace tessera::art
