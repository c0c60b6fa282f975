#include "python/bindings.hpp"

#include <fmt/core.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <algorithm>

#include "api/tessera/error.hpp"
#include "core/arrow.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"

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

template <class T>
void add_gpu_matrix(
    HeldRows& held,
    const nb::ndarray<const T, nb::ndim<2>, nb::c_contig, nb::device::cuda>& matrix) {
  held.rows.features = Rows::of(matrix.data(), matrix.shape(0), matrix.shape(1)).features;
  held.rows.gpu = matrix.device_id();
  held.owners.push_back(std::make_shared<std::decay_t<decltype(matrix)>>(matrix));
}

// As text, long integers can still be numbers, and they stay apart as categories.
void spell_as_text(ArrowColumn& own) {
  const auto places = std::make_shared<std::vector<double>>(widened(own.column.cells, own.rows));
  std::vector<std::string>& texts = own.column.categories.emplace();
  for (std::size_t row = 0; row < own.rows; ++row) {
    const bool is_null = std::isnan((*places)[row]);
    (*places)[row] = is_null ? -1 : static_cast<double>(texts.size());
    if (!is_null) texts.push_back(spell_long_integer(own.exact.value(), row));
  }
  own.column.cells = Numbers(places->data());
  own.column.type = Rows::Column::Type::inferred;
  own.owner = places;
}

// Gives each column's name, its cells as an array, its texts and its type.
auto arrow_columns(const nb::capsule& stream) {
  void* given = PyCapsule_GetPointer(stream.ptr(), "arrow_array_stream");
  if (given == nullptr) throw nb::python_error();
  std::vector<
      std::tuple<std::string, nb::ndarray<nb::numpy, nb::ro>, Categories, Rows::Column::Type>>
      columns;
  for (ArrowColumn& own : read_arrow(*static_cast<ArrowArrayStream*>(given))) {
    Rows::Column& column = own.column;
    if (!own.unreadable.empty())
      throw InputError(
          fmt::format("the column {} holds {}, and a cell must be one number, text or date; "
                      "flatten it or drop it",
                      quoted_text(column.name), own.unreadable));
    if (own.exact) spell_as_text(own);
    using Owner = std::shared_ptr<const void>;
    const nb::capsule owner(new Owner(own.owner),
                            [](void* kept) noexcept { delete static_cast<Owner*>(kept); });
    using enum nb::dlpack::dtype_code;
    const auto code = column.cells.kind == Numbers::Kind::real    ? Float
                      : column.cells.kind == Numbers::Kind::whole ? Int
                                                                  : UInt;
    const nb::dlpack::dtype type{static_cast<std::uint8_t>(code),
                                 static_cast<std::uint8_t>(8 * column.cells.size), 1};
    columns.emplace_back(
        column.name,
        nb::ndarray<nb::numpy, nb::ro>(column.cells.first, {own.rows}, owner, {}, type),
        std::move(column.categories), column.type);
  }
  return columns;
}

// Gives the place of each different value's first cell, or nothing if there are more than `most`.
std::optional<std::vector<std::size_t>> first_places(const Array& values, std::size_t most) {
  constexpr std::size_t run = 1 << 12;
  HeldRows held;
  const Numbers cells = borrow(held, values, 1, values.size(), "labels");
  std::vector<std::size_t> places;
  std::vector<double> seen, part(run);
  for (std::size_t first = 0; first < values.size(); first += run) {
    const std::size_t count = std::min(run, values.size() - first);
    interleave(std::array{without_first(cells, first)}, count, part.data());
    double known = 0;
    for (const double value : seen) {
#pragma omp simd reduction(+ : known)
      for (std::size_t i = 0; i < count; ++i) known += part[i] == value ? 1.0 : 0.0;
    }
    for (std::size_t i = 0; known < static_cast<double>(count) && i < count; ++i) {
      if (std::ranges::count(seen, part[i]) > 0) continue;
      if (seen.size() == most) return std::nullopt;
      seen.push_back(part[i]);
      places.push_back(first + i);
    }
  }
  return places;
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
  module.def("arrow_columns", arrow_columns);
  module.def("first_places", first_places);
  nb::class_<HeldRows>(module, "Rows")
      .def("__init__", [](HeldRows* self, std::size_t count) { new (self) HeldRows{{count}}; })
      .def_prop_ro("count", [](const HeldRows& held) { return held.rows.count; })
      .def("add_matrix", add_matrix)
      // Any other type or order is converted to the first.
      .def("add_gpu_matrix", add_gpu_matrix<double>)
      .def("add_gpu_matrix", add_gpu_matrix<float>)
      .def("add_column", add_column, "cells"_a, "name"_a, "categories"_a.none(), "type"_a)
      .def("set_sparse", set_sparse)
      .def("set_labels", set_labels, "cells"_a, "name"_a, "categories"_a.none(), "classes"_a)
      .def("set_weights", [](HeldRows& held, const Array& weights) {
        held.rows.weights = borrow(held, weights, 1, held.rows.count, "weights");
      });
}

}  // namespace tessera::python
