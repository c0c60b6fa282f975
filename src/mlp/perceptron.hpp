// A network with all that it needs to answer for a table's rows, and its file.
#pragma once

#include "mlp/encoder.hpp"
#include "mlp/settings.hpp"
#include "model/network.hpp"
#include "store/file.hpp"

namespace tessera::mlp {

inline constexpr store::Format model_format{"mlp", 1};

// Fewer are compressed, as a table that is not takes a whole chunk.
inline constexpr std::size_t many_weights = 1 << 16;

// The mean losses of a row.
struct Epoch {
  double training = 0;
  std::optional<double> validation;
};

struct Perceptron {
  datasets::Schema schema;
  datasets::Target target;
  Encoder encoder;
  Network network;
  Input label;  // in regression, the value is centre + the output * scale
  std::vector<std::array<double, 2>> ranges;  // of each column in training, if known
  std::vector<Epoch> history;

  // Columns' names have no part in it.
  [[nodiscard]] std::string digest() const;
};

// Between a Network and the layout of its weights on a device.
std::vector<kernel::Stage> stages_of(const Network& network);
std::vector<double> weights_of(const Network& network);
// The weights are rounded to floats.
Network network_of(const std::vector<kernel::Stage>& stages, const std::vector<double>& weights);

Json to_json(const std::vector<Epoch>& history);
std::vector<Epoch> history_from(const Json& json);

// All but the network and the history. Reading throws what Json does, or std::invalid_argument.
Json describe_columns(const Perceptron& perceptron);
void read_columns(const Json& json, Perceptron& perceptron);

void write_perceptron(store::Writer& file, const Perceptron& perceptron);
// Throws InputError.
Perceptron read_perceptron(const std::filesystem::path& path);

}  // namespace tessera::mlp
