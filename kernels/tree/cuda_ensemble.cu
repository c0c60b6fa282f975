#include "kernels/device/block.cuh"
#include "kernels/tree/ensemble_rule.hpp"
#include "kernels/tree/walk_rule.hpp"

TESSERA_BLOCK_STEP(tessera::kernels::tree::Score);
TESSERA_BLOCK_STEP(tessera::kernels::tree::Draw);
TESSERA_BLOCK_STEP(tessera::kernels::tree::Walk);
