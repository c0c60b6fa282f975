#include "kernels/cells/search.hpp"
#include "kernels/device/solo.hpp"

TESSERA_SOLO_STEP(tessera::kernels::cells::Search);
