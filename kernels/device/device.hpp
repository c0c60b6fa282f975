// Where one rank computes, and arrays that live there.
#pragma once

#include <cstddef>
#include <cstring>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "core/view.hpp"
#include "kernels/device/gpu.hpp"
#include "kernels/device/isa.hpp"

namespace tessera::kernels {

// Code that names a CUDA implementation goes under `if constexpr (has_cuda)`.
inline constexpr bool has_cuda = TESSERA_HAS_CUDA;

struct Device {
  int threads = 1;
  Isa isa = best_isa();
  std::shared_ptr<Gpu> gpu = nullptr;  // null when computing on the CPU

  [[nodiscard]] Place place() const { return gpu ? Place::gpu : Place::host; }

  // The same device for the calling thread alone, which may work beside others.
  [[nodiscard]] Device aside() const { return {1, isa, gpu ? gpu->aside() : nullptr}; }

  // Copies `from` to the start of `to`, wherever each lies.
  template <class T, class Source>
  void copy(View<T> to, View<Source> from) const {
    static_assert(std::is_same_v<T, std::remove_const_t<Source>>);
    if (from.size == 0) return;
    if (to.place == Place::gpu || from.place == Place::gpu) {
      gpu->copy(to.data, from.data, from.bytes());
    } else {
      std::memcpy(to.data, from.data, from.bytes());
    }
  }

  // `zero` and `copy_rows` take only the device's own memory.
  template <class T>
  void zero(View<T> view) const {
    if (view.size == 0) return;
    gpu ? gpu->zero(view.data, view.bytes())
        : static_cast<void>(std::memset(view.data, 0, view.bytes()));
  }

  template <class T>
  void copy_rows(T* to, std::size_t to_stride, const T* from, std::size_t from_stride,
                 std::size_t width, std::size_t rows) const {
    if (width == 0) return;
    if (gpu)
      return gpu->copy_rows(to, to_stride * sizeof(T), from, from_stride * sizeof(T),
                            width * sizeof(T), rows);
    for (std::size_t row = 0; row < rows; ++row)
      std::memcpy(to + row * to_stride, from + row * from_stride, width * sizeof(T));
  }

  template <class T>
  [[nodiscard]] std::vector<std::remove_const_t<T>> download(View<T> from) const {
    std::vector<std::remove_const_t<T>> values(from.size);
    copy(host_view(values), from);
    return values;
  }
};

std::shared_ptr<void> allocate_on_host(std::size_t bytes);

// An array on a device, aligned for any vector load. Its content starts undefined.
template <class T>
class Buffer {
 public:
  Buffer() = default;
  Buffer(const Device& device, std::size_t size)
      : memory_(device.gpu ? device.gpu->allocate(size * sizeof(T))
                           : allocate_on_host(size * sizeof(T))),
        view_{static_cast<T*>(memory_.get()), size, device.place()} {}
  Buffer(const Device& device, const std::vector<T>& values) : Buffer(device, values.size()) {
    device.copy(view_, host_view(values));
  }
  Buffer(Buffer&&) noexcept = default;
  Buffer& operator=(Buffer&&) noexcept = default;

  [[nodiscard]] T* data() const { return view_.data; }
  [[nodiscard]] std::size_t size() const { return view_.size; }
  [[nodiscard]] View<T> view() const { return view_; }

 private:
  std::shared_ptr<void> memory_;
  View<T> view_;
};

// Makes room for `size` values. What it held is lost if it grows.
template <class T>
View<T> room_in(Buffer<T>& buffer, const Device& device, std::size_t size) {
  if (buffer.size() < size) {
    buffer = Buffer<T>();  // so that the old and the new need not both fit
    buffer = Buffer<T>(device, size);
  }
  return buffer.view().slice(0, size);
}

template <class T>
T* upload_to(Buffer<T>& buffer, const Device& device,
             std::type_identity_t<std::span<const T>> values) {
  device.copy(room_in(buffer, device, values.size()), host_view(values));
  return buffer.data();
}

}  // namespace tessera::kernels
