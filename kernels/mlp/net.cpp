#include "kernels/mlp/net.hpp"

#include <algorithm>

#include "core/error.hpp"

namespace tessera::kernels::mlp {
namespace {

// Calls `visit` with the place of each unit's weights on the host and on a device, and their count.
template <class Visit>
void each_unit(const std::vector<Stage>& stages, const Visit& visit) {
  std::ptrdiff_t on_host = 0, on_device = 0;
  for (const Stage& stage : stages) {
    for (int unit = 0; unit < stage.outputs; ++unit) {
      visit(on_host, on_device, stage.inputs + 1);
      on_host += stride_for(stage.inputs);
      on_device += stage.pitch();
    }
  }
}

}  // namespace

std::size_t weight_count(const std::vector<Stage>& stages) {
  std::size_t count = 0;
  for (const Stage& stage : stages) count += stage.size();
  return count;
}

template <class T>
Net<T>::Net(const Device& device, std::vector<Stage> stages, const std::vector<double>& start,
            int capacity)
    : device_(device), stages_(std::move(stages)), capacity_(capacity), losses_(device, capacity) {
  const std::size_t pitch = matrix(losses_).stride;
  std::size_t size = 0;
  for (const Stage& stage : stages_) {
    firsts_.push_back(size);
    size += std::size_t{1} * stage.outputs * stage.pitch();
    device.zero(deltas_.emplace_back(device, stage.outputs * pitch).view());
    const View<T> own = values_.emplace_back(device, padded(stage.outputs + 1) * pitch).view();
    device.zero(own.slice(stage.outputs * pitch, own.size - stage.outputs * pitch));
    const std::vector<T> ones(pitch, 1);
    device.copy(own.slice(stage.outputs * pitch, pitch), host_view(ones));
  }
  if (size > INT32_MAX) throw InputError("this network has too many weights; use smaller layers");
  weights = Buffer<T>(device, size);
  upload(start, weights);

  std::vector<int> starts{0}, targets;
  std::vector<Tile> tiles;
  for (int number = 0; number < capacity / micro_batch; ++number) {
    starts.push_back(number + 1);
    targets.push_back(static_cast<int>(number * size));
    tiles.push_back({number, number * micro_batch});
  }
  starts_ = {device, starts};
  targets_ = {device, targets};
  tiles_ = {device, tiles};
}

template <class T>
int Net<T>::usual_capacity(const Device& device, const std::vector<Stage>& stages) {
  const int widest =
      std::max(stages.front().inputs, std::ranges::max(stages, {}, &Stage::outputs).outputs);
  const std::size_t room = device.gpu ? 1 << 25 : 1 << 20;
  const std::size_t fitting =
      std::min(room / widest / micro_batch, 2 * room / weight_count(stages));
  return micro_batch *
         static_cast<int>(std::clamp<std::size_t>(fitting, 1, device.gpu ? 256 : device.threads));
}

template <class T>
void Net<T>::upload(const std::vector<double>& from, const Buffer<T>& to) const {
  std::vector<T> laid_out(to.size());
  each_unit(stages_, [&](std::ptrdiff_t on_host, std::ptrdiff_t on_device, int count) {
    std::copy_n(from.begin() + on_host, count, laid_out.begin() + on_device);
  });
  device_.copy(to.view(), host_view(laid_out));
}

template <class T>
std::vector<double> Net<T>::download(const Buffer<T>& from) const {
  const std::vector<T> laid_out = device_.download(from.view());
  std::vector<double> all(weight_count(stages_));
  each_unit(stages_, [&](std::ptrdiff_t on_host, std::ptrdiff_t on_device, int count) {
    std::copy_n(laid_out.begin() + on_device, count, all.begin() + on_host);
  });
  return all;
}

template <class T>
Finish<T> Net<T>::forward(const T* rows, int count) const {
  Strided<const T> inputs{rows, stages_[0].pitch()};
  for (std::size_t l = 0;; ++l) {
    const Stage& stage = stages_[l];
    const Matrix<T> sums = values(l);
    multiply_together<T>(device_, {.a = weights.data() + firsts_[l],
                                   .b = inputs,
                                   .c = {sums.data, sums.stride},
                                   .m = stage.outputs,
                                   .k = stage.inputs + 1,
                                   .n = padded(count),
                                   .a_steps = {stage.pitch(), 1, 0},
                                   .b_transposed = l == 0});
    if (l + 1 == stages_.size()) return {sums, stage.outputs, stage.shape};
    for_each(device_, stage.outputs, padded(count), Activate<T>{sums, stage.shape});
    inputs = {sums.data, sums.stride};
  }
}

template <class T>
void Net<T>::backward(int count) const {
  for (std::size_t l = stages_.size() - 1; l > 0; --l) {
    const Stage& stage = stages_[l];
    const Matrix<T> earlier = deltas(l - 1);
    multiply_together<T>(device_, {.a = weights.data() + firsts_[l],
                                   .b = {deltas(l).data, earlier.stride},
                                   .c = {earlier.data, earlier.stride},
                                   .m = stage.inputs,
                                   .k = stage.outputs,
                                   .n = padded(count),
                                   .a_steps = {1, stage.pitch(), 0}});
    for_each(device_, stage.inputs, padded(count),
             ScaleBySlope<T>{earlier, values(l - 1), stages_[l - 1].shape});
  }
}

template <class T>
void Net<T>::differentiate(const T* rows, int count, Finish<T> last, T* to) const {
  last.deltas = deltas(stages_.size() - 1);
  for_each(device_, 1, count, last);
  backward(count);
  const int groups = (count + micro_batch - 1) / micro_batch;
  for (std::size_t l = 0; l < stages_.size(); ++l) {
    const Stage& stage = stages_[l];
    const std::ptrdiff_t pitch = deltas(l).stride;
    multiply_together<T>(device_, {.a = deltas(l).data,
                                   .b = l == 0 ? Strided<const T>{rows, stage.pitch()}
                                               : Strided<const T>{values(l - 1).data, pitch},
                                   .c = {to + firsts_[l], 1},
                                   .m = stage.outputs,
                                   .k = std::min(count, micro_batch),
                                   .n = stage.pitch(),
                                   .tiling = {groups, starts_.data(), targets_.data(),
                                              groups == 1 ? nullptr : tiles_.data(), stage.pitch()},
                                   .a_steps = {pitch, 1, micro_batch},
                                   .b_transposed = l > 0});
  }
}

template <class T>
std::vector<T> Net<T>::losses(const T* rows, const T* labels, int count, Loss loss,
                              int label_pitch) const {
  Finish<T> last = forward(rows, count);
  last.label_pitch = label_pitch;
  last.loss = loss;
  last.labels = labels;
  last.losses = losses_.data();
  for_each(device_, 1, count, last);
  return device_.download(losses_.view().slice(0, count));
}

template <class T>
std::vector<double> Net<T>::outputs(const T* rows, int count) const {
  const Finish<T> last = forward(rows, count);
  for_each(device_, 1, count, last);
  const std::vector<T> values = device_.download(values_.back().view());
  std::vector<double> all;
  for (int row = 0; row < count; ++row) {
    for (int j = 0; j < last.width; ++j) all.push_back(values[j * last.values.stride + row]);
  }
  return all;
}

template class Net<float>;
template class Net<double>;

}  // namespace tessera::kernels::mlp
