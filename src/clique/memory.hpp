// A stored clique network as a Memory.
#pragma once

#include "clique/stored.hpp"
#include "model/memory.hpp"

namespace tessera::clique {

// How fanals are scored; and those with the rest of what recall takes.
std::vector<Option> score_options();
std::vector<Option> recall_options();
// From the former, and --seed. Throws InputError.
kernel::Method scoring(const Options& options);

std::unique_ptr<Memory> open_memory(const std::filesystem::path& path);

}  // namespace tessera::clique
