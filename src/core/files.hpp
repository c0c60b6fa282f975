// Reading input files, with errors that name the file and the cause.
#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

namespace tessera {

// Counts the reads of a part of a table or a stored file, which may come at any time in a run.
inline std::atomic<std::uint64_t> partial_reads = 0;

void read_in_blocks(const std::filesystem::path& path,
                    const std::function<void(std::string_view)>& take, std::uint64_t first = 0,
                    std::uint64_t length = UINT64_MAX);

std::string read_file(const std::filesystem::path& path);

// The same, but a file that gzip has compressed is unpacked.
std::string read_unpacked(const std::filesystem::path& path);

// Whether it can be read only once: "-" for standard input, a pipe or a device.
bool is_pipe(const std::filesystem::path& path);

bool is_folder(const std::filesystem::path& path);

// The files in and below a folder, in an order that has part-2 before part-10. As is usual among
// the parts of a table, names that start with a dot or an underscore are left out.
std::vector<std::string> files_below(const std::filesystem::path& folder);

// An open file from which several threads read at once.
class SharedFile {
 public:
  // Both throw InputError.
  explicit SharedFile(std::string path);
  void read(std::uint64_t offset, void* to, std::size_t bytes) const;

  ~SharedFile();
  SharedFile(const SharedFile&) = delete;
  SharedFile& operator=(const SharedFile&) = delete;

 private:
  std::string path_;
  int descriptor_;
};

// A file that lies in this process's memory and on no disk. It lasts as long as this object, and
// every reader and writer takes its path.
class MemoryFile {
 public:
  explicit MemoryFile(const std::string& name, std::string_view bytes = {});
  ~MemoryFile();
  MemoryFile(const MemoryFile&) = delete;
  MemoryFile& operator=(const MemoryFile&) = delete;

  [[nodiscard]] std::string path() const;

 private:
  int descriptor_;
};

bool is_memory_file(const std::filesystem::path& path);

// The last part of the path, or the name that a file in memory was given.
std::string file_name_of(const std::filesystem::path& path);

// The file's extension in lower case, with its dot.
std::string extension_of(const std::filesystem::path& path);
// The same, but where that is .gz, the one before it.
std::string inner_extension_of(const std::filesystem::path& path);

}  // namespace tessera
