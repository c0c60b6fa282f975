#include "kernels/device/solo.hpp"
#include "kernels/shap/rule.hpp"

TESSERA_SOLO_STEP(tessera::kernels::shap::Explain);
