// What each device implements. Both score a block of rows against all templates at once, and then
// score again only the templates that the block changes.
#pragma once

#include "kernels/art/categories.hpp"

namespace tessera::kernels::art {

struct Backend {
  virtual ~Backend() = default;

  // As Categories', which has made room for the templates that they may add.
  virtual Lesson learn(const Rows& rows, int limit) = 0;
  virtual std::vector<Candidate> predict(const Rows& rows) = 0;

  Device device;
  Law law;
  int width = 0;
  int count = 0;
  Buffer<Pair> pairs;
  Buffer<int> sizes, labels;
};

std::unique_ptr<Backend> cpu_backend();
std::unique_ptr<Backend> cuda_backend();

}  // namespace tessera::kernels::art
