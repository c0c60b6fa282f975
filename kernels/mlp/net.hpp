// A dense network's weights on a device, and the passes forward and back over a block of rows.
#pragma once

#include <vector>

#include "kernels/mlp/backend.hpp"

namespace tessera::kernels::mlp {

struct Stage {
  int inputs = 0, outputs = 0;
  Shape shape = Shape::identity;

  // Its weights are a row of `stride_for(inputs)` for each output.
  [[nodiscard]] std::size_t size() const { return std::size_t{1} * outputs * stride_for(inputs); }
};

std::size_t weight_count(const std::vector<Stage>& stages);

// Each row is padded to `stride_for(width)` values, and has a label.
template <class T>
struct Rows {
  Buffer<T> values, labels;
  int stride = 0;

  [[nodiscard]] int count() const { return static_cast<int>(labels.size()); }
  [[nodiscard]] Matrix<T> from(int row) const { return Matrix<T>{values.data(), stride}.from(row); }
};

template <class T>
class Net {
 public:
  // It takes up to `capacity` rows at once.
  Net(const Device& device, std::vector<Stage> stages, const std::vector<T>& start, int capacity);

  // Returns a capacity that keeps the device busy in little memory.
  static int usual_capacity(const Device& device, const std::vector<Stage>& stages);

  Buffer<T> weights;  // stage after stage

  [[nodiscard]] const Device& device() const { return device_; }
  [[nodiscard]] const Blas& blas() const { return *blas_; }
  [[nodiscard]] const std::vector<Stage>& stages() const { return stages_; }
  [[nodiscard]] int capacity() const { return capacity_; }
  [[nodiscard]] Matrix<T> deltas(std::size_t stage) const { return matrix(deltas_, stage); }

  // Stops before the last activation. The caller completes and runs the step that is returned.
  Finish<T> forward(Matrix<T> rows, int count) const;
  // Backpropagates the last stage's deltas. Calls `visit(stage, first weight, its inputs)` as soon
  // as a stage's deltas are known.
  void backward(Matrix<T> rows, int count,
                const std::function<void(std::size_t, std::size_t, Matrix<T>)>& visit) const;
  // Computes the gradient of the loss, with the labels and row weights in `last`.
  void differentiate(Matrix<T> rows, int count, Finish<T> last, T* gradient) const;

  [[nodiscard]] double total_loss(const Rows<T>& rows, Loss loss) const;

 private:
  [[nodiscard]] Matrix<T> matrix(const std::vector<Buffer<T>>& of, std::size_t stage) const {
    return {of[stage].data(), stride_for(stages_[stage].outputs)};
  }

  Device device_;
  std::unique_ptr<Blas> blas_;
  std::vector<Stage> stages_;
  int capacity_;
  std::vector<Buffer<T>> values_, deltas_;
  Buffer<T> losses_;
};

}  // namespace tessera::kernels::mlp
