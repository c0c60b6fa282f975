// A stored paving, or a slice or projection of it, as figure data.
#pragma once

#include <filesystem>
#include <vector>

#include "core/figure.hpp"
#include "core/options.hpp"

namespace tessera::sivia {

std::vector<Option> slice_options();

RegionMap slice_paving(const std::filesystem::path& path, const Options& options);

}  // namespace tessera::sivia
