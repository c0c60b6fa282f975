// `tessera train mlp`.
#pragma once

#include "jobs/kind.hpp"

namespace tessera::mlp {

JobKind train_kind();

}  // namespace tessera::mlp
