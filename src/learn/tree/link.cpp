// From the sums of an ensemble's leaves to its predictions.
#include <numeric>

#include "kernels/tree/cpu.hpp"
#include "learn/tree/flat_trees.hpp"

namespace tessera::tree {
namespace {

void apply_exponential(kernels::Isa isa, std::span<double> all) {
  using namespace kernels::tree;
  TESSERA_PICK_ISA(isa, exponentiate)(all.data(), all.size());
}

// Each row's greatest output must have been subtracted from all of them.
void apply_softmax(kernels::Isa isa, std::span<double> all, std::size_t width) {
  apply_exponential(isa, all);
  for (; !all.empty(); all = all.subspan(width)) {
    const double total =
        std::accumulate(all.begin(), all.begin() + static_cast<std::ptrdiff_t>(width), 0.0);
    for (double& output : all.first(width)) output /= total;
  }
}

}  // namespace

void finish_predictions(const TreeEnsemble& ensemble, kernels::Isa isa, std::span<double> sums,
                        double* values, bool with_scores) {
  const std::size_t width = ensemble.bases.size();
  const bool is_soft = with_scores && ensemble.has_softmax(),
             is_regression = ensemble.target.is_regression();
  const double divisor = ensemble.divisor();
  for (std::size_t row = 0; row * width < sums.size(); ++row) {
    double* outputs = &sums[row * width];
    for (std::size_t k = 0; k < width; ++k) outputs[k] = ensemble.bases[k] + outputs[k] / divisor;
    // Which class wins cannot be foreseen, so nothing branches on it.
    double most = outputs[0];
    std::size_t best = 0;
    for (std::size_t k = 1; k < width; ++k) {
      best += (k - best) * static_cast<std::size_t>(outputs[k] > most);
      most = std::max(most, outputs[k]);
    }
    values[row] = is_regression ? most : static_cast<double>(best);
    for (std::size_t k = 0; is_soft && k < width; ++k) outputs[k] -= most;
  }
  if (is_soft) apply_softmax(isa, sums, width);
  if (ensemble.has_log_link()) {
    apply_exponential(isa, sums);
    std::ranges::copy(sums, values);
  }
}

}  // namespace tessera::tree
