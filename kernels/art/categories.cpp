#include "kernels/art/categories.hpp"

namespace tessera::kernels::art {

Categories::Categories(const Device& device, int width, const Parameters& parameters,
                       const Rows& templates) {
  if constexpr (has_cuda) {
    if (device.gpu) backend_ = cuda_backend();
  }
  if (!backend_) backend_ = cpu_backend();
  Backend& own = *backend_;
  own.device = device;
  own.parameters = parameters;
  own.width = width;
  reserve(templates.count());
  own.count = static_cast<int>(templates.count());
  device.copy(own.pairs.view(), host_view(templates.pairs));
  device.copy(own.sizes.view(), host_view(templates.sizes));
  device.copy(own.labels.view(), host_view(templates.labels));
}

void Categories::reserve(std::size_t count) {
  Backend& own = *backend_;
  const auto grow = [&]<class T>(Buffer<T>& buffer, std::size_t each) {
    Buffer<T> larger(own.device, count * each);
    own.device.copy(larger.view(), buffer.view().slice(0, own.count * each));
    buffer = std::move(larger);
  };
  grow(own.pairs, own.width);
  grow(own.sizes, 1);
  grow(own.labels, 1);
}

RowStore Categories::templates() const {
  const Backend& own = *backend_;
  const std::size_t count = own.count;
  return {own.device.download(own.pairs.view().slice(0, count * own.width)),
          own.device.download(own.sizes.view().slice(0, count)),
          own.device.download(own.labels.view().slice(0, count))};
}

Update Categories::learn(const Rows& rows, int limit) {
  const std::size_t max_count = std::min<std::size_t>(limit, count() + rows.count());
  if (max_count > backend_->sizes.size()) reserve(std::min<std::size_t>(limit, 2 * max_count));
  return backend_->learn(rows, limit);
}

}  // namespace tessera::kernels::art
