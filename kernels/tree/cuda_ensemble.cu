#include "kernels/device/block.cuh"
#include "kernels/tree/ensemble_rule.hpp"
#include "kernels/tree/measure_rule.hpp"
#include "kernels/tree/quantile_rule.hpp"
#include "kernels/tree/walk_rule.hpp"

TESSERA_BLOCK_STEP(tessera::kernels::tree::Score);
TESSERA_BLOCK_STEP(tessera::kernels::tree::Draw);
TESSERA_BLOCK_STEP(tessera::kernels::tree::KeyResiduals);
TESSERA_BLOCK_STEP(tessera::kernels::tree::CountDigits);
TESSERA_BLOCK_STEP(tessera::kernels::tree::Walk<float>);
TESSERA_BLOCK_STEP(tessera::kernels::tree::Walk<double>);
TESSERA_BLOCK_STEP(tessera::kernels::tree::Measure<float>);
TESSERA_BLOCK_STEP(tessera::kernels::tree::Measure<double>);
TESSERA_BLOCK_STEP(tessera::kernels::tree::GatherRows<float>);
TESSERA_BLOCK_STEP(tessera::kernels::tree::GatherRows<double>);
