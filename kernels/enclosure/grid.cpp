#include "kernels/enclosure/grid.hpp"

#include <bit>

#include "kernels/enclosure/probability.hpp"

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
    if (!faces[0].nodes.empty()) take_distribution(faces);
    shape_.scratch_rows += own_rows();
  }

  [[nodiscard]] EnclosureShape shape() const override { return shape_; }

  void bound(const Batch<T>& batch) const override {
    Batch<T> framed = batch;
    framed.frames = batch.scratch;
    framed.scratch += std::ptrdiff_t{own_rows()} * batch.capacity;
    if constexpr (has_cuda) {
      if (device_.gpu) {
        cuda::enter_boxes(*device_.gpu, view_, measure_, shape_.weight_row(), batch);
        inner_->bound(framed);
        return cuda::leave_boxes(*device_.gpu, view_, measure_, shape_, batch);
      }
    }
    TESSERA_PICK_ISA(device_.isa, enter_boxes(view_, measure_, shape_.weight_row(), batch));
    inner_->bound(framed);
    TESSERA_PICK_ISA(device_.isa, leave_boxes(view_, measure_, shape_, batch));
  }

 private:
  [[nodiscard]] int own_rows() const {
    return (FrameRow::count + (shape_.is_probability ? MeasureRow::count : 0)) * shape_.variables;
  }

  void take_distribution(const GridFaces& faces) {
    std::vector<SideMeasure> nodes;
    std::vector<Density> densities;
    std::vector<Interval<double>> loadings;
    for (std::size_t i = 0; i < faces.size(); ++i) {
      const GridSide& side = faces[i];
      measure_.first[i] = static_cast<int>(nodes.size());
      measure_.levels[i] = std::countr_zero(side.nodes.size()) - 1;
      measure_.correlated |= side.loadings.empty() ? 0 : 1U << i;
      nodes.insert(nodes.end(), side.nodes.begin(), side.nodes.end());
      densities.push_back(side.density);
      loadings.insert(loadings.end(), side.loadings.begin(), side.loadings.end());
      loadings.resize((i + 1) * (faces.size() + 1));
    }
    measure_.nodes = (nodes_ = Buffer(device_, nodes)).data();
    measure_.densities = (densities_ = Buffer(device_, densities)).data();
    measure_.loadings = (loadings_ = Buffer(device_, loadings)).data();
    shape_.is_probability = true;
  }

  Device device_;
  std::unique_ptr<EnclosureKernel<T>> inner_;
  EnclosureShape shape_;
  Buffer<Interval<double>> faces_;
  Buffer<double> ends_;
  GridView view_{};
  Buffer<SideMeasure> nodes_;
  Buffer<Density> densities_;
  Buffer<Interval<double>> loadings_;
  ProbabilityView measure_{};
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
