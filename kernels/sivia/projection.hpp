// The kernel of a quantified condition. Its one output is 1 where that holds, and 0 elsewhere.
#pragma once

#include "kernels/sivia/frontier.hpp"

namespace tessera::kernels {

struct Quantifier {
  bool is_universal = false;
  std::uint32_t sides = 0;     // a bit for each variable that it binds
  std::uint32_t discrete = 0;  // and for each that matters only by its cell
};

// Of the plan, it takes the enclosure, the targets, the gates and the halvings.
std::unique_ptr<EnclosureKernel<double>> make_projection_kernel(const Device& device,
                                                                FrontierPlan<double> plan,
                                                                Quantifier quantifier);

}  // namespace tessera::kernels
