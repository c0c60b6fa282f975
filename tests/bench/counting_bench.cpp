// The experiment of the Tsetlin thesis's section 5.3: one class's votes, from 2^0 to 2^30 clauses
// whose outputs lie on the device, to a sum on the host.
#include <fmt/core.h>

#include <bit>
#include <random>

#include "tests/bench/bench.hpp"
#include "tests/bench/counting.hpp"

namespace tessera::bench {
namespace {

struct Outputs {
  std::vector<std::uint64_t> words;
  long long votes = 0;
};

const Outputs& outputs_of(int power) {
  static std::pair<int, Outputs> kept{-1, {}};
  if (kept.first == power) return kept.second;
  kept = {power, {std::vector<std::uint64_t>(((std::size_t{1} << power) + 63) / 64)}};
  std::mt19937_64 random(power);
  for (std::uint64_t& word : kept.second.words) {
    word = random() >> (power < 6 ? 64 - (1 << power) : 0);
    kept.second.votes += std::popcount(word & even_bits) - std::popcount(word & ~even_bits);
  }
  return kept.second;
}

double count(int power, const std::string& device_name) {
  const Outputs& outputs = outputs_of(power);
  const kernels::Device device = open_device(device_name);
  const kernels::Buffer<std::uint64_t> words(device, outputs.words);
  const kernels::Buffer<int> sum(device, 1);
  const auto once = [&] {
    if constexpr (kernels::has_cuda) {
      if (device.gpu) return count_on_gpu(*device.gpu, words.data(), words.size(), sum.data());
    }
    return TESSERA_PICK_ISA(device.isa, count_on_cpu)(words.data(), words.size());
  };
  if (once() != outputs.votes) throw Error("the count is wrong");
  const int repeats = device.gpu ? 100 : 1 << std::clamp(28 - power, 1, 16);
  const Stopwatch taken;
  for (int i = 0; i < repeats; ++i) benchmark::DoNotOptimize(once());
  return taken.seconds() / repeats;
}

}  // namespace

void add_vote_counting() {
  for (int power = 0; power <= 30; ++power) {
    add_timed(fmt::format("votes/2^{}", power), {"cpu", "cuda"},
              [power](benchmark::State& state, const std::string& device) {
                const double seconds = count(power, device);
                state.counters["microseconds"] = 1e6 * seconds;
                return seconds;
              });
  }
}

}  // namespace tessera::bench
