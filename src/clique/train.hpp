// `tessera train clique`: ranks store shares of a table's rows, and merge their connections.
#pragma once

#include "datasets/reading.hpp"
#include "jobs/kind.hpp"

namespace tessera::clique {

JobKind train_kind();
// How that job reads its table.
datasets::Reading reading_of(const Options& options);

}  // namespace tessera::clique
