// `tessera train tree`.
#pragma once

#include "jobs/runner.hpp"

namespace tessera::tree {

JobKind train_kind();

}  // namespace tessera::tree
