// A view of an array that knows whether it lies in host or GPU memory.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

namespace tessera {

enum class Place : std::uint8_t { host, gpu };

template <class T>
struct View {
  T* data = nullptr;
  std::size_t size = 0;
  Place place = Place::host;

  [[nodiscard]] std::size_t bytes() const { return size * sizeof(T); }
  [[nodiscard]] View slice(std::size_t first, std::size_t count) const {
    return {data + first, count, place};
  }
};

// A view of any contiguous container in host memory.
template <class Container>
auto host_view(Container& values) {
  return View<std::remove_pointer_t<decltype(values.data())>>{values.data(), values.size()};
}

}  // namespace tessera
