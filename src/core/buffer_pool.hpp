// Room for the blocks of a pass over a table. The system clears fresh memory page by page, which
// takes longer than reading a block into it, so the room of earlier blocks is used again.
#pragma once

#include <cstddef>
#include <memory>

namespace tessera {

// Its copies share their room, and any threads may use them.
class BufferPool {
 public:
  BufferPool();

  // The bytes are aligned for any number, and start undefined.
  [[nodiscard]] std::shared_ptr<void> take(std::size_t bytes) const;

 private:
  struct Spares;
  std::shared_ptr<Spares> spares_;
};

}  // namespace tessera
