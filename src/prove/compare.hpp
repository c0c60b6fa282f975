// The set on which two models disagree.
#pragma once

#include "prove/columns.hpp"
#include "prove/probability.hpp"

namespace tessera::prove {

// Models that predict numbers need a `tolerance`. Throws InputError.
Event comparison_of(const NamedModel& first, const NamedModel& second, const ColumnChoice& choice,
                    std::optional<double> tolerance);

}  // namespace tessera::prove
