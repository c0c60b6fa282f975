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

namespace tessera::store {

struct OpenFile;

// All dimensions after the first count as columns.
struct ArrayShape {
  std::uint64_t rows = 0;
  std::uint64_t columns = 1;
  bool is_text = false;
  bool has_names = false;  // as an enumeration other than FALSE and TRUE; `texts` gives them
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
  [[nodiscard]] std::vector<double> numbers(const std::string& name, std::uint64_t first,
                                            std::uint64_t count) const;
  // The same in two parts. What this returns is to be called once, on any thread, and inflates the
  // rows if they are stored as Tessera's are.
  [[nodiscard]] std::function<std::vector<double>()> fetch(const std::string& name,
                                                           std::uint64_t first,
                                                           std::uint64_t count) const;
  [[nodiscard]] std::vector<std::string> texts(const std::string& name, std::uint64_t first,
                                               std::uint64_t count) const;

 private:
  struct Array;

  std::unique_ptr<OpenFile> file_;
  bool is_image_;
  std::map<std::string, std::unique_ptr<Array>> arrays_;
};

}  // namespace tessera::store
