#include "store/mapped.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <cerrno>
#include "store/atomic.hpp"

namespace tessera::store {

void* SpillingMemory::do_allocate(std::size_t bytes, std::size_t alignment) {
  if (bytes <= max_block_) return std::pmr::new_delete_resource()->allocate(bytes, alignment);
  std::string name = std::filesystem::temp_directory_path() / "tessera-XXXXXX";
  const int descriptor = mkostemp(name.data(), O_CLOEXEC);
  if (descriptor < 0) throw_write_error(name, errno);
  unlink(name.c_str());
  // The disk is claimed now, as a full one would later end the process with a signal.
  int error = posix_fallocate(descriptor, 0, static_cast<off_t>(bytes));
  void* memory = error != 0
                     ? MAP_FAILED
                     : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
  if (memory == MAP_FAILED && error == 0) error = errno;
  close(descriptor);
  if (error != 0) throw_write_error(name, error);
  return memory;
}

void SpillingMemory::do_deallocate(void* memory, std::size_t bytes, std::size_t alignment) {
  if (bytes <= max_block_)
    return std::pmr::new_delete_resource()->deallocate(memory, bytes, alignment);
  munmap(memory, bytes);
}

}  // namespace tessera::store
