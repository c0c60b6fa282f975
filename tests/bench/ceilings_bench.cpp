// Each reports its `rate`: a GPU's, or one core's.
#include "tests/bench/bench.hpp"
#include "tests/bench/ceilings.hpp"

namespace tessera::bench {
namespace {

double rate_on_cpu(const kernels::Device& device, Ceiling ceiling) {
  const std::size_t bytes = ceiling == Ceiling::memory ? uncached_bytes : 256 << 10;
  const kernels::Buffer<char> data(device, bytes);
  device.zero(data.view());
  const Stopwatch taken;
  double amount = 0;
  if (ceiling == Ceiling::singles) {
    amount = TESSERA_PICK_ISA(device.isa, multiply_and_add<float>)();
  } else if (ceiling == Ceiling::doubles) {
    amount = TESSERA_PICK_ISA(device.isa, multiply_and_add<double>)();
  } else if (ceiling == Ceiling::counts) {
    amount = TESSERA_PICK_ISA(device.isa, add_to_counts)();
  } else {
    while (amount < 1e9) amount += TESSERA_PICK_ISA(device.isa, read_bytes)(data.data(), bytes);
  }
  return amount / taken.seconds();
}

void add(const std::string& name, Ceiling ceiling, const std::vector<std::string>& devices) {
  add_timed("ceiling/" + name, devices, [ceiling](benchmark::State& state, const std::string& on) {
    const kernels::Device device = open_device(on);
    double rate = device.gpu ? 0 : rate_on_cpu(device, ceiling);
    if constexpr (kernels::has_cuda) {
      if (device.gpu) rate = rate_on_gpu(device, ceiling);
    }
    state.counters["rate"] = rate;
    return 1e9 / rate;
  });
}

}  // namespace

void add_ceilings() {
  add("singles", Ceiling::singles, {"cpu", "cuda"});
  add("doubles", Ceiling::doubles, {"cpu", "cuda"});
  add("cache", Ceiling::cache, {"cpu", "cuda"});
  add("memory", Ceiling::memory, {"cpu", "cuda"});
  add("counts", Ceiling::counts, {"cpu", "cuda"});
  add("bus", Ceiling::bus, {"cuda"});
  add("exchanges", Ceiling::exchanges, {"cuda"});
}

}  // namespace tessera::bench
