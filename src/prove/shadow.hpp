// The cells of a map that boxes cover together. On a model's own grid, a face between two boxes
// may run through a cell, which then neither covers alone.
#pragma once

#include <vector>

#include "prove/pixels.hpp"

namespace tessera::prove {

class Shadow {
 public:
  // The spans are in cells of the map.
  void add(Enclosed x, Enclosed y);
  [[nodiscard]] bool covers(int column, int row) const;

 private:
  // A line of cells has two parts, on either side of the face that runs through it.
  struct Cuts {
    std::pair<int, int> parts_within(Enclosed span);

    std::vector<double> places = std::vector<double>(RegionMap::side);  // or 0, for none
    std::vector<bool> has_several = std::vector<bool>(RegionMap::side);
  };

  static constexpr std::size_t parts = std::size_t{2} * RegionMap::side;

  Cuts columns_, rows_;
  std::vector<unsigned char> is_covered_ = std::vector<unsigned char>(parts * parts);
};

}  // namespace tessera::prove
