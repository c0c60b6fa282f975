// The pending boxes of one rank, on its device, and the work of settling them depth-first.
#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <vector>

#include "kernels/device/device.hpp"
#include "kernels/sivia/pass.hpp"

namespace tessera::kernels {

// Boxes on the host: a row of 52-bit codes for each. A pending box also has its inherited word.
using Cells = std::vector<std::uint64_t>;

// The leaves of each status, and then the regions.
inline constexpr int kept_regions = leaf_statuses, kept_kinds = leaf_statuses + 1;
using Leaves = std::array<std::span<std::uint64_t>, kept_kinds>;

class Frontier {
 public:
  virtual ~Frontier() = default;

  // Forgets the tally and the pending boxes. No box of the pass may be deeper than `pass.depth`.
  virtual void begin(const Pass& pass) = 0;
  // Settles boxes for a few milliseconds, or one batch if that takes longer. If it is interrupted
  // (core/interrupt.hpp), that batch stays pending.
  // With `briefly`, a CPU returns sooner, as other ranks may be waiting for some of its boxes.
  virtual void advance(bool briefly) = 0;

  // The boxes that the device evaluates at once, and the rough cost of one.
  [[nodiscard]] virtual std::size_t batch_size() const = 0;
  [[nodiscard]] virtual double operations() const = 0;
  [[nodiscard]] virtual std::size_t pending() const = 0;
  // How many more pending boxes it would take now to keep the device busy.
  [[nodiscard]] virtual std::size_t appetite() const = 0;
  virtual void push(std::span<const std::uint64_t> boxes) = 0;
  // Gives up to half the pending boxes, from the oldest, which hold the most work.
  virtual Cells give_away() = 0;
  // Shows all pending boxes, a batch or so at a time. `look` may change its copy.
  virtual void visit_pending(const std::function<void(Cells&)>& look) = 0;

  // The tally since `begin` or `clear_tally`, in the device's memory. The caller may sum it over
  // ranks in place, and must clear it afterwards.
  virtual View<std::uint64_t> tally() = 0;
  virtual void clear_tally() = 0;
  // The leaves settled since the last call, if the pass keeps them. Call after each `advance`.
  // They last until the next call, and the caller may change them.
  virtual Leaves take_leaves() = 0;
};

template <class T>
struct FrontierPlan {
  std::unique_ptr<EnclosureKernel<T>> enclosure;
  std::vector<TargetInterval<T>> targets;
  std::vector<Gate> gates;
  std::vector<int> halvings;  // the most that each variable allows
  int deepest = 0;            // the maximum depth of a box in any pass
  bool cuts = true;
  bool goes_by_gap = false;
  bool follows_effects = false;
  bool contracts = false;
  int fan_bits = 0;  // the most that any pass will use
  std::size_t memory = 0;
};

// Throws InputError if `plan.memory` is too little.
template <class T>
std::unique_ptr<Frontier> make_frontier(const Device& device, FrontierPlan<T> plan);

// For each of `points`, a row of 52-bit codes, the inner box of the pass that holds it, or else
// nothing. A box's status depends on no other's, so only those on the way to it are evaluated. The
// plan must be for the CPU.
template <class T>
std::vector<Cells> inner_boxes_at(const FrontierPlan<T>& plan, Pass pass, const Cells& points);

// Returns an inner box within `box`, or nothing if none is found soon. Of the parts made so far,
// the one with the largest proved share is halved next. The plan must be a CPU's, without
// contraction.
Cells inner_box_within(const FrontierPlan<double>& plan, const Cells& box);

}  // namespace tessera::kernels
