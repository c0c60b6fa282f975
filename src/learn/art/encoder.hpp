// A table's rows as inputs from 0 to 1: a number by its place in its range, and a column of
// categories as one input for each.
#pragma once

#include "datasets/profile.hpp"
#include "learn/art/parameters.hpp"

namespace tessera::art {

// The cells that could not be taken as they were.
struct CellWarnings {
  std::uint64_t missing = 0, clamped = 0, unseen = 0;

  void operator+=(const CellWarnings& more);
  // `range` names the range that values were clamped to.
  [[nodiscard]] std::vector<std::string> notices(const std::string& path,
                                                 const std::string& range) const;
};

struct Encoder {
  struct Feature {
    void fields(Archive& a) {
      a.optional("categories", categories);
      if (categories.empty()) a("least", least)("most", most);
    }

    double least = 0, most = 0;
    std::vector<double> categories = {};  // They are sorted. A numeric column has none.
  };

  // Throws InputError.
  static Encoder fit(const datasets::Table& table, const datasets::Profile& profile,
                     const Settings& settings);

  void fields(Archive& a) { a("complement", complements)("binary", binary)("features", features); }

  [[nodiscard]] int inputs() const;
  // With complement coding, those of input i are 2 i and 2 i + 1.
  [[nodiscard]] int components() const { return complements ? 2 * inputs() : inputs(); }
  [[nodiscard]] int width() const { return (components() + 3) / 4 * 2; }

  // Adds those rows, with the label 0. A missing number is the middle of its range, or in ART1 0.
  CellWarnings append(const datasets::Batch& batch, std::span<const std::uint32_t> rows,
                      int threads, kernel::RowStore& to) const;

  std::vector<Feature> features;
  bool complements = true;
  bool binary = false;
};

}  // namespace tessera::art
