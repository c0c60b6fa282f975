// One pass over the rows with sketches. Each block of rows gets its own, and those are merged in
// pairs, up a binary tree over the blocks. So the result is the same for any ranks and devices.
#pragma once

#include "learn/tree/row_blocks.hpp"
#include "learn/tree/row_store.hpp"
#include "store/file.hpp"

namespace tessera::tree {

class SketchPass {
 public:
  // `shape` has the capacity, the features and the classes.
  SketchPass(const kernels::Device& device, Cluster& cluster, kernel::Backend& backend,
             const RowBlocks& blocks, kernel::Sketches shape);

  // The least memory for one node.
  [[nodiscard]] std::size_t slot_bytes() const;
  // It may use the memory of `max_slots`.
  void begin(int slots, std::size_t max_slots);
  // Takes this rank's next rows.
  void add(const kernel::Rows& rows, const kernel::Route* routes,
           const kernel::Histograms& histograms);
  // Collective. Afterwards the root can call `estimate`.
  void merge();
  void estimate(const kernel::Histograms& histograms, double* edges);

  void save(store::Writer& shard) const;
  // It must be called within store::check_intact, just after `begin`. Returns false if the shard's
  // pass had other blocks.
  bool load(const store::Reader& shard, std::uint64_t rows_done);

 private:
  // The sketches of `count` blocks from `first` on are in the set of that number.
  struct Subtree {
    void fields(Archive& a) { a("count", count); }
    int first = 0, count = 0, set = 0;
  };
  struct Saved;

  [[nodiscard]] int least_sets() const;
  int take_set();
  void push(Subtree added);
  void close_finished_blocks();
  [[nodiscard]] std::vector<std::uint64_t> packed(int set) const;
  // Fills a fresh set from the start of `words`, and moves past what it has used.
  int unpack(std::span<const std::uint64_t>& words);

  kernels::Device device_;
  Cluster& cluster_;
  kernel::Backend& backend_;
  const RowBlocks& blocks_;
  int first_block_;
  std::vector<std::uint64_t> ends_;  // of each of this rank's blocks, among its rows
  kernel::Sketches sketches_;
  kernels::Buffer<kernel::Centroid> centroids_;
  kernels::Buffer<int> sizes_;
  kernels::Buffer<kernel::RowRun> runs_;

  std::vector<int> free_sets_;
  int at_once_ = 1;              // blocks
  std::vector<Subtree> merged_;  // in order
  std::vector<int> open_;        // the sets of the blocks under way
  std::size_t closed_ = 0;       // blocks
  std::uint64_t rows_done_ = 0;
};

}  // namespace tessera::tree
