// `tessera train tsetlin`.
#pragma once

#include "jobs/runner.hpp"

namespace tessera::tsetlin {

JobKind train_kind();

}  // namespace tessera::tsetlin
