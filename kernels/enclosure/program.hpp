// Formulas as straight-line programs over a few slots, and their enclosure kernel.
#pragma once

#include <cstdint>
#include <memory>
#include <vector>

#include "kernels/device/device.hpp"
#include "kernels/enclosure/batch.hpp"

namespace tessera::kernels {

enum class Op : std::uint8_t {
  constant,
  variable,
  input,  // an output of the enclosure that runs before the program
  add,
  subtract,
  multiply,
  min,
  max,
  negate,
  abs,
  reciprocal,
  square,
  power,  // to a whole exponent
  sqrt,
  exp,
  log,
  log_of_base,  // as log, but -infinity at 0, and defined there if `number` is 1
  sin,
  cos,
  tanh,
  logistic,
  output,
};

template <class T>
struct Instruction {
  Op op = Op::constant;
  int to = 0, a = 0, b = 0;  // slots
  int number = 0;            // which variable, input or output; or the exponent
  Interval<T> value{};       // a constant, or the middle of a variable's domain
  Interval<T> radius{};      // half the width of a variable's domain
};

template <class T>
struct Program {
  std::vector<Instruction<T>> instructions;
  int variables = 0;
  int slots = 0;
  int outputs = 0;
};

// What the kernels see of a program.
template <class T>
struct ProgramView {
  const Instruction<T>* instructions;
  int length;
  int variables;
  int slot_rows;
  int input_rows;  // the inputs' bounds come first in the batch's scratch
  bool linear;
};

// `inputs` may be null. Without `linear`, only the natural extension is computed.
template <class T>
std::unique_ptr<EnclosureKernel<T>> make_program_kernel(const Device& device,
                                                        const Program<T>& program, bool linear,
                                                        std::unique_ptr<EnclosureKernel<T>> inputs);

}  // namespace tessera::kernels
