// Grows a tree builder level by level. For each group of nodes, every rank counts its own rows; the
// histograms are then merged and searched, and all ranks learn the splits.
#pragma once

#include <deque>

#include "core/stopwatch.hpp"
#include "jobs/job.hpp"
#include "learn/tree/builder.hpp"
#include "learn/tree/exchange.hpp"
#include "learn/tree/row_store.hpp"
#include "learn/tree/sketch_pass.hpp"
#include "mpi/context.hpp"

namespace tessera::tree {

class Grower {
 public:
  // Gives a chunk of the row store with the terms to count, which in an ensemble are gradients.
  using Fetch = std::function<kernel::Rows(std::size_t chunk)>;

  // It takes under half of the context's memory. Throws InputError if two nodes' histograms need
  // more. Streaming histograms need `blocks`.
  Grower(Context& context, TreeBuilder& builder, kernel::Backend& backend, const RowStore& rows,
         Fetch fetch, Seconds& seconds, const RowBlocks* blocks = nullptr);

  // Takes up the tree builder as it is now, and the scale too.
  void restart();
  // Once it is done, this returns a route on the device for each of the tree builder's nodes.
  const kernel::Route* routes();

  [[nodiscard]] bool done() const { return groups_.empty(); }
  [[nodiscard]] bool is_counting() const {
    return !done() && !groups_.front().is_small && next_chunk_ < rows_.chunks();
  }
  void count_chunk();
  // Collective, once no rank is counting.
  void settle();

  // With sketches: how far this rank is in the pass under way, from 0 to below 1, and that state.
  [[nodiscard]] double pass_share() const;
  void save_pass(store::Writer& shard) const;
  // It must be called within store::check_intact. The shard is this rank's.
  void load_pass(const store::Reader& shard);

 private:
  // Nodes by slot: first those that are counted, and then those found from their sibling.
  struct Group {
    std::vector<int> nodes;
    std::vector<kernel::SiblingPair> siblings;
    bool is_small = false;  // so that its rows are searched, and not counted
    [[nodiscard]] int counted() const { return static_cast<int>(nodes.size() - siblings.size()); }
  };

  [[nodiscard]] std::size_t slots_that_fit();
  struct PassLayout;
  [[nodiscard]] PassLayout pass_layout(std::size_t chunks_done) const;
  [[nodiscard]] kernel::Histograms searched_layout() const;
  void reserve(std::size_t slots);
  [[nodiscard]] Sum max_small_rows() const;
  // Moves the small nodes from `open` to a group, where that pays.
  void group_small_nodes(std::vector<int>& open);
  void plan();
  void update_routes(std::span<const int> counted);
  void begin_group();
  void merge();
  void scatter_on_gpus();

  [[nodiscard]] std::size_t finding_bytes() const;
  [[nodiscard]] std::string search();
  void agree_on(std::string& findings) const;
  void record(const std::string& findings);
  // The places that a rank searches start here.
  [[nodiscard]] int first_place(int rank) const;
  [[nodiscard]] std::size_t first_cell(int rank) const;

  template <class T>
  const T* upload(kernels::Buffer<T>& buffer, const std::vector<T>& values) const {
    if (buffer.size() < values.size())  // with room for the next levels
      room_in(buffer, device_, std::max<std::size_t>(4 * values.size(), 4096));
    return upload_to(buffer, device_, values);
  }

  Context& context_;
  TreeBuilder& builder_;
  const kernels::Device& device_ = context_.device();
  const Settings& settings_ = builder_.settings();
  const Scale& scale_ = builder_.scale();
  const Binning& binning_ = builder_.binning();
  std::vector<kernel::Feature> places_ = binning_.places(builder_.picks());
  kernel::Backend& backend_;
  const RowStore& rows_;
  Fetch fetch_;
  Seconds& seconds_;
  kernel::SplitCriteria criteria_;
  bool scatters_;
  bool subtracts_;
  bool has_categories_;

  kernels::Buffer<kernel::Feature> features_, device_places_;
  kernels::Buffer<int> feature_places_, placed_;
  kernel::Histograms histograms_;
  std::unique_ptr<SketchPass> sketches_;
  std::size_t max_slots_;
  std::optional<HistogramExchange> exchange_;  // It scatters on a CPU.
  kernels::Buffer<Sum> cells_, parents_, packed_, totals_, scratch_;
  kernels::Buffer<kernel::Candidate> candidates_;
  kernels::Buffer<std::byte> found_;  // the splits, and then their left sums
  kernels::Buffer<kernel::Route> routes_;
  kernels::Buffer<int> picks_;

  kernels::Buffer<double> edges_;

  std::deque<Group> groups_;
  int first_stale_ = 0;  // of the routes
  bool keeps_level_ = false;
  std::map<int, int> parent_slots_;
  std::size_t next_chunk_ = 0;
};

// A job's step, for a Grower or an EnsembleTrainer. It also follows each `settle`, so that a short
// pass is over by the job's next allreduce.
template <class Counter>
void count_for_a_while(Counter& counter) {
  for (const Stopwatch taken; counter.is_counting() && taken.seconds() < 0.15;)
    counter.count_chunk();
}

}  // namespace tessera::tree
