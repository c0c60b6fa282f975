// Whether a job that began under Tessera 0.1.0 would be given the same table today.
#pragma once

#include "datasets/table.hpp"

namespace tessera::datasets {

// Collective. Reads the files as the first revision did and as now, and says how the two differ,
// naming a column. It is empty if they do not.
std::string reading_difference(const Readers& readers, const std::vector<std::string>& paths,
                               Reading reading);

}  // namespace tessera::datasets
