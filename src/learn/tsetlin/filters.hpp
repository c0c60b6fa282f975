// The edge filters that a machine for images keeps, and their planes.
#pragma once

#include "core/document.hpp"
#include "kernels/tsetlin/filter_rule.hpp"

namespace tessera::tsetlin {

struct Filter {
  void fields(Archive& a) { a("name", name)("weights", weights); }
  [[nodiscard]] bool is_valid() const;

  std::string name;
  std::array<int, 9> weights;  // line by line from the top left
};

// Sobel's edge filter in eight directions, and filters for bright and dark lines in four.
std::vector<Filter> edge_filters();

// The filter whose response to a flipped image is the flipped response of this one. The axis is 0
// for a flip from left to right, and 1 for one from top to bottom.
std::size_t mirror_of(std::span<const Filter> filters, std::size_t number, int axis);

}  // namespace tessera::tsetlin
