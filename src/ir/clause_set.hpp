// A Tsetlin machine as prediction needs it: Boolean features, and clauses that vote. It has no
// automata, and of a table's bits only those that some clause tests.
#pragma once

#include "datasets/target.hpp"
#include "ir/bit.hpp"

namespace tessera {

struct ClauseSet {
  // A row's cells go line by line, with a pixel's channels side by side, and a missing one counts
  // as 0. Each of the `bits` is then a plane: it tests that channel of every pixel, and the plane p
  // of the pixel (x, y) is the bit (y * planes + p) * width + x.
  struct Image {
    int width, height, channels;
    int patch_width, patch_height;
    // If this is not 0, a pixel is taken less the weighted mean of a square of this side.
    int window;
  };

  // A clause counts `strength`, less one for each literal that is false, and at least 0. Of an
  // image it takes the best patch, and its literals are the bits of the patch at the top left.
  struct Clause {
    int output;
    int weight;  // It is negative if the clause votes against its class.
    int strength;
    std::vector<std::uint32_t> set = {}, unset = {};
    int left = 0, right = 0, top = 0, bottom = 0;  // where the patch may lie, ends included
  };

  // The share of a pixel below which its contrast with the local mean is only rounding.
  static constexpr double flatness = 1e-13;

  [[nodiscard]] int outputs() const { return std::max(static_cast<int>(target.classes.size()), 1); }

  datasets::Schema schema;
  datasets::Target target;
  // In regression, the votes from 0 to this number span the labels' range.
  int max_votes;
  std::vector<Bit> bits = {};
  std::optional<Image> image = {};
  std::vector<Clause> clauses = {};
};

}  // namespace tessera
