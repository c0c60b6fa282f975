#include "kernels/device/block.cuh"
#include "kernels/hopfield/learn_rule.hpp"
#include "kernels/hopfield/modern_rule.hpp"
#include "kernels/hopfield/rule.hpp"

TESSERA_BLOCK_STEP(tessera::kernels::hopfield::Settle);
TESSERA_BLOCK_STEP(tessera::kernels::hopfield::Learn);
TESSERA_BLOCK_STEP(tessera::kernels::hopfield::Attend);
