// A function whose outputs can be bounded over batches of boxes on a device. This is all that set
// inversion knows of a model or a formula.
#pragma once

#include <memory>
#include <vector>

#include "kernels/device/device.hpp"
#include "kernels/enclosure/batch.hpp"
#include "model/domain.hpp"
#include "model/network.hpp"

namespace tessera {

class Enclosure {
 public:
  struct Request {
    Domain domain;
    std::vector<int> outputs;  // those to bound, in this order
    bool linear = true;        // planes as well as intervals
  };

  virtual ~Enclosure() = default;

  [[nodiscard]] virtual int inputs() const = 0;
  [[nodiscard]] virtual int outputs() const = 0;
  // The kernels bound each output before this last function, which never falls. Moving it to the
  // other side of a constraint is both cheaper and tighter.
  [[nodiscard]] virtual Activation link() const { return Activation::identity; }
  // Whether single precision is the better default.
  [[nodiscard]] virtual bool suits_single(const Request& request) const = 0;

  // These throw InputError if the function's numbers are out of the precision's range.
  [[nodiscard]] virtual std::unique_ptr<kernels::EnclosureKernel<float>> in_single(
      const kernels::Device& device, const Request& request) const = 0;
  [[nodiscard]] virtual std::unique_ptr<kernels::EnclosureKernel<double>> in_double(
      const kernels::Device& device, const Request& request) const = 0;

  template <class T>
  [[nodiscard]] auto kernel(const kernels::Device& device, const Request& request) const {
    if constexpr (std::is_same_v<T, float>) {
      return in_single(device, request);
    } else {
      return in_double(device, request);
    }
  }
};

std::shared_ptr<const Enclosure> enclose(Network network);

}  // namespace tessera
