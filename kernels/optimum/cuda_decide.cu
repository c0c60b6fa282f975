#include "kernels/device/column_step.hpp"
#include "kernels/optimum/decide.hpp"

TESSERA_COLUMN_STEP(tessera::kernels::optimum::Decide);
