// A file that is read and written by position, and perhaps by several processes at once.
#pragma once

#include <cstdint>
#include <filesystem>
#include <span>
#include <string>

namespace tessera::store {

// A failed read throws InputError, and a failed write DiskFull or WriteFailed.
class RawFile {
 public:
  enum class Mode : std::uint8_t { read, update, append };

  // A file to be written is made if it is missing.
  RawFile(std::filesystem::path path, Mode mode);
  ~RawFile();
  RawFile(const RawFile&) = delete;
  RawFile& operator=(const RawFile&) = delete;

  [[nodiscard]] std::uint64_t size() const;
  [[nodiscard]] std::string read(std::uint64_t offset, std::size_t length) const;
  void write(std::uint64_t offset, std::string_view bytes);
  // The bytes stay together, whatever other processes on this host append meanwhile.
  void append(std::string_view bytes);
  void resize(std::uint64_t size);
  void sync();

 private:
  std::filesystem::path path_;
  int descriptor_;
};

template <class T>
std::string_view bytes_of(std::span<T> values) {
  return {reinterpret_cast<const char*>(values.data()), values.size_bytes()};
}

}  // namespace tessera::store
