// Lets a stop cut long work short. The work calls `check_interrupt` now and then, and must leave
// its state as it found it if that throws.
#pragma once

#include <cstddef>
#include <functional>
#include "core/error.hpp"

namespace tessera {

class Interrupted : public Error {
 public:
  Interrupted() : Error("stopped before the end", Status::stopped) {}
};

// While this lasts, `check_interrupt` on this thread throws Interrupted if `is_due` says so.
class InterruptScope {
 public:
  explicit InterruptScope(std::function<bool()> is_due);
  ~InterruptScope();
  InterruptScope(const InterruptScope&) = delete;
  InterruptScope& operator=(const InterruptScope&) = delete;

 private:
  std::function<bool()> outer_;
};

// A scope within the present one, in which work is interrupted for either's reason.
InterruptScope also_interrupt(std::function<bool()> is_due);

// Once it is true, it stays so.
bool is_interrupted();
inline void check_interrupt() {
  if (is_interrupted()) throw Interrupted();
}

// For a loop whose turns are short.
inline void check_interrupt_at(std::size_t turn) {
  if (turn % 65536 == 65535) check_interrupt();
}

}  // namespace tessera
