// The CPU and CUDA implementations of the enclosure rules.
#pragma once

#include "kernels/device/device.hpp"
#include "kernels/enclosure/batch.hpp"

namespace tessera::kernels {

template <class T>
struct ProgramView;
template <class T>
struct NetworkView;

// clang-format off
TESSERA_FOR_EACH_ISA(
    template <class T> void bound_program(const ProgramView<T>& program, const Batch<T>& batch);
    template <class T> void contract_program(const ProgramView<T>& program, const Batch<T>& batch);
    template <class T> void bound_network(const NetworkView<T>& network, const Batch<T>& batch);)
// clang-format on

namespace cuda {

// A block keeps its slots in shared memory if they fit; if not, they are in the batch's scratch.
inline constexpr int program_block = 128;
template <class T>
TESSERA_RULE bool slots_fit_on_chip(int slot_rows) {
  return sizeof(T) * program_block * slot_rows <= 48 * 1024;
}

template <class T>
void bound_program(const Gpu& gpu, const ProgramView<T>& program, const Batch<T>& batch);
template <class T>
void contract_program(const Gpu& gpu, const ProgramView<T>& program, const Batch<T>& batch);
template <class T>
void bound_network(const Gpu& gpu, const NetworkView<T>& network, const Batch<T>& batch);

}  // namespace cuda
}  // namespace tessera::kernels
