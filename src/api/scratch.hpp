// What a call within a program needs around it: paths for the files that the program holds in
// memory, a private folder for a paving's segments, and its turn at a library that serves one
// thread.
#pragma once

#include <mutex>

#include <map>
#include "api/tessera/error.hpp"
#include "api/tessera/file.hpp"
#include "core/files.hpp"

namespace tessera {

class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  // It is made on first use, within TMPDIR.
  const std::filesystem::path& folder();
  // Returns a path at which the file can be read while this lasts. A held file stays in memory.
  std::filesystem::path place(const File& file);
  // Returns the path of a new file in memory.
  std::string hold(const std::filesystem::path& name, std::string_view bytes = {});

  // Returns the text with the files in memory called by their names.
  [[nodiscard]] std::string shown(std::string text) const;
  // Throws the error so, as an InputError if its status says that.
  [[noreturn]] void raise(const Error& error) const;

 private:
  std::unique_lock<std::recursive_mutex> turn_;
  std::filesystem::path folder_;
  std::map<std::string, MemoryFile> held_;
};

// What `read` makes of the file's path.
template <class Read>
auto reading(const File& file, const Read& read) {
  Scratch scratch;
  try {
    return read(scratch.place(file));
  } catch (const Error& error) {
    scratch.raise(error);
  }
}

}  // namespace tessera
