#include "kernels/clique/rule.hpp"
#include "kernels/device/block.cuh"

TESSERA_BLOCK_STEP(tessera::kernels::clique::Store);
TESSERA_BLOCK_STEP(tessera::kernels::clique::Recall);
