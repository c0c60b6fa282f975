// What a call within a program needs around it: a private folder, in which files that the program
// holds in memory stand for the engines to read, and its turn at a library that serves one thread.
#pragma once

#include <mutex>

#include "api/tessera/error.hpp"
#include "api/tessera/file.hpp"

namespace tessera {

class Scratch {
 public:
  Scratch();
  ~Scratch();
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  // It is made on first use, within TMPDIR.
  const std::filesystem::path& folder();
  // Where the file can be read while this lasts.
  std::filesystem::path place(const File& file);
  // The text with the files here called by their names alone.
  [[nodiscard]] std::string shown(const std::string& text) const;
  // Throws the error so, as an InputError if its status says that.
  [[noreturn]] void raise(const Error& error) const;

 private:
  std::unique_lock<std::recursive_mutex> turn_;
  std::filesystem::path folder_;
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
