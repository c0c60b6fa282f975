// The rules for a model's own grid and for distributions on a CPU, box by box.
#include "kernels/enclosure/probability.hpp"

namespace tessera::kernels::TESSERA_ISA {

// The idle lanes of the last vector need frames too.
template <class T>
void enter_boxes(const GridView& grid, const ProbabilityView& view, int weight_row,
                 const Batch<T>& batch) {
  for (int box = 0; box < (*batch.count + 15) / 16 * 16; ++box)
    enter_box(grid, view, weight_row, batch, box);
}

template <class T>
void leave_boxes(const GridView& grid, const ProbabilityView& view, const EnclosureShape& shape,
                 const Batch<T>& batch) {
  for (int box = 0; box < *batch.count; ++box) leave_box(grid, view, shape, batch, box);
}

template void enter_boxes(const GridView&, const ProbabilityView&, int, const Batch<float>&);
template void enter_boxes(const GridView&, const ProbabilityView&, int, const Batch<double>&);
template void leave_boxes(const GridView&, const ProbabilityView&, const EnclosureShape&,
                          const Batch<float>&);
template void leave_boxes(const GridView&, const ProbabilityView&, const EnclosureShape&,
                          const Batch<double>&);

}  // namespace tessera::kernels::TESSERA_ISA
