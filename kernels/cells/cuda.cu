#include "kernels/cells/search.hpp"
#include "kernels/device/block.cuh"

TESSERA_BLOCK_STEP(tessera::kernels::cells::Search);
