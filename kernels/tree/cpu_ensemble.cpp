#include "kernels/device/solo.hpp"
#include "kernels/tree/ensemble_rule.hpp"
#include "kernels/tree/walk_rule.hpp"

TESSERA_SOLO_STEP(tessera::kernels::tree::Score);
TESSERA_SOLO_STEP(tessera::kernels::tree::Draw);
TESSERA_SOLO_STEP(tessera::kernels::tree::Walk);
