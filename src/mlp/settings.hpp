// The options of `tessera train mlp`.
#pragma once

#include "core/options.hpp"
#include "datasets/target.hpp"
#include "kernels/mlp/net.hpp"

namespace tessera::mlp {

namespace kernel = kernels::mlp;

std::vector<Option> train_options();

struct Settings {
  enum class Optimizer : std::uint8_t { adam, sgd, marquardt };

  // Throws InputError.
  explicit Settings(const Options& options);

  // Takes the defaults that depend on the table's rows.
  Settings& complete(std::uint64_t rows);
  // As Job::resolved gives them. A network that `goes_on` has its shape from its model.
  [[nodiscard]] Json resolved(bool goes_on) const;

  // Throws InputError if the network is too large for its optimizer.
  [[nodiscard]] std::vector<kernel::Stage> stages(int inputs, const datasets::Target& target) const;
  [[nodiscard]] kernel::Loss loss(const datasets::Target& target) const;
  [[nodiscard]] double rate_in(int epoch) const;
  // The rows of one update, out of so many.
  [[nodiscard]] int batch_for(std::int64_t rows) const;

  std::vector<int> hidden;
  kernel::Shape activation, last;
  Optimizer optimizer;
  int epochs, batch, patience;  // the last is 0 without early stopping
  double rate, momentum, decay, holdout, validation;
  bool cosine, standardizes;
  std::uint64_t seed;
  int earlier_epochs = 0;  // of --from, so that the rows come in new orders

 private:
  void keep_shape(const Options& options);

  bool may_stop_early_;
};

}  // namespace tessera::mlp
