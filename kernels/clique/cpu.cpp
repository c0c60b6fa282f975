#include "kernels/clique/rule.hpp"
#include "kernels/device/solo.hpp"

TESSERA_SOLO_STEP(tessera::kernels::clique::Store);
TESSERA_SOLO_STEP(tessera::kernels::clique::Recall);
