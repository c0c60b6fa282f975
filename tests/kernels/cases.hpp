// Cases of one interval operation, run on any device.
#pragma once

#include <array>
#include <cmath>
#include <vector>

#include "kernels/device/device.hpp"
#include "tests/kernels/probe.hpp"

namespace tessera::kernels {

template <class T>
struct Case {
  Interval<T> x, y;
  Interval<T> result{};
  T partial = 0;
};

template <class T>
void run(const Device& device, Probe probe, std::vector<Case<T>>& cases) {
  const std::size_t count = (cases.size() + 31) / 32 * 32;
  std::vector<T> rows(count * probe_rows);
  for (std::size_t i = 0; i < cases.size(); ++i) {
    const std::array ends{cases[i].x.lo, cases[i].x.hi, cases[i].y.lo, cases[i].y.hi};
    for (std::size_t row = 0; row < ends.size(); ++row) rows[row * count + i] = ends.at(row);
  }
  const Buffer<T> buffer(device, rows);
  if (!device.gpu) {
    TESSERA_PICK_ISA(device.isa, run_probe(probe, buffer.data(), static_cast<int>(count)));
  } else if constexpr (has_cuda) {
    cuda::run_probe(*device.gpu, probe, buffer.data(), static_cast<int>(count));
  }
  rows = device.download(buffer.view());
  for (std::size_t i = 0; i < cases.size(); ++i) {
    cases[i].result = {rows[4 * count + i], rows[5 * count + i]};
    cases[i].partial = rows[6 * count + i];
  }
}

template <class T>
T step(T x, int count, T towards) {
  for (int i = 0; i < count; ++i) x = std::nextafter(x, towards);
  return x;
}

}  // namespace tessera::kernels
