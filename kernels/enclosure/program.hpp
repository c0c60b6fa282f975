// The enclosure kernel of a program.
#pragma once

#include <memory>
#include <vector>

#include "kernels/device/device.hpp"
#include "kernels/enclosure/instruction.hpp"

namespace tessera::kernels {

template <class T>
struct Program {
  std::vector<Instruction<T>> instructions;
  int variables = 0;
  int slots = 0;
  int outputs = 0;
};

// Says when to compile a GPU kernel for the program. Its results equal the interpreter's.
enum class Compile : std::uint8_t { never, if_long, at_once };

// `inputs` may be null. The kernel contracts boxes if an instruction is `required`.
template <class T>
std::unique_ptr<EnclosureKernel<T>> make_program_kernel(const Device& device,
                                                        const Program<T>& program, Method method,
                                                        Compile compile,
                                                        std::unique_ptr<EnclosureKernel<T>> inputs);

}  // namespace tessera::kernels
