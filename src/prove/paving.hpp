// The format of stored boxes, and the reader of a paving's file.
#pragma once

#include <array>
#include <bit>
#include <filesystem>
#include <functional>

#include "ir/domain.hpp"
#include "kernels/sivia/frontier.hpp"
#include "kernels/sivia/leaf.hpp"
#include "prove/column_facts.hpp"
#include "store/file.hpp"

namespace tessera::prove {

inline constexpr store::Format paving_format{"paving", 3};
inline constexpr std::array<const char*, kernels::leaf_statuses> status_names{"inner", "outer",
                                                                              "boundary"};

// A variable as a paving's record `domain` has it.
struct StoredVariable : Variable {
  void fields(Archive& a);
};

// A paving's record `problem`. With the job's options, it gives the problem again.
struct ProblemSource {
  struct File {
    void fields(Archive& a) { a("option", option)("name", name); }
    [[nodiscard]] std::string table() const { return "file-" + option; }

    std::string option, name;
    std::shared_ptr<const std::string> bytes = nullptr;  // until they are stored
  };

  void fields(Archive& a) { a("files", files).optional("columns", facts); }

  std::vector<File> files;
  Facts facts;  // They stand for the table of --range-of.
};

inline int halvings_of(std::uint64_t code) {
  return kernels::cell_bits - 1 - std::countr_zero(code);
}

inline int depth_of(std::span<const std::uint64_t> box) {
  int depth = 0;
  for (const std::uint64_t code : box) depth += halvings_of(code);
  return depth;
}

// What the box adds to a tally's hash.
inline std::uint64_t hash_of(std::span<const std::uint64_t> box, kernels::BoxStatus status) {
  return kernels::hash_leaf<double>([&](int i) { return static_cast<std::int64_t>(box[i]); },
                                    static_cast<int>(box.size()), static_cast<int>(status));
}

// The codes of a side's two ends, which doubles hold exactly.
inline Enclosed ends_of(std::uint64_t code) {
  const std::uint64_t half = kernels::half_width(code);
  return {static_cast<double>(code - half), static_cast<double>(code + half)};
}

// A table has a row of codes for each box, with only the bits that they can need. Appending
// narrows `cells` in place.
void append_cells(store::Writer& file, const std::string& table, std::span<std::uint64_t> cells,
                  int bits, int threads = 1);
kernels::Cells read_cells(const store::Reader& file, const std::string& table, std::uint64_t first,
                          std::uint64_t count, int bits);

class PavingReader {
 public:
  explicit PavingReader(const std::filesystem::path& path);

  [[nodiscard]] const store::Reader& file() const { return file_; }
  [[nodiscard]] const Domain& domain() const { return domain_; }
  [[nodiscard]] int cell_bits() const { return cell_bits_; }
  [[nodiscard]] std::string bytes_of(const ProblemSource::File& file) const;
  // Returns their number. Throws InputError if the file has bounds alone.
  std::uint64_t require_boxes() const;
  [[nodiscard]] std::uint64_t count(kernels::BoxStatus status) const;
  [[nodiscard]] std::uint64_t boxes() const;
  // Hands over each box of one status, as 52-bit codes, or those of one of several parts. Memory
  // stays bounded.
  void visit(kernels::BoxStatus status,
             const std::function<void(std::span<const std::uint64_t>)>& take, int part = 0,
             int parts = 1) const;

 private:
  std::filesystem::path path_;
  store::Reader file_;
  Domain domain_;
  int cell_bits_;
};

}  // namespace tessera::prove
