// A table's rows as inputs from 0 to 1: a number by its place in its range, and a column of
// categories as one input for each.
#pragma once

#include "art/settings.hpp"
#include "datasets/profile.hpp"
#include "kernels/art/categories.hpp"

namespace tessera::art {

// The cells that could not be taken as they were.
struct Doubts {
  std::uint64_t missing = 0, clamped = 0, unseen = 0;

  void operator+=(const Doubts& more);
  // `range` names the one that values are held to.
  [[nodiscard]] std::vector<std::string> notices(const std::string& path,
                                                 const std::string& range) const;
};

struct Encoder {
  struct Feature {
    double least = 0, most = 0;
    std::vector<double> categories = {};  // in order; none for a number
  };

  // Throws InputError.
  static Encoder fit(const datasets::Table& table, const datasets::Profile& profile,
                     const Settings& settings);

  [[nodiscard]] int inputs() const;
  // With complement coding, those of input i are 2 i and 2 i + 1.
  [[nodiscard]] int components() const { return complements ? 2 * inputs() : inputs(); }
  [[nodiscard]] int width() const { return (components() + 3) / 4 * 2; }

  // Adds those rows, with the label 0. A missing number is the middle of its range, or in ART1 0.
  Doubts append(const datasets::Batch& batch, std::span<const std::uint32_t> rows, int threads,
                kernel::RowStore& to) const;

  std::vector<Feature> features;
  bool complements = true;
  bool binary = false;
};

Json to_json(const Encoder& encoder);
Encoder encoder_from(const Json& json);

}  // namespace tessera::art
