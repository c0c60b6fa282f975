#include "learn/tree/device_profiler.hpp"

#include <bit>

#include "kernels/device/tasks.hpp"

namespace tessera::tree {

namespace kernel = kernels::tree;

DeviceProfiler::DeviceProfiler(const kernels::Device& device, std::size_t width)
    : device_(device), tallies_(device, width) {
  device_.zero(tallies_.view());
}

// The threads that call it take turns on the device's one stream.
std::vector<double> DeviceProfiler::add(const datasets::Batch& batch,
                                        std::span<const std::uint32_t> rows,
                                        std::span<const std::uint32_t> sampled) {
  std::vector<std::uint32_t> both(rows.begin(), rows.end());
  both.insert(both.end(), sampled.begin(), sampled.end());
  const std::lock_guard lock(mutex_);
  static_cast<void>(device_.aside());  // which makes the GPU current for this thread
  room_in(rows_, device_, 2 * batch.rows);
  const std::uint32_t* listed = upload_to(rows_, device_, both);
  const std::size_t count = sampled.size() * batch.width;
  const View<double> sample = room_in(sample_, device_, std::bit_ceil(count)).slice(0, count);
  const auto teams = kernels::Teams::for_tasks(device_, static_cast<long long>(batch.width));
  const auto width = static_cast<int>(batch.width);
  batch.with_cells([&]<class T>(const T* cells) {
    if constexpr (std::is_floating_point_v<T>) {
      using Measure = kernel::Measure<T>;
      run_tasks(device_, teams, (std::ssize(rows) + Measure::run - 1) / Measure::run,
                Measure{cells, width, listed, static_cast<int>(rows.size()), tallies_.data()});
      run_tasks(device_, teams, std::ssize(sampled),
                kernel::GatherRows<T>{cells, width, listed + rows.size(), sample.data});
    }
  });
  return device_.download(sample);
}

std::vector<datasets::FeatureSummary> DeviceProfiler::finish() {
  std::vector<datasets::FeatureSummary> all;
  for (const kernel::ColumnTally& tally : device_.download(tallies_.view())) {
    const auto value_of = [](kernel::Sum key) {
      return key == 0 ? -HUGE_VAL : kernel::value_of_key(key);
    };
    const auto count = [](kernel::Sum sum) { return static_cast<std::uint64_t>(sum); };
    all.push_back({count(tally.not_zero), count(tally.missing), count(tally.not_bit),
                   -value_of(tally.most_negated), value_of(tally.most)});
    for (const kernel::Sum bits : tally.values) {
      if (bits != 0) all.back().values.push_back(std::bit_cast<double>(bits));
    }
  }
  return all;
}

}  // namespace tessera::tree
