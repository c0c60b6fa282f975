// A table that lies in the caller's memory. It only points there, so that memory must outlast the
// call that it is given to.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <type_traits>
#include <vector>

namespace tessera {

// Numbers of one type at equal distances, such as a column of a matrix in either order.
struct Numbers {
  enum class Kind : std::uint8_t { unsigned_whole, whole, real };

  Numbers() = default;
  // Every `step`th, from `start`.
  template <class T>
    requires(std::is_arithmetic_v<T> && sizeof(T) <= 8)
  explicit Numbers(const T* start, std::ptrdiff_t step = 1)
      : first(start),
        stride(step * static_cast<std::ptrdiff_t>(sizeof(T))),
        size(sizeof(T)),
        kind(std::is_floating_point_v<T> ? Kind::real
             : std::is_signed_v<T>       ? Kind::whole
                                         : Kind::unsigned_whole) {}

  const void* first = nullptr;
  std::ptrdiff_t stride = 0;  // in bytes
  std::size_t size = 8;       // of one, in bytes
  Kind kind = Kind::real;
};

struct Rows {
  // A missing cell is NaN, or among categories any negative number.
  struct Column {
    // A date counts days from 1970-01-01, with a fraction in a timestamp, and a time seconds. Texts
    // that are `inferred` get their type as a file's do: they may be amounts, dates or identifiers.
    enum class Type : std::uint8_t { as_given, inferred, date, timestamp, time };

    Numbers cells;
    std::string name = {};  // all the features have one, or none has
    // For a column of text, in UTF-8. Its cells are then places in this list.
    std::optional<std::vector<std::string>> categories = {};
    Type type = Type::as_given;
  };

  // Row r has the values from starts[r] to before starts[r + 1], in columns that rise, and zeros.
  struct Sparse {
    std::size_t width = 0;
    std::size_t cells = 0;  // of `columns` and of `values`
    Numbers starts, columns, values;
  };

  // `count` rows of `width` numbers, one row after another.
  template <class T>
  static Rows of(const T* values, std::size_t count, std::size_t width) {
    Rows rows{count};
    for (std::size_t column = 0; column < width; ++column)
      rows.features.push_back({Numbers(values + column, static_cast<std::ptrdiff_t>(width))});
    return rows;
  }

  std::size_t count = 0;
  std::vector<Column> features = {};
  std::optional<Sparse> sparse = {};  // in place of those
  std::optional<Column> labels = {};
  // If these rows may lack some classes: all of them, each as a label's cell would be.
  std::vector<double> classes = {};
  std::optional<Numbers> weights = {};
  // If the features lie in the memory of a GPU: its number. They must then be floats or doubles,
  // one row after another, as `of` describes them. Labels and weights still lie on the host.
  std::optional<int> gpu = {};
};

}  // namespace tessera
