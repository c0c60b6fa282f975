#include "kernels/device/device.hpp"

#include <sys/mman.h>

namespace tessera::kernels {

// Large arrays are read at random, which small pages make slow. The system may decline.
std::shared_ptr<void> allocate_on_host(std::size_t bytes) {
  constexpr std::size_t line = 64, huge_page = 2 << 20;
  const bool is_large = bytes >= 4 * huge_page;
  const std::align_val_t alignment{is_large ? huge_page : line};
  void* memory = ::operator new(bytes, alignment);
  if (is_large) madvise(memory, bytes, MADV_HUGEPAGE);
  return {memory, [alignment](void* owned) { ::operator delete(owned, alignment); }};
}

}  // namespace tessera::kernels
