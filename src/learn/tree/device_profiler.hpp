// Checks and samples a table's features where they lie, on a GPU.
#pragma once

#include <mutex>

#include "datasets/profile.hpp"
#include "kernels/device/device.hpp"
#include "kernels/tree/measure_rule.hpp"

namespace tessera::tree {

class DeviceProfiler final : public datasets::FeatureProfiler {
 public:
  DeviceProfiler(const kernels::Device& device, std::size_t width);

  std::vector<double> add(const datasets::Batch& batch, std::span<const std::uint32_t> rows,
                          std::span<const std::uint32_t> sampled) override;
  std::vector<datasets::FeatureSummary> finish() override;

 private:
  kernels::Device device_;
  std::mutex mutex_;
  kernels::Buffer<kernels::tree::ColumnTally> tallies_;
  kernels::Buffer<std::uint32_t> rows_;
  kernels::Buffer<double> sample_;
};

}  // namespace tessera::tree
