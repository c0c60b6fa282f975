// Sums the CPU ranks' histograms, so that each rank has those of its own share of the columns. A
// rank with few of a node's rows sends those, and never counts them. Otherwise it sends packed
// bins.
#pragma once

#include "learn/tree/binning.hpp"
#include "mpi/cluster.hpp"
#include "mpi/relay.hpp"

namespace tessera::tree {

// The first place of one of so many parts, which have about equally many bins.
int first_place_of(std::span<const kernel::Feature> places, int part, int parts);

class HistogramExchange {
 public:
  // It follows `layout`, whose picks may change between groups, and does not use its cells.
  HistogramExchange(Cluster& cluster, int threads, const kernel::Histograms& layout);

  // The layout with room for this rank's places alone.
  [[nodiscard]] kernel::Histograms own_layout() const;

  void begin_group(int slots);
  // Takes one of so many chunks of this rank's rows.
  void count(kernel::Backend& backend, const kernel::Rows& rows, const kernel::Route* routes,
             std::size_t chunks);
  // Collective. Writes the sums of all ranks to cells in `own_layout`.
  void merge(Sum* cells);

 private:
  struct Record;
  using Outgoing = std::span<std::string>;  // the bytes for each target of a stage

  [[nodiscard]] std::size_t first_cell(int place) const;
  [[nodiscard]] std::size_t cell_count(ItemRange places) const;
  [[nodiscard]] int threads_for(std::size_t cells) const { return cells < 1 << 15 ? 1 : threads_; }
  [[nodiscard]] bool has_narrow_terms() const;
  [[nodiscard]] int min_counted_rows() const;
  // Calls `write(slot, outgoing)` for all slots, on so many threads.
  template <class Write>
  void write_slots(int threads, const Write& write);
  void append_rows(const kernel::Rows& rows, const kernel::Sorted& sorted, int slot,
                   Outgoing to) const;
  // `cells` begin at the place `first`.
  void append_bins(const RelayStage::Partner& target, int slot, const Sum* cells, int first,
                   std::string& to) const;
  void flush(int slot);
  // Returns each slot's records, which last until the next call.
  std::vector<std::vector<Record>> run(const RelayStage& stage);
  void sum(std::span<const Record> records, ItemRange places, Sum* cells) const;

  Cluster& cluster_;
  int threads_;
  const kernel::Histograms& layout_;
  std::vector<RelayStage> stages_;
  std::vector<kernel::Feature> own_places_;
  // A slot has a whole histogram only while it is being counted, so one usually serves for all.
  std::vector<std::vector<Sum>> counted_;
  std::vector<Sum> spare_;
  std::vector<std::string> outgoing_, incoming_;
};

}  // namespace tessera::tree
