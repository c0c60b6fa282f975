// The parameters of `tessera train mlp`, and what they come to once the data is known.
#pragma once

#include "learn/mlp/perceptron.hpp"
#include "learn/parameters.hpp"

namespace tessera::mlp {

struct LayerSizes {
  static LayerSizes parse(const std::string& list);
  [[nodiscard]] std::string text() const;
  bool operator==(const LayerSizes&) const = default;

  std::vector<int> units;
};

struct Parameters : TrainParameters {
  enum class Method : std::uint8_t { adam, sgd, marquardt };

  void declare(Declarer& d);
  void check() const;
  void enlarge(int factor) { epochs = max_epochs() * factor; }

  [[nodiscard]] bool is_marquardt() const { return optimizer == Method::marquardt; }
  [[nodiscard]] int max_epochs() const { return epochs.value_or(is_marquardt() ? 50 : 200); }
  [[nodiscard]] double rate() const {
    return learning_rate.value_or(optimizer == Method::sgd ? 0.01 : 0.001);
  }
  [[nodiscard]] double rate_in(int epoch) const;
  // The number of rows in one update, out of so many.
  [[nodiscard]] int batch_for(std::int64_t rows) const;
  [[nodiscard]] kernel::Loss loss(const datasets::Target& target) const;

  // Sets what was left to its default, for a table of so many rows.
  void complete(std::uint64_t rows);
  // Throws InputError if the layers or their scaling differ from those of the model of --from.
  void require_same_shape(const Perceptron& earlier) const;
  // Throws InputError if the network is too large for its optimizer.
  [[nodiscard]] std::vector<kernel::Stage> stages(const Perceptron& perceptron) const;

  std::optional<LayerSizes> hidden;
  std::optional<kernel::Shape> activation, outputs;
  Method optimizer = Method::adam;
  std::optional<int> epochs, batch;
  std::optional<double> learning_rate, momentum, weight_decay;
  bool has_cosine_schedule = false;
  std::optional<bool> standardizes;
};

}  // namespace tessera::mlp
