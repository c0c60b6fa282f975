#include "python/bindings.hpp"

#include <fmt/core.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "api/tessera/error.hpp"

namespace tessera::python {
namespace {

using Categories = std::optional<std::vector<std::string>>;

// Returns the array's first column. The rows keep the array alive.
Numbers borrow(HeldRows& held, const Array& array, std::size_t dimensions, std::size_t count,
               const char* what) {
  if (array.ndim() != dimensions || array.shape(0) != count)
    throw InputError(
        fmt::format("the {} must be {} values in {} dimension", what, count, dimensions));
  Numbers numbers;
  numbers.first = array.data();
  numbers.size = array.itemsize();
  numbers.stride = array.stride(0) * static_cast<std::ptrdiff_t>(numbers.size);
  switch (static_cast<nb::dlpack::dtype_code>(array.dtype().code)) {
    using enum nb::dlpack::dtype_code;
    case Bool:
    case UInt: numbers.kind = Numbers::Kind::unsigned_whole; break;
    case Int: numbers.kind = Numbers::Kind::whole; break;
    case Float: numbers.kind = Numbers::Kind::real; break;
    default: throw InputError(fmt::format("the {} must be real numbers", what));
  }
  held.arrays.push_back(array);
  return numbers;
}

void add_matrix(HeldRows& held, const Array& matrix, const std::vector<std::string>& names) {
  const Numbers first = borrow(held, matrix, 2, held.rows.count, "features");
  const std::ptrdiff_t step = matrix.stride(1) * static_cast<std::ptrdiff_t>(first.size);
  for (std::size_t column = 0; column < matrix.shape(1); ++column) {
    Numbers cells = first;
    cells.first =
        static_cast<const char*>(first.first) + static_cast<std::ptrdiff_t>(column) * step;
    held.rows.features.push_back({cells, names.empty() ? "" : names.at(column)});
  }
}

void add_column(HeldRows& held, const Array& cells, const std::string& name,
                const Categories& categories, Rows::Column::Type type) {
  held.rows.features.push_back(
      {borrow(held, cells, 1, held.rows.count, "cells of a column"), name, categories, type});
}

void set_sparse(HeldRows& held, std::size_t width, const Array& starts, const Array& columns,
                const Array& values) {
  held.rows.sparse = {width, values.size(),
                      borrow(held, starts, 1, held.rows.count + 1, "rows' starts"),
                      borrow(held, columns, 1, values.size(), "sparse columns"),
                      borrow(held, values, 1, values.size(), "sparse values")};
}

void set_labels(HeldRows& held, const Array& cells, const std::string& name,
                const Categories& categories, const std::vector<double>& classes) {
  held.rows.labels = {borrow(held, cells, 1, held.rows.count, "labels"), name, categories};
  held.rows.classes = classes;
}

}  // namespace

void bind_rows(nb::module_& module) {
  using namespace nb::literals;
  using Type = Rows::Column::Type;
  nb::enum_<Type>(module, "ColumnType")
      .value("as_given", Type::as_given)
      .value("inferred", Type::inferred)
      .value("date", Type::date)
      .value("timestamp", Type::timestamp)
      .value("time", Type::time);
  nb::class_<HeldRows>(module, "Rows")
      .def("__init__", [](HeldRows* self, std::size_t count) { new (self) HeldRows{{count}}; })
      .def("add_matrix", add_matrix)
      .def("add_column", add_column, "cells"_a, "name"_a, "categories"_a.none(), "type"_a)
      .def("set_sparse", set_sparse)
      .def("set_labels", set_labels, "cells"_a, "name"_a, "categories"_a.none(), "classes"_a)
      .def("set_weights", [](HeldRows& held, const Array& weights) {
        held.rows.weights = borrow(held, weights, 1, held.rows.count, "weights");
      });
}

}  // namespace tessera::python
