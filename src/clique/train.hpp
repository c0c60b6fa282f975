// `tessera train clique`: ranks store shares of a table's rows, and merge their connections.
#pragma once

#include "jobs/kind.hpp"

namespace tessera::clique {

JobKind train_kind();

}  // namespace tessera::clique
