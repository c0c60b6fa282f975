// Projects a set along some of its variables.
#pragma once

#include "prove/problem.hpp"

namespace tessera::prove {

// The set becomes the values of the other variables for which the condition holds with some, or
// with all, values of these. Throws InputError.
Problem projected(Problem problem, const std::vector<std::string>& names, bool is_universal);

}  // namespace tessera::prove
