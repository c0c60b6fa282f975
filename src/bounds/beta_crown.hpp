// Lower bounds on a graph over subproblems that split its neurons, with optimised slopes and
// multipliers (kernels/dual/). A column's results depend on nothing but that column, and have the
// same bits on every device.
#pragma once

#include "bounds/relaxed_graph.hpp"

namespace tessera {

// A relaxed graph's layers on a device. Any number of threads may read them.
class DeviceLayers {
 public:
  struct Layer {
    kernels::Buffer<kernels::dual::Neuron<float>> near;
    kernels::Buffer<kernels::dual::Neuron<double>> exact;
    kernels::Buffer<kernels::dual::Errors> errors;
    kernels::Buffer<kernels::dual::Slot> slots;
  };

  struct Node {
    std::vector<Layer> layers;
    std::uint64_t revision = 0;
    int slots = 0;
    bool is_merged = false, has_biases = false;
  };

  explicit DeviceLayers(std::shared_ptr<const DeviceGraph> graph)
      : graph_(std::move(graph)), nodes_(graph_->nodes.size()) {}

  // Copies what has changed in the nodes up to `last`.
  void update(const RelaxedGraph& relaxed, Graph::Id last);

  [[nodiscard]] const DeviceGraph& graph() const { return *graph_; }
  [[nodiscard]] const Node& node(Graph::Id id) const { return nodes_[id]; }

 private:
  std::shared_ptr<const DeviceGraph> graph_;
  std::vector<Node> nodes_;
};

// It holds the memory for one thread, or for a GPU.
class BetaCrown {
 public:
  using Unit = kernels::dual::Unit;

  struct Batch {
    Graph::Id node = 0;  // whose neurons the constraints are on
    int iterations = 0;
    bool chooses = false;  // whether the results are to name a split
    int constraints_each = 1;
    // A record has a unit for each constraint, and then those of the slots up to that node.
    std::span<const Unit> records = {};
    std::size_t record_pitch = 0;
    std::vector<kernels::dual::Column> columns = {};
    std::vector<kernels::dual::Constraint> constraints = {};
    float decay = 1;       // The steps shrink by about e to this power from the first to the last.
    float input_rate = 1;  // a factor of the inputs' steps
  };

  explicit BetaCrown(const DeviceLayers& layers) : layers_(layers) {}

  // The device memory for each column, with records of that pitch.
  static std::size_t bytes_per_column(const RelaxedGraph& relaxed, const Batch& batch);

  // Once `halt` is set, it returns soon, and its results mean nothing. On a GPU it may throw
  // Interrupted.
  const std::vector<kernels::dual::Result>& bound(Batch batch, const volatile int* halt);
  // After that, writes a new record for each of these columns, with the batch's pitch.
  void save(const std::vector<int>& columns, std::span<Unit> records);
  // And this gives the relaxed problem's solution, in coordinates from -1 to 1: a row for each
  // input, with all columns and then padding.
  [[nodiscard]] std::vector<float> solutions() const;

 private:
  class Run;

  const DeviceLayers& layers_;
  Batch batch_;
  int columns_ = 0;
  kernels::Buffer<float> rows_;
  kernels::Buffer<double> work_;
  kernels::Buffer<Unit> records_;
  kernels::Buffer<kernels::dual::Column> choices_;
  kernels::Buffer<kernels::dual::Constraint> constraints_;
  kernels::Buffer<kernels::dual::Result> found_;
  kernels::Buffer<int> list_;
  std::vector<kernels::dual::Result> results_;
};

}  // namespace tessera
