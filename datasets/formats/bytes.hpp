// The bytes of a file, gzipped or not. Reading forward is cheap; going back in a gzipped file
// starts it again, unless it has an index.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include "datasets/formats/gzip_index.hpp"

struct gzFile_s;

namespace tessera::datasets {

class Bytes {
 public:
  // Throws InputError, here and on reading.
  explicit Bytes(const std::string& path, const std::string& shown_name = {});

  // Shorter only at the end of the file, and valid until the next call.
  std::string_view at(std::uint64_t offset, std::size_t length);

  [[nodiscard]] const std::string& path() const { return path_; }
  // Unknown for a gzipped file without an index.
  [[nodiscard]] std::optional<std::uint64_t> size() const { return size_; }

  // Takes the result of GzipIndex::build.
  void set_index(const std::string& built);

 private:
  void check() const;

  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile_s*)> file_;
  std::unique_ptr<GzipIndex> index_;
  std::optional<std::uint64_t> size_;
  std::uint64_t start_ = 0;  // of `held_`, which ends where the file stands
  std::string held_;
};

}  // namespace tessera::datasets
