// A dense network's weights on a device, and the passes forward and back over a block of rows. They
// give the same bits on every device.
#pragma once

#include <vector>

#include "kernels/mlp/backend.hpp"

namespace tessera::kernels::mlp {

// In checkpoints and on the host, a unit's weights and its bias are padded to a multiple of 4.
inline int stride_for(int inputs) { return (inputs + 4) / 4 * 4; }

inline int micro_batches_in(int rows) { return (rows - 1) / micro_batch + 1; }

struct Stage {
  int inputs = 0, outputs = 0;
  Shape shape = Shape::identity;

  [[nodiscard]] std::size_t size() const { return std::size_t{1} * outputs * stride_for(inputs); }
  // On a device, a unit's weights and a row's inputs are padded to this many.
  [[nodiscard]] int pitch() const { return padded(inputs + 1); }
};

std::size_t weight_count(const std::vector<Stage>& stages);

// `T` is float or double. Wherever it takes `count` rows, it reads `padded(count)` of them.
template <class T>
class Net {
 public:
  // It takes up to `capacity` rows at once, which must be a multiple of `micro_batch`.
  Net(const Device& device, std::vector<Stage> stages, const std::vector<double>& start,
      int capacity);

  // Returns a capacity that keeps the device busy in little memory.
  static int usual_capacity(const Device& device, const std::vector<Stage>& stages);

  Buffer<T> weights;  // stage after stage

  // These move numbers that are laid out as the weights are, between the host and the device.
  void upload(const std::vector<double>& from, const Buffer<T>& to) const;
  [[nodiscard]] std::vector<double> download(const Buffer<T>& from) const;

  [[nodiscard]] const std::vector<Stage>& stages() const { return stages_; }
  [[nodiscard]] int capacity() const { return capacity_; }
  [[nodiscard]] Matrix<T> deltas(std::size_t stage) const { return matrix(deltas_[stage]); }
  [[nodiscard]] Matrix<T> values(std::size_t stage) const { return matrix(values_[stage]); }

  // Stops before the last activation. The caller completes and runs the step that is returned.
  Finish<T> forward(const T* rows, int count) const;
  // Finds the deltas of the other stages from those of the last.
  void backward(int count) const;
  // Computes each micro-batch's gradient of the loss, with the labels and row weights in `last`.
  // The gradients follow one another in `to`. If there are several, each must have all its rows.
  void differentiate(const T* rows, int count, Finish<T> last, T* to) const;

  [[nodiscard]] std::vector<T> losses(const T* rows, const T* labels, int count, Loss loss,
                                      int label_pitch = 1) const;
  // Returns the outputs row by row.
  [[nodiscard]] std::vector<double> outputs(const T* rows, int count) const;

 private:
  // Rows that are a power of two apart would compete for the same lines of a cache.
  [[nodiscard]] Matrix<T> matrix(const Buffer<T>& of) const {
    return {of.data(), capacity_ + padded(1)};
  }

  Device device_;
  std::vector<Stage> stages_;
  std::vector<std::size_t> firsts_;  // each stage's first weight
  int capacity_;
  std::vector<Buffer<T>> values_, deltas_;
  Buffer<T> losses_;
  // A stage's gradients are one tiled product, with a group for each micro-batch.
  Buffer<int> starts_, targets_;
  Buffer<Tile> tiles_;
};

}  // namespace tessera::kernels::mlp
