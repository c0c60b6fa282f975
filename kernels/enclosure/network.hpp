// Dense networks as their enclosure kernel takes them.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/device/device.hpp"
#include "kernels/enclosure/batch.hpp"

namespace tessera::kernels {

enum class Bend : std::uint8_t { none, relu, tanh };

// A layer whose exact weights lie in intervals. Those of the first layer apply to the domain's
// unit coordinates; those of later layers are single numbers.
struct EnclosedLayer {
  int inputs = 0;
  int outputs = 0;
  std::vector<Interval<double>> weights;  // a row for each output
  std::vector<Interval<double>> biases;
  Bend bend = Bend::none;  // the last layer has none
};

// Whether the layers' sizes and weights are within the reach of the error analysis in `T`.
template <class T>
bool fits_precision(const std::vector<EnclosedLayer>& layers);

// Without `linear`, only the natural extension is computed.
template <class T>
std::unique_ptr<EnclosureKernel<T>> make_network_kernel(const Device& device,
                                                        const std::vector<EnclosedLayer>& layers,
                                                        bool linear);

}  // namespace tessera::kernels
