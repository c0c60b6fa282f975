// Turns a table's columns into real inputs: numbers are scaled, and categories are one-hot encoded.
#pragma once

#include "datasets/profile.hpp"

namespace tessera {

// (value - centre) * scale, where the value is a column's number, or 1 if it is this category and
// else 0. A missing number counts as `usual`. Centre and scale are floats, as ONNX will hold them.
struct EncodedInput {
  void fields(Archive& a) {
    a("column", column)("category", category)("usual", usual)("centre", centre)("scale", scale);
  }

  std::size_t column = 0;
  std::optional<double> category = std::nullopt;
  double usual = 0, centre = 0, scale = 1;
};

struct NumericEncoder {
  std::vector<EncodedInput> inputs;

  // Numbers go from their range to [-1, 1]. Throws InputError if no column varies.
  static NumericEncoder fit(const datasets::Table& table, const datasets::Profile& profile,
                            std::vector<std::string>& notices);

  // Appends a row of `stride` numbers: the inputs, a 1, and zeros. Returns false if one is
  // infinite.
  template <class T>
  bool append(const datasets::Batch& batch, std::size_t row, std::size_t stride,
              std::vector<T>& to) const;

  [[nodiscard]] std::vector<std::string> names(const datasets::Schema& schema) const;
};

// Scales the input so that `mean` becomes 0, and `mean + spread` becomes 1.
void set_scale(EncodedInput& input, double mean, double spread);

}  // namespace tessera
