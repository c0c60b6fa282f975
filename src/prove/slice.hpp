// A stored paving, or a slice or projection of it, as figure data.
#pragma once

#include <filesystem>
#include <vector>

#include "core/figure.hpp"
#include "core/parameters.hpp"

namespace tessera::prove {

struct SliceParameters {
  void declare(Declarer& d);

  std::string axes;
  std::vector<std::string> at;
  bool projects = false;
};

RegionMap slice_paving(const std::filesystem::path& path, const SliceParameters& given);

}  // namespace tessera::prove
