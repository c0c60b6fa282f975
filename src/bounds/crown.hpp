// Linear bounds on a graph's outputs over a batch of boxes, by back-substitution (CROWN). A box's
// bounds depend on nothing but that box, and have the same bits on every device.
#pragma once

#include "bounds/device_graph.hpp"
#include "kernels/graph/backward.hpp"

namespace tessera {

class Crown {
 public:
  // `adaptive` gives the tightest bound on one side. With `parallel`, the lower and the upper bound
  // have the same slopes, which suits volumes. `none` leaves interval arithmetic.
  enum class Slopes : std::uint8_t { adaptive, parallel, none };

  // The memory for one batch, which is on the device. Threads each need their own.
  struct Batch {
    double* memory;
    int boxes;                           // There must be a valid box in each padded column.
    const volatile int* halt = nullptr;  // as in kernels::Batch, on a CPU
  };

  // In no box do more than so many inputs have a variable (kernels::graph::SideRow).
  Crown(std::shared_ptr<const DeviceGraph> graph, Slopes slopes, int variables);

  [[nodiscard]] const DeviceGraph& graph() const { return *graph_; }
  // The doubles of memory for each box of a batch whose size is padded.
  [[nodiscard]] std::size_t words_per_box() const { return words_; }
  // About the multiplications for a box with so many objectives.
  [[nodiscard]] double operations(int objectives) const;
  [[nodiscard]] int plane_words() const { return kernels::graph::PlaneWord::slopes + 2 * inputs_; }

  // The caller writes the boxes' ends and variables here first.
  [[nodiscard]] kernels::graph::Neurons sides(const Batch& batch) const;
  // Relaxes every neuron over each box.
  void relax(const Batch& batch) const;
  // After that, this has 1 for each box on which some neuron may be undefined, and else 0.
  [[nodiscard]] double* partial(const Batch& batch) const;
  // And this writes a row of `planes` for each objective. Their lists must be padded.
  void bound(const Batch& batch, kernels::graph::Objectives objectives, int count,
             double* planes) const;

 private:
  class Run;

  struct Plan {
    std::size_t relaxation = 0;  // where its rows start, in words for each box
    int rows = 0;                // of its relaxation
    int max_loose = 0;           // how many of a box's neurons may be substituted back
    bool needs_kink = true;
    double pass_cost = 0;  // of one objective
  };

  std::shared_ptr<const DeviceGraph> graph_;
  Slopes slopes_;
  int inputs_, variables_;
  int columns_per_box_;  // A backward pass has room for so many objectives at once.
  std::vector<Plan> plans_;
  // Where each array starts, in words for each box.
  std::size_t values_ = 0, coefficients_ = 0, sums_ = 0, list_ = 0, list_words_ = 0, words_ = 0;
};

}  // namespace tessera
