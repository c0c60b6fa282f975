// Fits a frontier's buffers to the memory allowed, and picks its implementation.
#include "kernels/sivia/frontier.hpp"

#include <bit>

#include "core/error.hpp"
#include "core/text.hpp"
#include "kernels/sivia/backend.hpp"
#include "kernels/sivia/region.hpp"

namespace tessera::kernels {
namespace {

struct Tuning {
  int batch;
  double operations;  // the most in one batch, so that a step stays short
  int leaves_per_box;
  int tally_copies;
};

// A CPU batch stays in cache; a GPU batch hides the launches between batches, and no more,
// as the pending boxes that a checkpoint must save grow with it.
constexpr Tuning cpu_tuning{256, 2e8, 16, 2};
constexpr Tuning gpu_tuning{1 << 18, 2e11, max_peels, 33};

template <class T>
StackSizes fit_sizes(const Device& device, const FrontierPlan<T>& plan) {
  const Tuning tuning = device.gpu ? gpu_tuning : cpu_tuning;
  const EnclosureShape shape = plan.enclosure->shape();
  const int deepest = plan.deepest;
  const int smallest = std::max(32, 1 << plan.fan_bits);
  const double effort = device.gpu && sizeof(T) == 8 ? device.gpu->info().double_slowdown / 2.0 : 1;
  int batch = tuning.batch;
  while (batch > smallest && batch * shape.operations * effort > tuning.operations) batch /= 2;
  for (;; batch /= 2) {
    // Room for 64 batches. A pass deeper than that only takes smaller ones.
    const auto stack = static_cast<std::int64_t>(
        std::bit_ceil<std::uint64_t>(batch * std::uint64_t{32} + deepest + 2));
    const StackSizes sizes{batch, stack, batch * tuning.leaves_per_box};
    const double n = shape.variables + 1;
    const double region_words = plan.fan_bits > 0 ? 0 : region_width(shape.variables, shape.weighs);
    const double bytes = (sizeof(T) * (n * static_cast<double>(stack) +
                                       batch * (2 * n + shape.bound_rows() + shape.scratch_rows)) +
                          sizeof(std::uint64_t) * ((2 * n + region_words) * sizes.leaves +
                                                   tuning.tally_copies * tally_words(deepest))) *
                         (device.gpu ? 1 : device.threads);
    if (bytes <= static_cast<double>(plan.memory)) return sizes;
    if (batch == smallest) {
      throw InputError("this job needs at least " + format_size(bytes * 1.01) +
                       " a rank, but has " + format_size(static_cast<double>(plan.memory)) +
                       "; raise --memory" +
                       (device.gpu || device.threads == 1 ? "" : " or lower --threads"));
    }
  }
}

}  // namespace

template <class T>
std::unique_ptr<Frontier> make_frontier(const Device& device, FrontierPlan<T> plan) {
  const StackSizes sizes = fit_sizes(device, plan);
  if constexpr (has_cuda) {
    if (device.gpu) return make_cuda_frontier(device, std::move(plan), sizes);
  }
  return make_cpu_frontier(device, std::move(plan), sizes);
}

template std::unique_ptr<Frontier> make_frontier(const Device&, FrontierPlan<float>);
template std::unique_ptr<Frontier> make_frontier(const Device&, FrontierPlan<double>);

}  // namespace tessera::kernels
