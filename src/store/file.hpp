// Tessera's HDF5 files. Each has a kind and a format version, records as JSON attributes, and
// compressed tables of numbers. Everything in a file is under a checksum.
#pragma once

#include <cstdint>
#include <filesystem>
#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include <optional>
#include "core/document.hpp"
#include "core/error.hpp"
#include "store/atomic.hpp"

namespace tessera::store {

struct OpenFile;
struct LayoutDriver;

// A file, or a file that lies as a group within another.
struct Location {
  std::filesystem::path file;
  std::string group = {};
};

struct Format {
  const char* kind;
  int version;
};

struct TableShape {
  std::uint64_t rows = 0;
  std::uint64_t columns = 0;
};

enum class Element : std::uint8_t { uint8, uint16, uint32, uint64, float32, float64 };

// The file is whole, but was written by a later Tessera.
class NewerFormat : public InputError {
 public:
  using InputError::InputError;
};

std::string library_version();
// Whether this HDF5 may be called from several threads at once.
bool is_thread_safe();

// Empty if Tessera did not write the file. Throws InputError if it is HDF5, but damaged.
std::string kind_of_file(const std::filesystem::path& path);

class Reader {
 public:
  // Throws InputError if the file is missing, damaged or not Tessera's.
  explicit Reader(const std::filesystem::path& path);
  // Also if it is of another kind, or of a later version than `format`.
  Reader(const std::filesystem::path& path, Format format);
  Reader(const Location& location, Format format);
  ~Reader();

  [[nodiscard]] std::string kind() const;
  [[nodiscard]] int version() const { return number("format_version"); }
  [[nodiscard]] int number(const std::string& name) const;
  // A record of an earlier release is migrated to today's form.
  [[nodiscard]] Document record(const std::string& name) const;
  template <class T>
  [[nodiscard]] T record(const std::string& name) const {
    return record(name).as<T>();
  }

  [[nodiscard]] bool has(const std::string& table) const;
  [[nodiscard]] TableShape shape(const std::string& table) const;
  [[nodiscard]] std::vector<std::uint64_t> rows(const std::string& table, std::uint64_t first,
                                                std::uint64_t count) const;
  [[nodiscard]] std::vector<double> reals(const std::string& table, std::uint64_t first,
                                          std::uint64_t count) const;
  // All of a table, row by row.
  [[nodiscard]] std::vector<double> reals(const std::string& table) const;

 private:
  friend class Writer;

  template <class T>
  std::vector<T> slice(const std::string& table, std::uint64_t first, std::uint64_t count) const;

  std::unique_ptr<OpenFile> file_;
};

// Nothing appears at the path until `commit`.
class Writer {
 public:
  Writer(const std::filesystem::path& path, Format format, int threads = 1);
  // For a file whose chunks several processes write into `draft`, which the caller then commits.
  Writer(const AtomicFile& draft, Format format);
  ~Writer();

  // Whether nothing has been added.
  [[nodiscard]] bool is_empty() const { return is_empty_; }

  void record(const std::string& name, const Document& value);
  template <class T>
  void record(const std::string& name, const T& value) {
    record(name, Document::of(value));
  }
  void number(const std::string& name, int value);

  // A table of values below 2^bits, in the narrowest type that holds them.
  void add_table(const std::string& table, std::size_t columns, int bits);
  // With no columns, it has one dimension.
  void add_table(const std::string& table, std::size_t columns, Element element);
  // For a table of noise, which is slow to compress and shrinks little.
  void keep_uncompressed(const std::string& table);
  [[nodiscard]] int threads() const { return threads_; }
  void append(const std::string& table, std::span<const std::uint64_t> rows);
  // The table's type must hold each value exactly.
  void append_reals(const std::string& table, std::span<const double> rows);
  // Adds a whole chunk of so many bytes, as `encode_chunk` makes it, but leaves it unwritten.
  // Returns its offset in the draft. The table's rows are then in no fixed order.
  std::uint64_t reserve_chunk(const std::string& table, std::size_t bytes);
  void add_group(const std::string& group, const Reader& from);

  void commit();

 private:
  struct Table;
  void create(const std::filesystem::path& path, Format format);
  void text(const std::string& name, const std::string& value);
  void flush(const std::vector<Table*>& tables, std::span<const std::uint64_t> more = {});

  int threads_;  // that compress
  bool is_empty_ = true;
  std::optional<AtomicFile> target_;
  std::unique_ptr<LayoutDriver> driver_;
  std::unique_ptr<OpenFile> file_;
  std::map<std::string, std::unique_ptr<Table>> tables_;
};

}  // namespace tessera::store
