#include "kernels/mlp/net.hpp"

#include <algorithm>
#include <numeric>

namespace tessera::kernels::mlp {

std::size_t weight_count(const std::vector<Stage>& stages) {
  std::size_t count = 0;
  for (const Stage& stage : stages) count += stage.size();
  return count;
}

template <class T>
Net<T>::Net(const Device& device, std::vector<Stage> stages, const std::vector<T>& start,
            int capacity)
    : weights(device, start),
      device_(device),
      blas_(Blas::on(device)),
      stages_(std::move(stages)),
      capacity_(capacity),
      losses_(device, capacity) {
  for (const Stage& stage : stages_) {
    values_.emplace_back(device, std::size_t{1} * capacity * stride_for(stage.outputs));
    deltas_.emplace_back(device, values_.back().size());
  }
}

template <class T>
int Net<T>::usual_capacity(const Device& device, const std::vector<Stage>& stages) {
  const int widest =
      std::max(stages.front().inputs, std::ranges::max(stages, {}, &Stage::outputs).outputs);
  return std::clamp((device.gpu ? 1 << 25 : 1 << 20) / widest, 1, device.gpu ? 1 << 16 : 1 << 10);
}

template <class T>
Finish<T> Net<T>::forward(Matrix<T> rows, int count) const {
  T* own = weights.data();
  for (std::size_t l = 0;; ++l) {
    const Stage& stage = stages_[l];
    const int stride = stride_for(stage.inputs);
    const Matrix<T> sums = matrix(values_, l);
    blas_->multiply(
        Product<T>{sums, rows, {own, stride}, count, stage.outputs, stride, false, true});
    if (l + 1 == stages_.size()) return {sums, stage.outputs, stage.shape};
    for_each(device_, count, stride_for(stage.outputs) / 4,
             Activate<T>{sums, stage.outputs, stage.shape});
    rows = sums;
    own += stage.size();
  }
}

template <class T>
void Net<T>::backward(Matrix<T> rows, int count,
                      const std::function<void(std::size_t, std::size_t, Matrix<T>)>& visit) const {
  std::size_t first = weights.size();
  for (std::size_t l = stages_.size() - 1; l > 0; --l) {
    const Stage& stage = stages_[l];
    first -= stage.size();
    visit(l, first, matrix(values_, l - 1));
    const Matrix<T> stage_weights{weights.data() + first, stride_for(stage.inputs)};
    blas_->multiply(
        Product<T>{deltas(l - 1), deltas(l), stage_weights, count, stage.inputs, stage.outputs});
    for_each(device_, count, stage.inputs,
             ScaleBySlope<T>{deltas(l - 1), matrix(values_, l - 1), stages_[l - 1].shape});
  }
  visit(0, 0, rows);
}

template <class T>
void Net<T>::differentiate(Matrix<T> rows, int count, Finish<T> last, T* gradient) const {
  last.deltas = deltas(stages_.size() - 1);
  for_each(device_, count, 1, last);
  backward(rows, count, [&](std::size_t l, std::size_t first, Matrix<T> inputs) {
    const Matrix<T> stage_gradient{gradient + first, inputs.stride};
    blas_->multiply(Product<T>{stage_gradient, deltas(l), inputs, stages_[l].outputs,
                               static_cast<int>(inputs.stride), count, true});
  });
}

template <class T>
double Net<T>::total_loss(const Rows<T>& rows, Loss loss) const {
  device_.zero(losses_.view());
  for (int first = 0; first < rows.count(); first += capacity_) {
    const int count = std::min(capacity_, rows.count() - first);
    Finish<T> last = forward(rows.from(first), count);
    last.loss = loss;
    last.labels = rows.labels.data() + first;
    last.losses = losses_.data();
    for_each(device_, count, 1, last);
  }
  const std::vector<T> losses = device_.download(losses_.view());
  return std::accumulate(losses.begin(), losses.end(), 0.0);
}

template class Net<float>;
template class Net<double>;

}  // namespace tessera::kernels::mlp
