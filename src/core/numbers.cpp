#include "core/numbers.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstring>
#include <limits>
#include <utility>

#include "core/error.hpp"

namespace tessera {
namespace {

constexpr std::size_t tile_bytes = 1 << 14;  // so that the rows being written stay in the cache

template <class From, class To>
void convert_as(const Numbers& numbers, std::size_t count, To* __restrict__ to, std::size_t step) {
  const auto* from = static_cast<const char*>(numbers.first);
  const auto one = [from](std::ptrdiff_t offset) {
    From cell;
    std::memcpy(&cell, from + offset, sizeof cell);
    // A NaN of the caller's could pass for a word of a table.
    // NOLINTNEXTLINE(misc-redundant-expression,bugprone-signed-char-misuse)
    return cell == cell ? static_cast<To>(cell) : std::numeric_limits<To>::quiet_NaN();
  };
  if (step == 1 && numbers.stride == sizeof(From)) {
#pragma omp simd
    for (std::size_t i = 0; i < count; ++i)
      to[i] = one(static_cast<std::ptrdiff_t>(i * sizeof(From)));
    return;
  }
#pragma GCC unroll 4
  for (std::size_t i = 0, stride = numbers.stride; i < count; ++i)
    to[i * step] = one(static_cast<std::ptrdiff_t>(i * stride));
}

template <class To>
void convert(const Numbers& numbers, std::size_t count, To* to, std::size_t step) {
  const auto as = [&]<class From>(Numbers::Kind kind, From /*type*/) {
    if (numbers.kind != kind || numbers.size != sizeof(From)) return false;
    convert_as<From>(numbers, count, to, step);
    return true;
  };
  using enum Numbers::Kind;
  if (!(as(real, 0.0) || as(real, 0.0F) || as(whole, std::int64_t{}) || as(whole, std::int32_t{}) ||
        as(whole, std::int16_t{}) || as(whole, std::int8_t{}) ||
        as(unsigned_whole, std::uint64_t{}) || as(unsigned_whole, std::uint32_t{}) ||
        as(unsigned_whole, std::uint16_t{}) || as(unsigned_whole, std::uint8_t{})))
    throw InputError(fmt::format("numbers of {} bytes cannot be read", numbers.size));
}

}  // namespace

std::vector<Numbers> columns_of(Numbers first, std::size_t width, std::ptrdiff_t step) {
  std::vector columns(width, first);
  for (std::size_t i = 0; i < width; ++i)
    columns[i].first =
        static_cast<const char*>(first.first) + static_cast<std::ptrdiff_t>(i) * step;
  return columns;
}

std::optional<Numbers> as_one_run(std::span<const Numbers> columns) {
  if (columns.empty()) return std::nullopt;
  Numbers run = columns[0];
  const char* next = static_cast<const char*>(run.first);
  for (const Numbers& own : columns) {
    if (own.first != next || own.kind != run.kind || own.size != run.size ||
        std::cmp_not_equal(own.stride, columns.size() * run.size))
      return std::nullopt;
    next += run.size;
  }
  run.stride = static_cast<std::ptrdiff_t>(run.size);
  return run;
}

template <class T>
void interleave(std::span<const Numbers> columns, std::size_t rows, T* to) {
  const std::size_t width = columns.size();
  if (const auto run = as_one_run(columns)) return convert(*run, rows * width, to, 1);
  const std::size_t tile = std::max<std::size_t>(tile_bytes / sizeof(T) / (width + 1), 32);
  for (std::size_t row = 0; row < rows; row += tile) {
    for (std::size_t i = 0; i < width; ++i)
      convert(without_first(columns[i], row), std::min(tile, rows - row), to + row * width + i,
              width);
  }
}

template void interleave(std::span<const Numbers>, std::size_t, double*);
template void interleave(std::span<const Numbers>, std::size_t, float*);
template void interleave(std::span<const Numbers>, std::size_t, std::uint8_t*);

Calendar calendar_of(const Rows::Column& column) {
  using enum Rows::Column::Type;
  return column.type == date        ? Calendar::date
         : column.type == timestamp ? Calendar::timestamp
         : column.type == time      ? Calendar::time
                                    : Calendar::none;
}

std::string spell_long_integer(const Numbers& numbers, std::size_t row) {
  std::uint64_t bits = 0;
  std::memcpy(&bits, without_first(numbers, row).first, sizeof bits);
  return numbers.kind == Numbers::Kind::whole ? std::to_string(static_cast<std::int64_t>(bits))
                                              : std::to_string(bits);
}

std::vector<double> widened(const Numbers& numbers, std::size_t count) {
  std::vector<double> values(count);
  convert(numbers, count, values.data(), 1);
  return values;
}

}  // namespace tessera
