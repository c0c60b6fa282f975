// A wide network's outputs for rows that are on the device.
#include "core/stopwatch.hpp"
#include "kernels/mlp/net.hpp"
#include "tests/bench/bench.hpp"

namespace tessera::bench {

void add_networks() {
  add_timed("mlp/predict", {"cuda"}, [](benchmark::State& /*state*/, const std::string& name) {
    using namespace kernels::mlp;
    constexpr int rows = 1 << 14;
    constexpr int passes = 20;
    const kernels::Device device = open_device(name);
    const std::vector<Stage> stages{{64, 1600, Shape::relu},
                                    {1600, 1600, Shape::relu},
                                    {1600, 1600, Shape::relu},
                                    {1600, 4, Shape::softmax}};
    const auto filled = [](std::size_t size) {
      std::vector<float> values(size);
      for (std::size_t at = 0; at < size; ++at)
        values[at] = static_cast<float>(at * 2654435761U % 2001) / 4e4F - 0.025F;
      return values;
    };
    const std::vector<float> weights = filled(weight_count(stages));
    const Net<float> net(device, stages, {weights.begin(), weights.end()}, rows);
    const kernels::Buffer inputs(device, filled(std::size_t{rows} * stages[0].pitch()));
    const auto run = [&](int count) {
      const Stopwatch taken;
      for (int pass = 0; pass < count; ++pass)
        for_each(device, 1, rows, net.forward(inputs.data(), rows));
      benchmark::DoNotOptimize(device.download(inputs.view().slice(0, 1)));
      return taken.seconds() / count;
    };
    run(3);
    return run(passes);
  });
}

}  // namespace tessera::bench
