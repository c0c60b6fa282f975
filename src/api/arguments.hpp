// A program's arguments as the values of options.
#pragma once

#include "api/tessera/session.hpp"
#include "core/parameters.hpp"

namespace tessera {

// Returns no value for rows or a file.
inline OptionValue plain_value(const Argument& argument) {
  return std::visit(
      []<class T>(const T& value) -> OptionValue {
        if constexpr (std::is_same_v<T, Rows> || std::is_same_v<T, File>) {
          return {};
        } else {
          return value;
        }
      },
      argument.value);
}

}  // namespace tessera
