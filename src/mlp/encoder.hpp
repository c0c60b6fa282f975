// Turns a table's columns into a network's inputs.
#pragma once

#include "datasets/profile.hpp"

namespace tessera::mlp {

// (value - centre) * scale, where the value is a column's number, or 1 if it is this category and
// else 0. A missing number counts as `usual`. Centre and scale are floats, as ONNX will hold them.
struct Input {
  std::size_t column = 0;
  std::optional<double> category = std::nullopt;
  double usual = 0, centre = 0, scale = 1;
};

struct Encoder {
  std::vector<Input> inputs;

  // Numbers go from their range to [-1, 1]. Throws InputError if no column varies.
  static Encoder fit(const datasets::Table& table, const datasets::Profile& profile,
                     std::vector<std::string>& notices);

  // Appends a row of `stride` numbers: the inputs, a 1, and zeros. Returns false if one is
  // infinite.
  template <class T>
  bool append(const datasets::Batch& batch, std::size_t row, std::size_t stride,
              std::vector<T>& to) const;

  [[nodiscard]] std::vector<std::string> names(const datasets::Schema& schema) const;
};

// Makes `mean` 0, and `spread` from it 1.
void set_scale(Input& input, double mean, double spread);

Json to_json(const Encoder& encoder);
// Throws std::invalid_argument if it does not fit the schema.
Encoder encoder_from(const Json& json, const datasets::Schema& schema);

}  // namespace tessera::mlp
