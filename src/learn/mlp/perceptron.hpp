// A network with all that it needs to predict a table's rows, and its file.
#pragma once

#include "datasets/target.hpp"
#include "kernels/mlp/net.hpp"
#include "learn/history.hpp"
#include "learn/mlp/network.hpp"
#include "learn/numeric_encoder.hpp"
#include "store/file.hpp"

namespace tessera::mlp {

namespace kernel = kernels::mlp;

inline constexpr store::Format model_format{"mlp", 1};

// Fewer are compressed, as a table that is not takes a whole chunk.
inline constexpr std::size_t many_weights = 1 << 16;

struct Perceptron {
  datasets::Schema schema;
  datasets::Target target;
  NumericEncoder encoder;
  Network network;
  EncodedInput label;  // in regression, the value is centre + the output * scale
  std::vector<std::array<double, 2>> ranges;  // of each column in training, if known
  History history;

  // Lists all but the network and the history.
  void fields(Archive& a);
  // Throws as store::expect does, unless its columns fit a network of that size.
  void expect_size(int inputs, int outputs) const;
  // Columns' names have no part in it.
  [[nodiscard]] std::string digest() const;
};

// These convert between a Network and the layout of its weights on a device.
std::vector<kernel::Stage> stages_of(const Network& network);
std::vector<double> weights_of(const Network& network);
// The weights are rounded to floats.
Network network_of(const std::vector<kernel::Stage>& stages, const std::vector<double>& weights);

void write_perceptron(store::Writer& file, const Perceptron& perceptron);
// Throws InputError.
Perceptron read_perceptron(const std::filesystem::path& path);

}  // namespace tessera::mlp
