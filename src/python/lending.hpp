// Python's arrays as rows, and Tessera's matrices as arrays, without a copy either way.
#pragma once

#include <nanobind/nanobind.h>
#include <nanobind/ndarray.h>

#include "api/tessera/file.hpp"
#include "api/tessera/rows.hpp"

namespace tessera::python {

namespace nb = nanobind;

using Array = nb::ndarray<nb::ro, nb::device::cpu>;

struct HeldRows {
  Rows rows;
  std::vector<Array> arrays = {};  // that `rows` points into
};

void bind_rows(nb::module_& module);

template <class T>
nb::ndarray<nb::numpy, T> as_array(Matrix<T> matrix) {
  matrix.values.reserve(1);  // numpy wants an address even for no cells
  auto values = std::make_unique<std::vector<T>>(std::move(matrix.values));
  const nb::capsule owner(values.get(),
                          [](void* own) noexcept { delete static_cast<std::vector<T>*>(own); });
  return {values.release()->data(), {matrix.rows, matrix.columns}, owner};
}

}  // namespace tessera::python
