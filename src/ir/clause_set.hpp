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
    // With filters, the planes are those of kernels/tsetlin/filter_rule.hpp, and there are no
    // `bits`. A cell first becomes an integer by `gray_level`.
    std::vector<std::array<int, 9>> filters = {};
    double least = 0, most = 0;
  };

  // A clause counts `strength`, less one for each literal that is false, and at least 0. Of an
  // image it takes the best patch, and its literals are the bits of the patch at the top left.
  struct Clause {
    // Its weights for the outputs from this one on, which are negative if it votes against them.
    int output;
    std::vector<int> weights;
    int strength;
    std::vector<std::uint32_t> set = {}, unset = {};
    int left = 0, right = 0, top = 0, bottom = 0;  // where the patch may lie, ends included
  };

  // A bit that is set if a column's text has these words, in a row. They are as `words_in` gives
  // them, with a space between two.
  struct Term {
    std::uint32_t column;
    std::string words;
  };

  static int gray_level(double cell, double least, double most) {
    return static_cast<int>(std::clamp((cell - least) * 255 / (most - least) + 0.5, 0.0, 255.0));
  }

  // The share of a pixel below which its contrast with the local mean is only rounding.
  static constexpr double flatness = 1e-13;

  [[nodiscard]] int planes() const {
    return image && !image->filters.empty()
               ? image->channels * (4 + 3 * static_cast<int>(image->filters.size()))
               : static_cast<int>(bits.size());
  }
  [[nodiscard]] int outputs() const { return std::max(static_cast<int>(target.classes.size()), 1); }

  datasets::Schema schema;
  datasets::Target target;
  // In regression, the votes from 0 to this number span the labels' range.
  int max_votes;
  std::vector<Bit> bits = {};
  std::vector<Term> terms = {};  // Their bits follow the others.
  std::optional<Image> image = {};
  std::vector<Clause> clauses = {};
};

}  // namespace tessera
