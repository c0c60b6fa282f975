// Files for tests: a folder that lasts as long as one test, and the project's own files.
#pragma once

#include <gmock/gmock.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>

#include "core/error.hpp"

namespace tessera::test {

namespace fs = std::filesystem;

// Tests run from the top of the source tree.
inline std::string source_file(const std::string& name) { return fs::absolute(name); }

// A public file that is not part of the project; empty if TESSERA_TEST_DATA is unset.
inline std::string public_file(const std::string& name) {
  const char* folder = std::getenv("TESSERA_TEST_DATA");
  return folder == nullptr ? "" : fs::absolute(folder) / name;
}

class Scratch {
 public:
  Scratch() {
    std::string pattern = fs::temp_directory_path() / "tessera-test-XXXXXX";
    if (mkdtemp(pattern.data()) == nullptr) throw Error("no scratch folder");
    folder_ = pattern;
  }
  ~Scratch() {
    std::error_code ignored;
    fs::remove_all(folder_, ignored);
  }
  Scratch(const Scratch&) = delete;
  Scratch& operator=(const Scratch&) = delete;

  [[nodiscard]] const fs::path& folder() const { return folder_; }
  std::string operator/(const std::string& name) const { return folder_ / name; }

  std::string write(const std::string& name, const std::string& bytes) const {
    std::ofstream(folder_ / name, std::ios::binary) << bytes;
    return folder_ / name;
  }

 private:
  fs::path folder_;
};

inline void flip_bit(const fs::path& path, std::uintmax_t byte) {
  std::fstream file(path, std::ios::in | std::ios::out | std::ios::binary);
  const int value = file.seekg(static_cast<std::streamoff>(byte)).get();
  file.seekp(static_cast<std::streamoff>(byte)).put(static_cast<char>(value ^ 0x10));
}

// The message of the InputError that `act` throws.
template <class Act>
std::string refusal(const Act& act) {
  try {
    act();
  } catch (const InputError& error) {
    return error.what();
  }
  return "(accepted)";
}

}  // namespace tessera::test
