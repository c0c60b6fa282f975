// `tessera train tree`.
#pragma once

#include "jobs/kind.hpp"

namespace tessera::tree {

JobKind train_kind();
JobKind forest_kind();
JobKind boost_kind();

}  // namespace tessera::tree
