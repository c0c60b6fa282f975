// What training a machine costs in time and memory, roughly.
#pragma once

#include "learn/tsetlin/data.hpp"

namespace tessera::tsetlin {

// Seconds for one bank's update.
double cpu_update(const kernel::Shape& shape, int threads = 1);

// Whether a GPU would train this faster than the CPU's threads, its start included.
bool gpu_pays(const Machine& machine, RowCounts rows, int epochs, int ranks, int runs, int threads);

// The memory that a rank needs for its banks and all rows, on a GPU or on so many threads.
double bytes_needed(const Machine& machine, RowCounts rows, int ranks, bool on_gpu, int threads);

}  // namespace tessera::tsetlin
