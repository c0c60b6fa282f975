// Turns each rank's leaves into the compressed chunks of a paving's tables, and appends those to
// the job's segments. The rows that do not fill a chunk wait, and a checkpoint has them in its
// shards.
#pragma once

#include "jobs/segments.hpp"
#include "kernels/sivia/frontier.hpp"
#include "mpi/context.hpp"
#include "store/file.hpp"

namespace tessera::prove {

// A segment holds boxes of one status. It is either the sizes of some chunks, as 32-bit numbers,
// and then those chunks; or if it has none, the last few rows of a rank as 64-bit codes.
struct SegmentTag {
  static SegmentTag of(const Segment& segment) { return {segment.tag % 4, segment.tag / 4}; }
  [[nodiscard]] std::uint64_t word() const { return 4 * chunks + status; }

  std::uint64_t status, chunks;
};

class PavingStorage {
 public:
  PavingStorage(const Context& context, std::size_t variables, Segments& segments)
      : context_(context), variables_(variables), segments_(segments) {}

  // Collective. Forgets all boxes.
  void clear();
  // A stored code has `bits`, which must stay the same until `clear`.
  void append(const kernels::Leaves& leaves, int bits);
  // Collective. Appends all whole chunks, or with `is_last` all rows. Returns the number of boxes
  // that the ranks have been given since the last call.
  std::uint64_t seal(int bits, bool is_last);

  void save(store::Writer& shard) const;
  void load(const store::Reader& shard);

 private:
  struct Table {
    kernels::Cells rows;
    std::vector<std::uint32_t> sizes;
    std::string chunks;
  };

  void encode(int status, int bits);
  void flush(int status);

  const Context& context_;
  std::size_t variables_;
  Segments& segments_;
  std::array<Table, kernels::leaf_statuses> tables_;
  std::uint64_t boxes_ = 0;
};

}  // namespace tessera::prove
