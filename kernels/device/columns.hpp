// Work that is the same for each column of a matrix. A step is written once, as
//
//     template <class V> TESSERA_RULE void run(int item, int column) const;
//
// where `V` holds the doubles from `column` on: one in a GPU thread, and a vector of them on a CPU.
// A step that has `using Number = float` gets floats, and twice as many fill a block of columns.
// TESSERA_COLUMN_STEP builds it, in a CPU kernel file and in a CUDA file (column_step.hpp).
#pragma once

#include "kernels/device/device.hpp"

namespace tessera::kernels {

// Rows are padded to a multiple of this many doubles, which is the widest vector.
inline constexpr int column_block = 8;

inline int padded_columns(int count) {
  return (count + column_block - 1) / column_block * column_block;
}

TESSERA_FOR_EACH_ISA(template <class Step>
                     void run_columns(const Step& step, int items, int columns);)
template <class Step>
void queue_columns(const Gpu& gpu, const Step& step, int items, int columns);

// On a CPU this uses only the calling thread, and on a GPU it only queues the work.
template <class Step>
void for_each_column(const Device& device, int items, int columns, const Step& step) {
  if (!device.gpu) {
    TESSERA_PICK_ISA(device.isa, run_columns<Step>)(step, items, columns);
  } else if constexpr (has_cuda) {
    queue_columns(*device.gpu, step, items, columns);
  }
}

}  // namespace tessera::kernels
