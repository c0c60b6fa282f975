// A stored paving, or a slice or projection of it, as figure data.
#pragma once

#include <vector>

#include "core/figure.hpp"
#include "core/parameters.hpp"
#include "prove/problem.hpp"

namespace tessera::prove {

struct SliceParameters {
  void declare(Declarer& d);

  std::string axes;
  std::vector<std::string> at;
  bool projects = false;
};

// A slice and a projection for each of up to so many pairs of a paving's two or more variables.
std::vector<SliceParameters> telling_views(const PavingReader& paving, std::size_t pairs);

// With the paving's problem, a slice is resolved to the cells of the map.
RegionMap slice_paving(const PavingReader& paving, const std::optional<Problem>& problem,
                       const SliceParameters& given, int threads);

}  // namespace tessera::prove
