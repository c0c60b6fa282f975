#include "core/interrupt.hpp"

#include <utility>

namespace tessera {
namespace {

thread_local std::function<bool()> is_interrupt_due;

}  // namespace

InterruptScope::InterruptScope(std::function<bool()> is_due)
    : outer_(std::exchange(is_interrupt_due, std::move(is_due))) {}

InterruptScope::~InterruptScope() { is_interrupt_due = std::move(outer_); }

InterruptScope also_interrupt(std::function<bool()> is_due) {
  return InterruptScope(
      [outer = is_interrupt_due, own = std::move(is_due)] { return (outer && outer()) || own(); });
}

bool is_interrupted() { return is_interrupt_due && is_interrupt_due(); }

}  // namespace tessera
