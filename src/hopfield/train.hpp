// `tessera train hopfield`: stores a table's rows as patterns, and says how many are stable.
#pragma once

#include "jobs/kind.hpp"

namespace tessera::hopfield {

JobKind train_kind();

}  // namespace tessera::hopfield
