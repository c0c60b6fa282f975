// Memory whose large blocks lie in temporary files, which the system pages in and out as it needs.
#pragma once

#include <memory_resource>

namespace tessera::store {

// It takes a block of up to `max_block` bytes from the heap, and a larger one from a file. That may
// throw DiskFull or WriteFailed.
class SpillingMemory final : public std::pmr::memory_resource {
 public:
  explicit SpillingMemory(std::size_t max_block) : max_block_(max_block) {}

 private:
  void* do_allocate(std::size_t bytes, std::size_t alignment) override;
  void do_deallocate(void* memory, std::size_t bytes, std::size_t alignment) override;
  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  std::size_t max_block_;
};

}  // namespace tessera::store
