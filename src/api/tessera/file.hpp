// A model, a memory or a paving: a file that the command reads and writes too.
#pragma once

#include <cstdint>
#include <filesystem>
#include <memory>
#include <string>
#include <vector>

namespace tessera {

template <class T>
struct Matrix {
  std::size_t rows = 0, columns = 0;
  std::vector<T> values = {};  // row by row
};

// It lies on disk or is held in memory, and never changes. Copies share the bytes. The members
// throw InputError if it is missing, damaged or of another kind.
class File {
 public:
  // The one at that path, which is read as it is needed.
  explicit File(std::filesystem::path path) : path_(std::move(path)) {}
  // Messages call it `name`.
  static File held(std::string bytes, const std::string& name);

  [[nodiscard]] bool is_held() const { return bytes_ != nullptr; }
  // Only its name, if it is held.
  [[nodiscard]] const std::filesystem::path& path() const { return path_; }
  [[nodiscard]] std::string bytes() const;
  // Nothing appears at the path until all is written.
  void save(const std::filesystem::path& path) const;

  // Such as "decision tree". The manual's page on files lists each kind's records and tables.
  [[nodiscard]] std::string kind() const;
  // As JSON.
  [[nodiscard]] std::string record(const std::string& name) const;
  [[nodiscard]] Matrix<double> reals(const std::string& table) const;
  [[nodiscard]] Matrix<std::uint64_t> words(const std::string& table) const;

  // A paving's "inner", "outer" or "boundary" boxes in order, each with the lower and the upper end
  // of one side after another. Ends are rounded inward if the box is proved, and else outward.
  [[nodiscard]] Matrix<double> boxes(const std::string& status) const;

 private:
  friend class Scratch;

  std::filesystem::path path_;
  std::shared_ptr<const std::string> bytes_;
};

}  // namespace tessera
