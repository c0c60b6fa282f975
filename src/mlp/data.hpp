// The rows that a network is trained on. Of n ranks, each keeps every nth.
#pragma once

#include "mlp/perceptron.hpp"
#include "mpi/context.hpp"

namespace tessera::mlp {

class Data {
 public:
  // Collective. Fits the encoders, unless --from has them, and completes the settings. Throws
  // InputError.
  Data(Context& context, const Options& options, Settings& settings);

  // This rank's rows of one part, on its device.
  template <class T>
  [[nodiscard]] kernel::Rows<T> load(datasets::Part part) const;

  Perceptron perceptron;  // without a network, but for that of --from
  datasets::Table table;
  datasets::Partition partition;
  std::unique_ptr<datasets::Table> tests;
  std::int64_t training_rows = 0;  // of all ranks

 private:
  // Those with a label, in order.
  void visit(
      datasets::Part part,
      const std::function<void(const datasets::Batch&, std::size_t row, double label)>& look) const;
  void fit(const datasets::Profile& profile, const Options& options, const Settings& settings,
           std::vector<std::string>& notices);
  void standardize();

  Context& context_;
  std::int64_t most_kept_out_;
};

}  // namespace tessera::mlp
