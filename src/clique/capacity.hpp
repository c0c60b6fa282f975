// `tessera capacity`: how often each way of recalling fails as random messages fill a network.
#pragma once

#include "core/figure.hpp"
#include "jobs/kind.hpp"

namespace tessera::clique {

// Without `make`, as an engine does not draw.
JobKind capacity_kind();
// The root gives `draw`, if there is one, the finished study.
std::unique_ptr<Job> make_capacity_study(Context& context, const Options& options,
                                         std::function<void(const Chart&)> draw);

}  // namespace tessera::clique
