// Set inversion as a job: rounds until the goal is met, then the paving, then the user's file.
#pragma once

#include "jobs/runner.hpp"

namespace tessera::sivia {

JobKind invert_kind();

}  // namespace tessera::sivia
