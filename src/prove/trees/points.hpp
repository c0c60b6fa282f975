// From a box in which a question's answer is yes, to a point that is short to write.
#pragma once

#include "prove/trees/compile.hpp"

namespace tessera::prove::trees {

// The number with the fewest digits in a range, whose ends may be infinite.
double plain_value(Enclosed range, bool is_integer);
// A value for each variable, which is NaN where it must be missing. Throws as store::expect does.
std::vector<double> point_in(const Domain& variables, const std::vector<Pick>& picks);

}  // namespace tessera::prove::trees
