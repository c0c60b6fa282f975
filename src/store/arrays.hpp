// Arrays in an HDF5 file that any program may have written.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "core/buffer_pool.hpp"
#include "core/files.hpp"
#include "core/rows.hpp"

namespace tessera::store {

struct OpenFile;

// All dimensions after the first count as columns.
struct ArrayShape {
  std::uint64_t rows = 0;
  std::uint64_t columns = 1;
  bool is_text = false;
  bool has_names = false;  // as an enumeration other than FALSE and TRUE; `texts` gives them
};

// Some rows of an array in its own type, one after another.
struct ArrayRows {
  Numbers cells;
  std::shared_ptr<const void> owner;
};

class ArrayReader {
 public:
  // Reads the file's bytes from `image` if that is not empty. Throws InputError.
  ArrayReader(const std::filesystem::path& path, std::string image);
  ~ArrayReader();

  // A root attribute as Tessera writes them, or nothing.
  [[nodiscard]] std::optional<std::string> own_text(const std::string& name) const;
  // Throws NewerFormat if the file is Tessera's, and of a later version.
  void require_version(int version) const;

  // Nothing if there is no such array. The functions below take only names that this has found.
  std::optional<ArrayShape> open(const std::string& name);
  // What this returns is to be called once, on any thread. If the rows are contiguous, or are
  // compressed as Tessera's are, that call does the work.
  [[nodiscard]] std::function<ArrayRows()> fetch(const std::string& name, std::uint64_t first,
                                                 std::uint64_t count,
                                                 const BufferPool& pool = {}) const;
  // Whether reading it again costs no more than a copy.
  [[nodiscard]] bool is_contiguous(const std::string& name) const;
  [[nodiscard]] std::vector<std::string> texts(const std::string& name, std::uint64_t first,
                                               std::uint64_t count) const;

 private:
  struct Array;

  std::unique_ptr<OpenFile> file_;
  std::shared_ptr<const SharedFile> bytes_;
  bool is_image_;
  std::map<std::string, std::unique_ptr<Array>> arrays_;
};

}  // namespace tessera::store
