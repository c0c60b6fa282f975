#include "core/files.hpp"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>
#include <zlib.h>

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <cstring>
#include <memory>
#include <vector>

#include "core/error.hpp"
#include "core/interrupt.hpp"
#include "core/text.hpp"

namespace tessera {

void read_in_blocks(const std::filesystem::path& path,
                    const std::function<void(std::string_view)>& take, std::uint64_t first,
                    std::uint64_t length) {
  const auto unreadable = [&] {
    return InputError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  };
  const std::unique_ptr<std::FILE, int (*)(std::FILE*)> file(std::fopen(path.c_str(), "rb"),
                                                             std::fclose);
  if (!file || (first > 0 && fseeko(file.get(), static_cast<off_t>(first), SEEK_SET) != 0))
    throw unreadable();
  std::vector<char> block(std::size_t{1} << 18);
  while (const std::size_t count =
             std::fread(block.data(), 1, std::min(block.size(), length), file.get())) {
    check_interrupt();
    length -= count;
    take({block.data(), count});
  }
  if (std::ferror(file.get()) != 0) throw unreadable();
}

std::string read_file(const std::filesystem::path& path) {
  std::string bytes;
  std::error_code unknown;
  if (const std::uintmax_t size = std::filesystem::file_size(path, unknown); !unknown)
    bytes.reserve(size);
  read_in_blocks(path, [&](std::string_view block) { bytes += block; });
  return bytes;
}

std::string read_unpacked(const std::filesystem::path& path) {
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rbe"), gzclose);
  if (!file)
    throw InputError(fmt::format("cannot read {}: {}", path.string(), std::strerror(errno)));
  gzbuffer(file.get(), 1 << 18);
  std::string bytes;
  std::vector<char> block(std::size_t{1} << 20);
  for (int count = 0; (count = gzread(file.get(), block.data(), 1 << 20)) > 0; check_interrupt())
    bytes.append(block.data(), count);
  int status = Z_OK;
  const int error = errno;
  gzerror(file.get(), &status);
  if (status == Z_ERRNO)
    throw InputError(fmt::format("cannot read {}: {}", path.string(), std::strerror(error)));
  if (status != Z_OK)
    throw InputError(path.string() + " is truncated or damaged, so it cannot be unpacked");
  return bytes;
}

bool is_pipe(const std::filesystem::path& path) {
  std::error_code absent;
  return path == "-" || std::filesystem::is_other(path, absent);
}

bool is_folder(const std::filesystem::path& path) {
  std::error_code absent;
  return std::filesystem::is_directory(path, absent);
}

std::vector<std::string> files_below(const std::filesystem::path& folder) {
  namespace fs = std::filesystem;
  std::vector<std::string> files;
  try {
    for (fs::recursive_directory_iterator
             at(folder, fs::directory_options::follow_directory_symlink),
         end;
         at != end; ++at) {
      const std::string name = at->path().filename();
      if (name[0] == '.' || (name[0] == '_' && name.find('=') == std::string::npos)) {
        at.disable_recursion_pending();
      } else if (!at->is_directory()) {
        files.push_back(at->path());
      }
    }
  } catch (const fs::filesystem_error& error) {
    throw InputError(
        fmt::format("cannot read all of {}: {}", folder.string(), error.code().message()));
  }
  std::ranges::sort(files, [](const std::string& a, const std::string& b) {
    return strverscmp(a.c_str(), b.c_str()) < 0;
  });
  return files;
}

SharedFile::SharedFile(std::string path)
    : path_(std::move(path)), descriptor_(open(path_.c_str(), O_RDONLY | O_CLOEXEC)) {
  if (descriptor_ < 0)
    throw InputError(fmt::format("cannot read {}: {}", path_, std::strerror(errno)));
}

SharedFile::~SharedFile() { close(descriptor_); }

void SharedFile::read(std::uint64_t offset, void* to, std::size_t bytes) const {
  ++partial_reads;
  for (std::size_t done = 0; done < bytes;) {
    const ssize_t count = pread(descriptor_, static_cast<char*>(to) + done, bytes - done,
                                static_cast<off_t>(offset + done));
    if (count == 0) throw InputError(path_ + " is truncated: it is shorter than its header says");
    if (count < 0 && errno != EINTR)
      throw InputError(fmt::format("cannot read {}: {}", path_, std::strerror(errno)));
    done += std::max<ssize_t>(count, 0);
  }
}

MemoryFile::MemoryFile(const std::string& name, std::string_view bytes)
    : descriptor_(memfd_create(("tessera:" + name.substr(0, 240)).c_str(), MFD_CLOEXEC)) {
  while (descriptor_ >= 0 && !bytes.empty()) {
    const ssize_t written = write(descriptor_, bytes.data(), bytes.size());
    if (written < 0) break;
    bytes.remove_prefix(written);
  }
  if (descriptor_ >= 0 && bytes.empty()) return;
  const int error = errno;
  close(descriptor_);
  const std::string message = "cannot hold " + name + " in memory: " + std::strerror(error);
  if (error == EFBIG) throw DiskFull(message);
  throw Error(message);
}

MemoryFile::~MemoryFile() { close(descriptor_); }

std::string MemoryFile::path() const { return "/proc/self/fd/" + std::to_string(descriptor_); }

namespace {

// Linux shows such a file as a link to "/memfd:NAME (deleted)". This is empty for any other.
std::string name_in_memory(const std::filesystem::path& path) {
  constexpr std::string_view start = "/memfd:tessera:", end = " (deleted)";
  if (!path.native().starts_with("/proc/self/fd/")) return {};
  std::error_code absent;
  const std::string link = std::filesystem::read_symlink(path, absent);
  if (!link.starts_with(start)) return {};
  return link.substr(start.size(), link.size() - start.size() - end.size());
}

}  // namespace

bool is_memory_file(const std::filesystem::path& path) { return !name_in_memory(path).empty(); }

std::string file_name_of(const std::filesystem::path& path) {
  return is_memory_file(path) ? name_in_memory(path) : path.filename().string();
}

std::string extension_of(const std::filesystem::path& path) {
  return lower_case(std::filesystem::path(file_name_of(path)).extension().string());
}

std::string inner_extension_of(const std::filesystem::path& path) {
  return extension_of(extension_of(path) == ".gz" ? std::filesystem::path(file_name_of(path)).stem()
                                                  : path);
}

}  // namespace tessera
