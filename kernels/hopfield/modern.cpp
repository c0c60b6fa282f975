#include "kernels/hopfield/modern_rule.hpp"
#include "kernels/hopfield/network.hpp"

namespace tessera::kernels::hopfield {
namespace {

constexpr int tile = Attend::tile;

int padded(int count) { return (count + tile - 1) / tile * tile; }

std::vector<float> restrided(std::span<const float> rows, std::size_t from, std::size_t to) {
  std::vector<float> made(rows.size() / from * to);
  for (std::size_t row = 0; row < rows.size() / from; ++row)
    std::copy_n(&rows[row * from], std::min(from, to), &made[row * to]);
  return made;
}

}  // namespace

ModernNetwork::ModernNetwork(const Device& device, int neurons, std::span<const float> patterns)
    : device_(device),
      neurons_(neurons),
      patterns_(static_cast<int>(patterns.size() / neurons)),
      by_pattern_(device, restrided(patterns, neurons, padded(neurons))),
      zeros_(device, std::vector<float>(patterns_)) {
  std::vector<float> by_neuron(std::size_t{1} * padded(patterns_) * neurons);
  std::vector<float> squares(patterns_);
  for (std::size_t p = 0; p < squares.size(); ++p) {
    for (int i = 0; i < neurons; ++i) {
      const float x = patterns[p * neurons + i];
      by_neuron[(p / tile * neurons + i) * tile + p % tile] = x;
      squares[p] += x * x;
    }
  }
  by_neuron_ = {device, by_neuron};
  squares_ = {device, squares};
}

std::vector<Ending> ModernNetwork::recall(std::vector<float>& states, const Settings& settings) {
  const auto probes = static_cast<long long>(states.size() / neurons_);
  const std::vector<float> spaced = restrided(states, neurons_, padded(neurons_));
  const View<Ending> endings = room_in(endings_, device_, probes);
  Attend step{neurons_,
              patterns_,
              padded(neurons_),
              padded(patterns_),
              by_pattern_.data(),
              by_neuron_.data(),
              settings.by_dot ? squares_.data() : zeros_.data(),
              !settings.by_dot,
              settings.beta,
              settings.tolerance,
              settings.steps,
              upload_to(states_, device_, spaced),
              endings.data,
              probes,
              Attend::places,
              nullptr};
  Teams teams = Teams::for_tasks(device_, std::max(neurons_, patterns_), 4 * step.scratch_each());
  step.probes_each = std::max(step.probes_each, probes / teams.count / 4);
  const long long tasks = (probes + step.probes_each - 1) / step.probes_each;
  teams.count = static_cast<int>(std::clamp<long long>(tasks, 1, teams.count));
  step.scratch = room_in(scratch_, device_, teams.count * step.scratch_each()).data;
  run_tasks(device_, teams, tasks, step);
  states = restrided(device_.download(states_.view().slice(0, spaced.size())), padded(neurons_),
                     neurons_);
  return device_.download(endings);
}

}  // namespace tessera::kernels::hopfield
