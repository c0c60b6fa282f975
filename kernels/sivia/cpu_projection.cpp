#include "kernels/device/column_step.hpp"
#include "kernels/sivia/projection_rule.hpp"

TESSERA_COLUMN_STEP(tessera::kernels::NestedStep);
