// A loop over threads that lets exceptions out. A file that includes it links OpenMP.
#pragma once

#include <cstddef>
#include <exception>

namespace tessera {

// Calls `work(i)` for each i below `count`, and throws the exception of the lowest i that threw.
template <class Work>
void parallel_for(int threads, std::size_t count, const Work& work) {
  if (threads == 1 || count < 2) {
    for (std::size_t i = 0; i < count; ++i) work(i);
    return;
  }
  std::exception_ptr failure;
  std::size_t failed = count;
#pragma omp parallel for num_threads(threads) schedule(dynamic)
  for (std::size_t i = 0; i < count; ++i) {
    try {
      work(i);
    } catch (...) {
#pragma omp critical(tessera_parallel_for)
      if (i < failed) {
        failed = i;
        failure = std::current_exception();
      }
    }
  }
  if (failure) std::rethrow_exception(failure);
}

}  // namespace tessera
