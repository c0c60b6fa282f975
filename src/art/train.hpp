// `tessera train art` and `tessera train artmap`: a network for each vigilance, dealt over the
// ranks.
#pragma once

#include "jobs/kind.hpp"

namespace tessera::art {

JobKind train_kind();
JobKind map_kind();

}  // namespace tessera::art
