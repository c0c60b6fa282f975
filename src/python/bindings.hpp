// What the module's files share. Arrays become rows, and matrices become arrays, without a copy.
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
  std::vector<Array> arrays = {};                        // that `rows` points into
  std::vector<std::shared_ptr<const void>> owners = {};  // of all else that it does
};

void bind_rows(nb::module_& module);
void bind_calls(nb::module_& module);

inline nb::bytes bytes_of(const std::string& text) { return nb::bytes(text.data(), text.size()); }

template <class T>
nb::ndarray<nb::numpy, T> as_array(Matrix<T> matrix) {
  matrix.values.reserve(1);  // numpy wants an address even for no cells
  auto values = std::make_unique<std::vector<T>>(std::move(matrix.values));
  const nb::capsule owner(values.get(),
                          [](void* own) noexcept { delete static_cast<std::vector<T>*>(own); });
  return {values.release()->data(), {matrix.rows, matrix.columns}, owner};
}

}  // namespace tessera::python
