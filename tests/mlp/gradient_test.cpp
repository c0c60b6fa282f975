// Back-propagation against finite differences of the loss.
#include "kernels/mlp/net.hpp"
#include "tests/reference/functions.hpp"
#include "tests/support/devices.hpp"

namespace tessera::kernels::mlp {
namespace {

constexpr int row_count = 7;

void expect_gradient(const Device& device, const std::vector<Stage>& stages, Loss loss) {
  reference::Random random(5);
  const int stride = stride_for(stages[0].inputs);
  const int classes = stages.back().outputs;
  std::vector<double> values(std::size_t{row_count} * stride);
  std::vector<double> labels(row_count);
  for (int row = 0; row < row_count; ++row) {
    for (int i = 0; i <= stages[0].inputs; ++i)
      values[row * stride + i] = i < stages[0].inputs ? reference::uniform(random, -1, 1) : 1;
    labels[row] = classes > 1 ? row % classes : reference::uniform(random, -1, 1);
  }
  std::vector<double> weights(weight_count(stages));
  for (double& weight : weights) weight = reference::uniform(random, -1, 1);
  const Rows<double> rows{{device, values}, {device, labels}, stride};
  const Net<double> net(device, stages, weights, row_count);

  Finish<double> last = net.forward(rows.from(0), row_count);
  last.loss = loss;
  last.labels = rows.labels.data();
  const Buffer<double> found(device, weights.size());
  net.differentiate(rows.from(0), row_count, last, found.data());
  const std::vector<double> gradient = device.download(found.view());
  for (std::size_t at = 0; at < weights.size(); ++at) {
    const auto loss_with = [&](double change) {
      std::vector<double> changed = weights;
      changed[at] += change;
      device.copy(net.weights.view(), host_view(changed));
      return net.total_loss(rows, loss);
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

INSTANTIATE_TEST_SUITE_P(On, Gradient, testing::Values("baseline", "cuda"),
                         [](const auto& device) { return device.param; });

}  // namespace
}  // namespace tessera::kernels::mlp
