#include "kernels/device/column_step.hpp"
#include "kernels/optimum/passes.hpp"

TESSERA_COLUMN_STEP(tessera::kernels::optimum::Evaluate);
TESSERA_COLUMN_STEP(tessera::kernels::optimum::Differentiate);
TESSERA_COLUMN_STEP(tessera::kernels::optimum::Contract);
TESSERA_COLUMN_STEP(tessera::kernels::optimum::Linearise);
