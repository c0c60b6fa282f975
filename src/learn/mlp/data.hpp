// The rows that a network is trained on, and their encoding.
#pragma once

#include "learn/mlp/parameters.hpp"
#include "learn/mlp/rows.hpp"
#include "learn/training_data.hpp"

namespace tessera::mlp {

class Data {
 public:
  // Collective. Fits the encoder, unless --from has one, and completes the parameters. Throws
  // InputError.
  Data(Context& context, Parameters& given);

  // Collective.
  template <class T>
  [[nodiscard]] SpreadRows<T> load(datasets::Part part) const;

  Perceptron perceptron;  // It has no network, unless --from gives one.
  TrainingData rows;
  std::int64_t training_rows = 0;  // It counts those of all ranks.

 private:
  // Visits the part's labelled rows among this rank's own, in order.
  void visit(
      datasets::Part part,
      const std::function<void(const datasets::Batch&, std::size_t row, double label)>& look) const;
  void fit(const datasets::Profile& profile, const Parameters& given);
  void standardize();

  Context& context_;
  std::int64_t max_kept_out_ = 0;
};

}  // namespace tessera::mlp
