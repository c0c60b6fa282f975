// A stored Hopfield network as a Memory.
#pragma once

#include "hopfield/patterns.hpp"
#include "model/memory.hpp"

namespace tessera::hopfield {

std::vector<Option> recall_options();

std::unique_ptr<Memory> open_memory(const std::filesystem::path& path);

}  // namespace tessera::hopfield
