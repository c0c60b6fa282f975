// The base paving: the leaves of the search's first rounds, which the ranks keep in memory. Its
// open leaves are the regions, from which all later work starts.
#pragma once

#include <memory_resource>
#include "kernels/sivia/frontier.hpp"
#include "prove/tally.hpp"
#include "store/file.hpp"
#include "store/mapped.hpp"

namespace tessera::prove {

// The base paving is full once the ranks together hold about so many words of it.
inline constexpr std::uint64_t base_words = 1 << 22;

// Each leaf has a key, which is a hash of its box. A range of keys is thus a random sample of the
// paving, and the same on any ranks.
struct Keys {
  static constexpr std::uint64_t all = std::uint64_t{1} << 32;

  [[nodiscard]] bool holds(std::uint64_t key) const { return key - first < end - first; }
  [[nodiscard]] double share() const { return static_cast<double>(end - first) / all; }

  std::uint64_t first = 0, end = all;
};

// What a pass takes from the base paving.
struct Selection {
  Keys keys;
  int level = 0;           // A region is split if its level is below this, and
  int depth = 0;           // its depth below this.
  int deepest_shown = -1;  // The leaves that are not split are handed over too, down to this depth.
};

// This rank's part of it.
class BasePaving {
 public:
  struct Start {
    [[nodiscard]] kernels::Leaves leaves() { return {shown[0], shown[1], shown[2], {}}; }

    std::array<kernels::Cells, kernels::leaf_statuses> shown;  // with the halves peeled off those
    Tally split, left, peeled;  // the regions that are split, the others, and those halves
  };

  // It keeps at most about `memory` bytes in memory, and the rest in temporary files.
  BasePaving(std::size_t variables, Weighing weighing, int deepest, std::size_t memory);

  void add(const kernels::Leaves& leaves);
  void clear();
  // These two add the children of the regions that they split to `pending`. The first is for a pass
  // whose leaves will take the place of those regions. Their peeled halves
  // are added at once, and `shown` and `left` stay empty.
  Start take(const Selection& selection, kernels::Cells& pending);
  [[nodiscard]] Start start(const Selection& selection, kernels::Cells& pending) const;

  [[nodiscard]] Tally regions_in(Keys keys) const;
  // It is INT_MAX if there is no region.
  [[nodiscard]] int lowest_level() const;

  void save(store::Writer& shard) const;
  // Adds the leaves in a shard, and checks that each can be one.
  void load(const store::Reader& shard);

 private:
  [[nodiscard]] std::span<const std::uint64_t> box_at(std::size_t region) const {
    return {&regions_[region * width_], variables_};
  }
  [[nodiscard]] bool can_hold(std::span<const std::uint64_t> box, bool is_region) const;
  template <class Visit>
  void visit_regions(Keys keys, int below_level, const Visit& visit) const;
  void split(std::span<const std::uint64_t> box, int deepest, bool shows, Start& start,
             kernels::Cells& pending) const;

  std::size_t variables_, width_;
  Weighing weighing_;
  int deepest_;
  using Words = std::pmr::vector<std::uint64_t>;

  store::SpillingMemory memory_;
  std::pmr::vector<Words> closed_, closed_keys_;  // for each status
  Words regions_;
  Words orders_;  // For each region, its level times 2^32 plus its key.
};

}  // namespace tessera::prove
