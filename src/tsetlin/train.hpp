// `tessera train tsetlin`.
#pragma once

#include "jobs/kind.hpp"

namespace tessera::tsetlin {

JobKind train_kind();

}  // namespace tessera::tsetlin
