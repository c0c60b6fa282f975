#include "kernels/hopfield/network.hpp"
#include "kernels/hopfield/tensor.hpp"

namespace tessera::kernels::hopfield {

BinaryNetwork::BinaryNetwork(const Device& device, int neurons, std::span<const BitWord> patterns,
                             const Weights& weights)
    : device_(device),
      neurons_(neurons),
      patterns_(static_cast<int>(patterns.size() / words_for(neurons))),
      unit_(weights.unit),
      weights_(device, weights.values) {
  const std::size_t words = words_for(neurons);
  const std::size_t across = words_for(patterns_);
  std::vector<BitWord> by_neuron(64 * words * across);
  std::vector<int> ones(64 * words + padded_patterns(patterns_));
  for (int p = 0; p < patterns_; ++p) {
    for (std::size_t word = 0; word < words; ++word) {
      for (BitWord bits = patterns[p * words + word]; bits != 0; bits &= bits - 1) {
        const std::size_t neuron = word * 64 + lowest_one(bits);
        by_neuron[neuron * across + p / 64] |= bit_of(p);
        ++ones[neuron];
        ++ones[64 * words + p];
      }
    }
  }
  by_neuron_ = {device, by_neuron};
  ones_ = {device, ones};
  by_pattern_ = {device, padded_patterns(patterns_) * words};
  device.zero(by_pattern_.view());
  device.copy(by_pattern_.view(), host_view(patterns));
}

View<Ending> BinaryNetwork::settle(View<BitWord> states, const Method& method,
                                   std::uint64_t first_probe, const BitWord* known) {
  const int words = words_for(neurons_);
  const auto probes = static_cast<long long>(states.size / words);
  const bool hebbian = weights_.size() == 0;
  const Stored stored{neurons_,
                      patterns_,
                      by_pattern_.data(),
                      by_neuron_.data(),
                      hebbian ? nullptr : weights_.data(),
                      unit_};
  const View<Ending> endings = room_in(endings_, device_, probes);
  if constexpr (has_cuda) {
    if (device_.gpu && hebbian && known == nullptr && !method.asynchronous &&
        neurons_ <= max_tensor_neurons && stored.patterns <= max_tensor_patterns) {
      settle_on_tensor_cores(device_, stored, ones_.data(), method.steps, states, endings,
                             integers_);
      return endings;
    }
  }
  const int each = 64 * words_for(hebbian ? patterns_ : neurons_);
  Teams teams = Teams::for_tasks(device_, hebbian && method.asynchronous ? 1 : neurons_ / 4,
                                 4 * each + 16 * words);
  teams.count = static_cast<int>(std::clamp<long long>(probes, 1, teams.count));
  const View<int> integers = room_in(integers_, device_, std::size_t{1} * teams.count * each);
  device_.zero(integers);
  run_tasks(device_, teams, probes,
            Settle{stored, method, first_probe, states.data, known, endings.data, integers.data,
                   each, room_in(rows_, device_, std::size_t{2} * teams.count * words).data});
  return endings;
}

std::vector<Ending> BinaryNetwork::recall(std::vector<BitWord>& states,
                                          const std::vector<BitWord>& known, const Method& method,
                                          std::uint64_t first_probe) {
  const View<BitWord> there = room_in(states_, device_, states.size());
  device_.copy(there, host_view(states));
  if (!known.empty()) settle(there, {}, first_probe, upload_to(known_, device_, known));
  const View<Ending> endings = settle(there, method, first_probe);
  device_.copy(host_view(states), there);
  return device_.download(endings);
}

}  // namespace tessera::kernels::hopfield
