// Dense networks as their enclosure kernel takes them.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "kernels/device/device.hpp"
#include "kernels/enclosure/network_view.hpp"

namespace tessera::kernels {

// A layer whose exact weights lie in intervals. Those of the first layer apply to the domain's
// unit coordinates; those of later layers must be `is_sharp`.
struct EnclosedLayer {
  int inputs = 0;
  int outputs = 0;
  std::vector<Interval<double>> weights;  // a row for each output
  std::vector<Interval<double>> biases;
  Activation activation = Activation::none;  // the last layer has none
  double leak = 0;                           // of a ReLU
};

// Asks for the second order, which only some networks have.
struct Curving {
  // If this is given, all that matters is on which side of one number within it the output lies.
  // The bounds may then be those of another function, which is above, at and below that number
  // where the output is.
  std::optional<Interval<double>> level = std::nullopt;
};

// Whether the weight is a single number, apart from a few roundings.
bool is_sharp(Interval<double> weight);

// Whether the layers' sizes and weights are within the reach of the error analysis in `T`.
template <class T>
bool fits_precision(const std::vector<EnclosedLayer>& layers);

template <class T>
std::unique_ptr<EnclosureKernel<T>> make_network_kernel(const Device& device,
                                                        const std::vector<EnclosedLayer>& layers,
                                                        Method method,
                                                        std::optional<Curving> curving);

}  // namespace tessera::kernels
