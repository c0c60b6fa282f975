#include "core/files.hpp"

#include <fmt/core.h>

#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <vector>

#include "core/error.hpp"
#include "core/text.hpp"

namespace tessera {

void read_in_blocks(const std::filesystem::path& path,
                    const std::function<void(std::string_view)>& take) {
  const auto unreadable = [&] {
    return InputError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  if (!file) throw unreadable();
  std::vector<char> block(std::size_t{1} << 18);
  while (const std::size_t count = std::fread(block.data(), 1, block.size(), file.get())) {
    take({block.data(), count});
  }
  if (std::ferror(file.get()) != 0) throw unreadable();
}

std::string read_file(const std::filesystem::path& path) {
  std::string bytes;
  read_in_blocks(path, [&](std::string_view block) { bytes += block; });
  return bytes;
}

bool is_pipe(const std::filesystem::path& path) {
  std::error_code absent;
  return path == "-" || std::filesystem::is_other(path, absent);
}

std::string extension_of(const std::filesystem::path& path) {
  return lower_case(path.extension().string());
}

}  // namespace tessera
