// A function whose outputs can be bounded over batches of boxes on a device. This is all that set
// inversion knows of a model or a formula.
#pragma once

#include <memory>
#include <optional>
#include <vector>

#include "ir/domain.hpp"
#include "ir/graph.hpp"
#include "kernels/device/device.hpp"
#include "kernels/enclosure/network.hpp"
#include "kernels/enclosure/program.hpp"

namespace tessera {

struct TreeFunction;

class Enclosure {
 public:
  struct Output {
    int number = 0;
    int minus = -1;  // another output to subtract, before the link
    // Points where it is elsewhere are of no interest, so boxes may be contracted to leave them
    // out.
    std::optional<Enclosed> allowed = std::nullopt;
    std::optional<kernels::Curving> curving = std::nullopt;
  };

  struct Request {
    Domain domain;                // of all inputs; boxes have a side for each that is not fixed
    std::vector<Output> outputs;  // those to bound, in this order
    kernels::Method method = {};
    kernels::Compile compile = kernels::Compile::never;
  };

  virtual ~Enclosure() = default;

  [[nodiscard]] virtual int inputs() const = 0;
  [[nodiscard]] virtual int outputs() const = 0;
  // The kernels bound each output before this last function, which never falls unless it is a
  // softmax. Moving it to the other side of a constraint is both cheaper and tighter.
  [[nodiscard]] virtual Activation link() const { return Activation::identity; }
  // It is null unless the function is a network.
  [[nodiscard]] virtual const Graph* graph() const { return nullptr; }
  // It is null unless the function is made of trees.
  [[nodiscard]] virtual const TreeFunction* tree_function() const { return nullptr; }
  // Whether the second half of the outputs mark the classes: 1 where it is the answer, and else 0.
  [[nodiscard]] virtual bool marks_classes() const { return false; }
  // For each input, the values after which it may jump; or nothing. A request's domain must have a
  // face at each. It is stepwise if it changes nowhere else.
  [[nodiscard]] virtual std::vector<std::vector<double>> thresholds() const { return {}; }
  [[nodiscard]] virtual bool is_stepwise() const { return false; }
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

// `Self` makes its kernels in both precisions with one template, `make<T>(device, request)`.
template <class Self>
class EnclosureOf : public Enclosure {
 public:
  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<float>> in_single(
      const kernels::Device& device, const Request& request) const final {
    return static_cast<const Self&>(*this).template make<float>(device, request);
  }
  [[nodiscard]] std::unique_ptr<kernels::EnclosureKernel<double>> in_double(
      const kernels::Device& device, const Request& request) const final {
    return static_cast<const Self&>(*this).template make<double>(device, request);
  }
};

std::shared_ptr<const Enclosure> enclose(Graph graph);
// The outputs of the first and then those of the second, each before its link.
std::shared_ptr<const Enclosure> enclose_both(std::shared_ptr<const Enclosure> first,
                                              std::shared_ptr<const Enclosure> second);

}  // namespace tessera
