#include "kernels/device/solo.hpp"
#include "kernels/hopfield/learn_rule.hpp"
#include "kernels/hopfield/modern_rule.hpp"
#include "kernels/hopfield/rule.hpp"

TESSERA_SOLO_STEP(tessera::kernels::hopfield::Settle);
TESSERA_SOLO_STEP(tessera::kernels::hopfield::Learn);
TESSERA_SOLO_STEP(tessera::kernels::hopfield::Attend);
