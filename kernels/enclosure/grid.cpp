#include "kernels/enclosure/grid.hpp"

#include <bit>

namespace tessera::kernels {
namespace {

template <class T>
class GridKernel final : public EnclosureKernel<T> {
 public:
  GridKernel(const Device& device, const GridFaces& faces,
             std::unique_ptr<EnclosureKernel<T>> inner)
      : device_(device), inner_(std::move(inner)), shape_(inner_->shape()) {
    std::vector<Interval<double>> all;
    std::vector<double> ends;
    for (const GridSide& side : faces) {
      view_.first[view_.variables] = static_cast<int>(all.size());
      view_.is_integer[view_.variables] = side.is_integer;
      view_.bits[view_.variables++] = std::countr_zero(side.faces.size() - 1);
      all.insert(all.end(), side.faces.begin(), side.faces.end());
      ends.insert(ends.end(), side.ends.begin(), side.ends.end());
    }
    faces_ = Buffer(device, all);
    ends_ = Buffer(device, ends);
    view_.faces = faces_.data();
    view_.ends = ends_.data();
    shape_.weighs = true;
    shape_.scratch_rows += FrameRow::count * shape_.variables;
  }

  [[nodiscard]] EnclosureShape shape() const override { return shape_; }

  void bound(const Batch<T>& batch) const override {
    const std::ptrdiff_t stride = batch.capacity;
    Batch<T> framed = batch;
    framed.frames = batch.scratch;
    framed.scratch += FrameRow::count * shape_.variables * stride;
    if constexpr (has_cuda) {
      if (device_.gpu) {
        cuda::frame_boxes(*device_.gpu, view_, shape_, batch);
        inner_->bound(framed);
        return cuda::fit_affine_bounds(*device_.gpu, shape_, batch);
      }
    }
    // The idle lanes of the last vector need frames too.
    for (int box = 0; box < (*batch.count + 15) / 16 * 16; ++box)
      frame_box<T>(view_, {batch.cells + box, stride}, {batch.scratch + box, stride},
                   Reals<T>{batch.bounds + box, stride}.from(shape_.contraction_row()));
    inner_->bound(framed);
    for (int box = 0; box < *batch.count; ++box)
      fit_affine_bounds<T>(shape_, {batch.scratch + box, stride}, {batch.bounds + box, stride});
  }

 private:
  Device device_;
  std::unique_ptr<EnclosureKernel<T>> inner_;
  EnclosureShape shape_;
  Buffer<Interval<double>> faces_;
  Buffer<double> ends_;
  GridView view_{};
};

}  // namespace

template <class T>
std::unique_ptr<EnclosureKernel<T>> make_grid_kernel(const Device& device, const GridFaces& faces,
                                                     std::unique_ptr<EnclosureKernel<T>> inner) {
  return std::make_unique<GridKernel<T>>(device, faces, std::move(inner));
}

template std::unique_ptr<EnclosureKernel<float>> make_grid_kernel(
    const Device&, const GridFaces&, std::unique_ptr<EnclosureKernel<float>>);
template std::unique_ptr<EnclosureKernel<double>> make_grid_kernel(
    const Device&, const GridFaces&, std::unique_ptr<EnclosureKernel<double>>);

}  // namespace tessera::kernels
