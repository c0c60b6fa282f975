// What a node of a graph does to each element.
#pragma once

#include "kernels/enclosure/instruction.hpp"

namespace tessera::kernels::graph {

// It has two operands if it is Op::multiply, and otherwise one.
struct Function {
  Op op = Op::relu;
  // A power's exponent; or the slope of a ReLU below 0, which is from -1 to 1.
  Interval<double> parameter = {0, 0};
};

}  // namespace tessera::kernels::graph
