// Places from which a gzip file can be inflated, so that a rank need inflate only its own part. It
// takes one pass to find them.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "core/error.hpp"

namespace tessera::datasets {

InputError damaged_gzip(const std::string& name);

class GzipIndex {
 public:
  // Returns an index as bytes, with places at least `spacing` packed bytes apart. It calls `poll`
  // now and then, and throws InputError.
  static std::string build(const std::string& path, std::uint64_t spacing,
                           const std::function<void()>& poll);

  GzipIndex(std::string path, const std::string& built);
  ~GzipIndex();

  [[nodiscard]] std::uint64_t size() const { return size_; }  // once inflated
  // Returns how many bytes it has read, which are fewer only at the end. Throws InputError.
  std::size_t read(std::uint64_t offset, std::span<char> to);

 private:
  class Inflater;
  struct Place {
    std::uint64_t offset, packed_offset;
    int bits;                          // of the byte before, which belong to the next block
    std::vector<std::uint8_t> window;  // the 32 KiB before it, deflated
  };

  std::string path_;
  std::uint64_t size_ = 0;
  std::vector<Place> places_;
  std::unique_ptr<Inflater> inflater_;
};

}  // namespace tessera::datasets
