// A network's outputs for the rows of a table, before its link. They are in double precision, and a
// row's are the same on every device, whatever rows lie beside it.
#pragma once

#include "bounds/evaluator.hpp"
#include "learn/numeric_encoder.hpp"

namespace tessera::mlp {

class Predictor {
 public:
  Predictor(const kernels::Device& device, const Graph& graph);

  // Row by row. Throws InputError for a row on which the network has no value.
  std::vector<double> outputs(const NumericEncoder& encoder, const datasets::Batch& batch);

 private:
  std::shared_ptr<const DeviceGraph> graph_;
  std::vector<Evaluator> evaluators_;  // one for each thread
  std::size_t rows_at_once_;
};

}  // namespace tessera::mlp
