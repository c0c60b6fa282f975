// A clause of a machine for images, as what it asks of each pixel of a patch and of its place.
#pragma once

#include "kernels/tsetlin/vote_rule.hpp"
#include "learn/tsetlin/machine.hpp"

namespace tessera::tsetlin {

class Motif {
 public:
  // The machine and the actions must outlast it.
  Motif(const Machine& machine, std::span<const kernel::Word> actions);

  // Whether it asks no pixel to be both above and below a level.
  [[nodiscard]] bool is_possible() const;
  // Such as "pixel(3,0) > 75": one for each pixel and each axis of its place, or of one literal.
  [[nodiscard]] std::vector<std::string> conditions() const;
  [[nodiscard]] std::string condition(int feature, bool holds) const;
  // Such as "x 3-9, y 0"; empty without convolution.
  [[nodiscard]] std::string place() const;

  // Line by line, with the channels side by side and a column of NaN between them. A pixel that
  // must be above all levels is 1, one that must be below them 0, and one that is free 0.5.
  // What it asks of filters is not drawn.
  [[nodiscard]] std::vector<float> shades() const;
  [[nodiscard]] std::vector<std::string> drawing() const;
  static int picture_width(const Image& image) {
    return image.channels * (image.patch_width + 1) - 1;
  }

 private:
  struct Pixel {
    int x, y, channel;
    double above, at_most;
    float shade;
    int filter = -1;  // whose response this is, if it is not the pixel itself
  };

  [[nodiscard]] std::vector<Pixel> pixels() const;
  [[nodiscard]] std::string text_of(const Pixel& pixel) const;

  const Image& image_;
  kernel::Shape shape_;
  std::span<const kernel::Word> actions_;
};

// For each class, the clauses with the most votes for it and against it.
Gallery gallery_of(const Machine& machine, std::span<const kernel::Clauses> classes);

}  // namespace tessera::tsetlin
