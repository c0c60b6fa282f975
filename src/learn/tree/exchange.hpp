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
  // It follows `histograms`, whose cells and picks may change between groups.
  HistogramExchange(Cluster& cluster, int threads, const kernel::Histograms& histograms);

  // The cells need not be zero.
  void begin_group(int slots);
  // Takes one of so many chunks of this rank's rows.
  void count(kernel::Backend& backend, const kernel::Rows& rows, const kernel::Route* routes,
             std::size_t chunks);
  // Collective.
  void merge();

 private:
  [[nodiscard]] std::span<Sum> cells_of(int slot, ItemRange places) const;
  [[nodiscard]] bool has_narrow_terms() const;
  [[nodiscard]] int min_counted_rows() const;
  // Calls `write(slot, bytes for each target)` for all slots, on all threads.
  template <class Write>
  void write_slots(const RelayStage& stage, const Write& write);
  void append_rows(const kernel::Rows& rows, const kernel::Sorted& sorted, int slot,
                   std::span<std::string> to) const;
  void add_rows(std::string_view bytes, int count, int slot, ItemRange places) const;
  void run(const RelayStage& stage, ItemRange held_before);

  Cluster& cluster_;
  int threads_;
  const kernel::Histograms& histograms_;
  std::vector<RelayStage> stages_;
  std::vector<std::uint8_t> has_cells_;  // whether a slot has sums, in the places that are held
  std::vector<std::string> outgoing_, incoming_;  // for each partner in the stage under way
};

}  // namespace tessera::tree
