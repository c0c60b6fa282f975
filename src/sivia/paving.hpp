// Pavings on disk: the segments that ranks write as they go, and the file that they are joined to.
#pragma once

#include <array>
#include <filesystem>
#include <functional>
#include <memory>

#include "jobs/segments.hpp"
#include "kernels/sivia/frontier.hpp"
#include "model/domain.hpp"
#include "store/file.hpp"

namespace tessera::sivia {

// A paving on a regular grid is still written as version 1.
inline constexpr store::Format paving_format{"paving", 2};
inline constexpr std::array<const char*, kernels::leaf_fates> fate_names{"inner", "outer",
                                                                         "boundary"};

struct PavingShape {
  int variables = 0;
  int cell_bits = 0;
};

// Writes one rank's leaves to segments of bounded size.
class SegmentWriter {
 public:
  SegmentWriter(Segments& segments, PavingShape shape, int threads)
      : segments_(segments), shape_(shape), threads_(threads) {}

  void append(const kernels::Leaves& leaves);
  void seal();

 private:
  Segments& segments_;
  PavingShape shape_;
  int threads_;
  std::filesystem::path path_;
  std::unique_ptr<store::Writer> file_;
  std::size_t codes_ = 0;
};

// Joins segments into the user's file, a segment at each step.
class PavingWriter {
 public:
  struct Header {  // NOLINT(bugprone-exception-escape): Json's destructor allocates
    const Json& record;
    const Json& result;
    const Domain& domain;
    int cell_bits;
  };

  PavingWriter(const std::filesystem::path& path, const Header& header,
               std::vector<std::filesystem::path> segments);

  // Returns whether the file is now in place.
  bool step();

 private:
  store::Writer file_;
  std::vector<std::filesystem::path> segments_;
};

class PavingReader {
 public:
  explicit PavingReader(const std::filesystem::path& path);

  [[nodiscard]] const store::Reader& file() const { return file_; }
  [[nodiscard]] const Domain& domain() const { return domain_; }
  [[nodiscard]] int cell_bits() const { return cell_bits_; }
  // Returns their number. Throws InputError if the file has bounds alone.
  std::uint64_t require_boxes() const;  // NOLINT(modernize-use-nodiscard)
  [[nodiscard]] std::uint64_t count(kernels::Fate fate) const;
  [[nodiscard]] std::uint64_t boxes() const;
  // Hands over each box of one fate, as 52-bit codes, or those of one of several parts. Memory
  // stays bounded.
  void visit(kernels::Fate fate, const std::function<void(std::span<const std::uint64_t>)>& take,
             int part = 0, int parts = 1) const;

 private:
  std::filesystem::path path_;
  store::Reader file_;
  Domain domain_;
  int cell_bits_;
};

}  // namespace tessera::sivia
