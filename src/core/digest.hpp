// 128-bit hashes (XXH3) of results and files, as 32 hexadecimal digits.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>

struct XXH3_state_s;

namespace tessera {

class Digest {
 public:
  // Small parts that a thread gathers, to be added all at once and with the same result.
  class Parts {
   public:
    template <class T>
    Parts& add(std::span<const T> values) {
      const std::uint64_t length = values.size_bytes();
      bytes_.append(reinterpret_cast<const char*>(&length), sizeof length);
      bytes_.append(reinterpret_cast<const char*>(values.data()), length);
      return *this;
    }
    void clear() { bytes_.clear(); }

   private:
    friend class Digest;
    std::string bytes_;
  };

  Digest();

  // Each part is hashed with its length, so that parts cannot run into each other.
  template <class T>
    requires std::is_arithmetic_v<T>
  Digest& add(std::span<const T> values) {
    return add_part(std::as_bytes(values));
  }
  Digest& add(std::string_view text) { return add(std::span<const char>(text)); }

  Digest& add(const Parts& parts);

  [[nodiscard]] std::string hex() const;
  // The low half of the hash.
  [[nodiscard]] std::uint64_t word() const;

  // The hash of a file's bytes, as `xxh128sum` prints it.
  static std::string of_file(const std::filesystem::path& path, std::uint64_t first = 0,
                             std::uint64_t length = UINT64_MAX);

 private:
  Digest& add_part(std::span<const std::byte> bytes);

  std::shared_ptr<XXH3_state_s> state_;
};

}  // namespace tessera
