// The shortest way to refuse bad input.
#pragma once

#include "core/error.hpp"

namespace tessera {

inline void require(bool holds, const std::string& message) {
  if (!holds) throw InputError(message);
}

}  // namespace tessera
