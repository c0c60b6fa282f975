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

  // Collective. A set that the job lacks has no rows.
  template <class T>
  [[nodiscard]] SpreadRows<T> load(Set set) const;
  // The number of rows in the sets that are measured and not learnt from, over all ranks.
  [[nodiscard]] double measured_rows() const;

  Perceptron perceptron;  // It has no network, unless --from gives one.
  TrainingData rows;
  std::int64_t training_rows = 0;  // It counts those of all ranks.

 private:
  using Look = std::function<void(const datasets::Batch&, std::size_t row, double label)>;

  // Visits the set's rows that have a label and a weight, among this rank's own, in order.
  void visit(Set set, const Look& look) const;
  [[nodiscard]] bool is_measured(Set set) const;
  void weigh(const datasets::Profile& profile);
  void fit(const datasets::Profile& profile, const Parameters& given);
  void standardize();

  Context& context_;
  const Parameters& given_;
  std::vector<double> class_weights_;
  double heaviest_ = 1, mean_weight_ = 1;  // The latter is in units of the former.
};

}  // namespace tessera::mlp
