#include "kernels/device/block.cuh"
#include "kernels/shap/rule.hpp"

TESSERA_BLOCK_STEP(tessera::kernels::shap::Explain);
