// The set to be found: the points of a domain at which a function's outputs meet a condition.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "kernels/sivia/pass.hpp"
#include "model/enclosure.hpp"
#include "sivia/condition.hpp"

namespace tessera::sivia {

// The constraints that one value must meet together, and its place among the gates.
struct Test {
  Enclosure::Output output;
  std::vector<Constraint> limits;
  int opens = 0, closes = 0;
};

struct Problem {
  Domain inputs;  // with those that are fixed
  Domain domain;
  std::shared_ptr<const Enclosure> function;
  std::vector<Test> tests;  // those outside all gates first
  std::vector<kernels::Gate> gates;
  std::shared_ptr<const Enclosure> readout;  // a network's outputs; null for a formula
  std::vector<std::string> notices;

  // Makes the tests and gates. Each test's output is the node that it constrains.
  void arrange(const Condition& condition);

  // With `narrows`, the tests outside all gates give their limits.
  [[nodiscard]] Enclosure::Request request(kernels::Method method = {}, bool narrows = false) const;
  // For each test, what it allows of the value that the kernel bounds.
  template <class T>
  [[nodiscard]] std::vector<kernels::Window<T>> windows() const;
};

// Reads a Minibex file or an ONNX network; without a path, the formula is `where` alone. The others
// are as the options give them, and may be empty. Throws InputError.
Problem load_problem(const std::string& path, const std::string& domain,
                     const std::vector<std::string>& where, const std::string& property = {});

}  // namespace tessera::sivia
