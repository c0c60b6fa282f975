// `tessera train tree`.
#pragma once

#include "jobs/kind.hpp"

namespace tessera::tree {

JobKind train_kind();

}  // namespace tessera::tree
