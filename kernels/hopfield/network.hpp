// Hopfield networks on a device.
#pragma once

#include <span>
#include <vector>

#include "kernels/device/bits.hpp"
#include "kernels/device/tasks.hpp"
#include "kernels/hopfield/ending.hpp"

namespace tessera::kernels::hopfield {

// A symmetric matrix with a zero diagonal, in rows of 64 * words_for(neurons). No row's absolute
// values sum past 2^30, so every field is exact.
struct Weights {
  std::vector<int> values;
  double unit = 0;
};

// Patterns and states are rows of words_for(neurons) words.
class BinaryNetwork {
 public:
  static constexpr double max_hebbian_cells = 1 << 30;  // patterns x neurons, so sums fit 32 bits

  // Without weights, it follows Hebb's rule.
  BinaryNetwork(const Device& device, int neurons, std::span<const BitWord> patterns,
                const Weights& weights = {});

  // Each state becomes the one that it ends in. If `known` is not empty, it has a row for each too,
  // and the other neurons are first set from the field of those.
  std::vector<Ending> recall(std::vector<BitWord>& states, const std::vector<BitWord>& known,
                             const Method& method, std::uint64_t first_probe);
  // As `recall`, for complete states on the device. The endings stay there until the next call.
  View<Ending> settle(View<BitWord> states, const Method& method, std::uint64_t first_probe,
                      const BitWord* known = nullptr);

 private:
  Device device_;
  int neurons_, patterns_;
  double unit_;
  Buffer<BitWord> by_pattern_, by_neuron_, states_, known_, rows_;
  Buffer<int> weights_, ones_, integers_;
  Buffer<Ending> endings_;
};

// Learns a matrix a pattern at a time, by the rule of Storkey ("Increasing the capacity of a
// Hopfield network without sacrificing functionality"), or as the projection on the patterns' span.
class MatrixLearner {
 public:
  MatrixLearner(const Device& device, int neurons, bool storkey);

  static double bytes_for(double neurons) { return 8 * (neurons + 64) * (neurons + 64); }

  void learn(std::span<const BitWord> patterns);
  [[nodiscard]] Weights weights() const;

  // This is the learner's whole state, a square matrix of side `stride()`.
  [[nodiscard]] View<double> matrix() const { return matrix_.view(); }
  [[nodiscard]] int stride() const { return stride_; }

 private:
  Device device_;
  int neurons_, stride_;
  bool storkey_;
  Buffer<double> matrix_, vectors_, field_;
};

class ModernNetwork {
 public:
  struct Settings {
    float beta;
    float tolerance;  // a state is stable once no value would move further
    bool by_dot;      // whether similarity is the dot product, and not closeness
    int steps;
  };

  ModernNetwork(const Device& device, int neurons, std::span<const float> patterns);

  // Works as BinaryNetwork::recall does, with NaN for unknown values.
  std::vector<Ending> recall(std::vector<float>& states, const Settings& settings);

 private:
  Device device_;
  int neurons_, patterns_;
  Buffer<float> by_pattern_, by_neuron_, zeros_, squares_, states_, scratch_;
  Buffer<Ending> endings_;
};

}  // namespace tessera::kernels::hopfield
