#include "kernels/mlp/backend.hpp"

#include <algorithm>

namespace tessera::kernels::mlp {

void share_out(int threads, int rows, int columns, double operations, bool prefers_rows,
               const std::function<void(Span, Span)>& work) {
  constexpr int run = 64;
  const int parts = static_cast<int>(std::clamp<double>(operations / 1e6, 1, threads));
  if (parts == 1) return work({0, rows}, {0, columns});
  const int runs = (columns + run - 1) / run;
  const auto largest_share = [&](int across) {
    const int down = parts / across;
    const int wide = (runs + across - 1) / across, tall = (rows + down - 1) / down;
    return 1.0 * wide * tall;
  };
  int across = 1;
  for (int more = 2; more <= parts; ++more) {
    if (largest_share(more) * (prefers_rows ? 1.1 : 0.95) < largest_share(across)) across = more;
  }
  const int down = parts / across;
  const auto cut = [](std::int64_t size, int part, int of) {
    return Span{static_cast<int>(size * part / of), static_cast<int>(size * (part + 1) / of)};
  };
  // A team of another size would have its threads made anew.
#pragma omp parallel for num_threads(threads)
  for (int part = 0; part < down * across; ++part) {
    const Span own = cut(runs, part % across, across);
    work(cut(rows, part / across, down),
         {std::min(own.first * run, columns), std::min(own.end * run, columns)});
  }
}

template <class T>
void multiply_together(const Device& device, const Product<T>& product) {
  if (device.gpu) return multiply(device, product);
  const double operations = 2.0 * product.m * product.n * product.k * product.tiling.groups;
  share_out(device.threads, product.m, product.n, operations, false, [&](Span rows, Span columns) {
    Product<T> part = product;
    part.a += rows.first * product.a_steps.row;
    part.b.data += columns.first * (product.b_transposed ? product.b.pitch : 1);
    part.c.data = product.c.row(rows.first * product.tiling.target_step) + columns.first;
    part.m = rows.end - rows.first;
    part.n = columns.end - columns.first;
    multiply(device, part);
  });
}

template void multiply_together(const Device&, const Product<float>&);
template void multiply_together(const Device&, const Product<double>&);

}  // namespace tessera::kernels::mlp
