// Formulas as straight-line programs over a few slots, as the kernels see them.
#pragma once

#include <cstdint>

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
  max,  // For these two, `number` is 1 if the first operand is known to be the result.
  atan2,
  real_power,  // `number` is 1 if the exponent is a constant
  negate,
  abs,
  sign,
  reciprocal,
  square,
  power,  // to an integer exponent
  sqrt,
  exp,
  log,
  sin,
  cos,
  tan,
  asin,
  acos,
  atan,
  sinh,
  cosh,
  tanh,
  logistic,
  floor,
  asinh,
  acosh,
  atanh,
  erf,
  output,
  // Only graphs have the rest.
  relu,
  softplus,
};

// An operand, or a result.
struct Source {
  int slot = 0;
  int step = 0;            // the instruction that makes it
  std::uint32_t uses = 0;  // a bit for each variable that it depends on; no other has its rows

  [[nodiscard]] TESSERA_RULE bool has(int variable) const { return (uses >> variable & 1U) != 0; }
};

template <class T>
struct Instruction {
  Op op = Op::constant;
  Source to = {}, a = {}, b = {};  // b equals a where there is one operand
  int number = 0;                  // which variable, input or output; or the exponent
  int serves = 0;                  // the `held_bit` of each output that needs it
  bool required = false;           // whether it serves an output that must be within `value`
  Interval<T> value{};   // a constant, the middle of a variable's domain, or an output's limits
  Interval<T> radius{};  // half the width of a variable's domain
};

template <class T>
struct ProgramView {
  const Instruction<T>* instructions;
  int length;
  int variables;
  int outputs;
  int slot_rows;
  int input_rows;  // the inputs' bounds come first in the batch's scratch
  Method method;
};

}  // namespace tessera::kernels
