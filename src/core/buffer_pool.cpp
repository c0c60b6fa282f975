#include "core/buffer_pool.hpp"

#include <cstdlib>
#include <map>
#include <mutex>
#include <new>

namespace tessera {

struct BufferPool::Spares {
  using Room = std::unique_ptr<void, void (*)(void*)>;

  std::mutex mutex;
  std::multimap<std::size_t, Room> by_size;
};

BufferPool::BufferPool() : spares_(std::make_shared<Spares>()) {}

std::shared_ptr<void> BufferPool::take(std::size_t bytes) const {
  void* room = nullptr;
  {
    const std::lock_guard lock(spares_->mutex);
    auto& all = spares_->by_size;
    if (const auto found = all.lower_bound(bytes);
        found != all.end() && found->first <= 2 * bytes) {
      bytes = found->first;
      room = all.extract(found).mapped().release();
    }
  }
  if (room == nullptr) room = std::malloc(bytes + 1);
  if (room == nullptr) throw std::bad_alloc();
  return {room, [bytes, pool = std::weak_ptr(spares_)](void* used) {
            Spares::Room own(used, std::free);
            if (const auto spares = pool.lock()) {
              const std::lock_guard lock(spares->mutex);
              spares->by_size.emplace(bytes, std::move(own));
            }
          }};
}

}  // namespace tessera
