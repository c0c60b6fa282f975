// Back-propagation against finite differences of the loss.
#include <numeric>

#include "kernels/mlp/net.hpp"
#include "tests/reference/functions.hpp"
#include "tests/support/devices.hpp"

namespace tessera::kernels::mlp {
namespace {

constexpr int row_count = 7;

void expect_gradient(const Device& device, const std::vector<Stage>& stages, Loss loss) {
  reference::Random random(5);
  const int stride = stages[0].pitch();
  const int classes = stages.back().outputs;
  std::vector<double> values(std::size_t{1} * padded(row_count) * stride);
  std::vector<double> labels(row_count);
  for (int row = 0; row < row_count; ++row) {
    for (int i = 0; i <= stages[0].inputs; ++i)
      values[row * stride + i] = i < stages[0].inputs ? reference::uniform(random, -1, 1) : 1;
    labels[row] = classes > 1 ? row % classes : reference::uniform(random, -1, 1);
  }
  std::vector<double> weights(weight_count(stages));
  for (double& weight : weights) weight = reference::uniform(random, -1, 1);
  const Buffer rows(device, values), wanted(device, labels);
  const Net<double> net(device, stages, weights, micro_batch);

  Finish<double> last = net.forward(rows.data(), row_count);
  last.loss = loss;
  last.labels = wanted.data();
  const Buffer<double> found(device, net.weights.size());
  net.differentiate(rows.data(), row_count, last, found.data());
  const std::vector<double> gradient = net.download(found);
  for (std::size_t at = 0; at < weights.size(); ++at) {
    const auto loss_with = [&](double change) {
      std::vector<double> changed = weights;
      changed[at] += change;
      net.upload(changed, net.weights);
      const std::vector<double> losses = net.losses(rows.data(), wanted.data(), row_count, loss);
      return std::accumulate(losses.begin(), losses.end(), 0.0);
    };
    ASSERT_NEAR(gradient[at], (loss_with(1e-6) - loss_with(-1e-6)) / 2e-6, 1e-7) << at;
  }
}

using Gradient = test::OnEachDevice;

TEST_P(Gradient, MatchesFiniteDifferences) {
  for (const Shape hidden : {Shape::tanh, Shape::logistic, Shape::relu}) {
    expect_gradient(device, {{3, 5, hidden}, {5, 4, hidden}, {4, 1}}, Loss::squares);
    for (const Shape last : {Shape::softmax, Shape::logistic}) {
      for (const Loss loss : {Loss::entropy, Loss::squares})
        expect_gradient(device, {{4, 6, hidden}, {6, 3, last}}, loss);
    }
  }
}

TESSERA_ON_EACH_DEVICE(Gradient);

}  // namespace
}  // namespace tessera::kernels::mlp
