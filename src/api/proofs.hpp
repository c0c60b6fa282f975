// The jobs that prove things of formulas and of any model.
#pragma once

#include "jobs/kind.hpp"

namespace tessera {

JobKind invert_kind();
JobKind compare_kind();
JobKind validity_kind();

// Enclosures are made without a GPU, whichever the job then uses.
const kernels::Device& plain_device();

}  // namespace tessera
