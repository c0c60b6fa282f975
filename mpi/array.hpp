// What a collective operation takes, whether MPI or NCCL runs it.
#pragma once

#include <cstdint>
#include <type_traits>

#include "core/view.hpp"

namespace tessera {

enum class Reduction : std::uint8_t { sum, min, max, bit_or };  // NCCL lacks the last

// A view with its element type made a value, as MPI and NCCL take it.
struct Array {
  enum class Element : std::uint8_t { byte, int32, uint32, int64, uint64, float32, float64 };

  template <class T>
  Array(View<T> view)
      : bytes{reinterpret_cast<std::byte*>(view.data), view.bytes(), view.place},
        width(sizeof(T)),
        element(sizeof(T) == 1 ? Element::byte
                : std::is_floating_point_v<T>
                    ? (sizeof(T) == 4 ? Element::float32 : Element::float64)
                : std::is_signed_v<T> ? (sizeof(T) == 4 ? Element::int32 : Element::int64)
                                      : (sizeof(T) == 4 ? Element::uint32 : Element::uint64)) {
    static_assert(std::is_arithmetic_v<T> && sizeof(T) != 2 && sizeof(T) <= 8);
  }

  [[nodiscard]] std::size_t size() const { return bytes.size / width; }
  [[nodiscard]] Array part(std::size_t first, std::size_t count) const {
    Array part = *this;
    part.bytes = {bytes.data + first * width, count * width, bytes.place};
    return part;
  }

  View<std::byte> bytes;
  std::size_t width;
  Element element;
};

}  // namespace tessera
