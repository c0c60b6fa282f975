// Pictures of the counterexamples of an image classifier, each beside its row.
#pragma once

#include "prove/audit/audit.hpp"

namespace tessera::prove::audit {

class Pictures {
 public:
  // `typed` is --image. Throws InputError if the rows are no images.
  Pictures(const Audit& audit, const std::string& typed);

  [[nodiscard]] Gallery of(std::size_t row, const Row& counterexample) const;

 private:
  [[nodiscard]] std::size_t column_of(int pixel, int channel) const;

  const Audit& audit_;
  int width_ = 0, height_ = 0, channels_ = 1;
  bool is_planar_ = false;  // whether each channel's pixels follow one another
  // The range of all rows and of the domain is drawn from dark to light.
  Enclosed range_ = kernels::empty<double>();
};

}  // namespace tessera::prove::audit
