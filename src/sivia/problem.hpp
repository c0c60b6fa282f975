// The set to be found: the points of a domain at which a function's outputs meet constraints.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/sivia/pass.hpp"
#include "model/enclosure.hpp"
#include "sivia/expression.hpp"

namespace tessera::sivia {

struct Problem {
  Domain domain;
  std::shared_ptr<const Enclosure> function;
  std::vector<Constraint> constraints;  // on the function's outputs
  std::vector<std::string> notices;

  // The constrained outputs, each once.
  [[nodiscard]] std::vector<int> outputs() const;
  // For each of those, what its constraints allow of the value that the kernel bounds.
  template <class T>
  [[nodiscard]] std::vector<kernels::Window<T>> windows() const;
};

// Reads a Minibex file or an ONNX network. `domain` and `where` are as the options give them;
// `domain` may be empty. Throws InputError.
Problem load_problem(const std::string& path, const std::string& domain,
                     const std::vector<std::string>& where);

}  // namespace tessera::sivia
