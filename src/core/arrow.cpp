#include "core/arrow.hpp"

#include <fmt/compile.h>

#include <algorithm>
#include <charconv>
#include <cmath>
#include <cstring>
#include <deque>
#include <limits>
#include <span>
#include <unordered_map>
#include <utility>

#include "core/calendar.hpp"
#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"

namespace tessera {
namespace {

using ArrowBatches = std::deque<Released<ArrowArray>>;
using ColumnType = Rows::Column::Type;

// Some consecutive cells of an array.
struct ArrowSlice {
  const ArrowArray* array;
  std::size_t first, count;

  [[nodiscard]] bool bit(int buffer, std::size_t i) const {
    const std::size_t at = first + i;
    return (static_cast<const std::uint8_t*>(array->buffers[buffer])[at / 8] >> at % 8 & 1) != 0;
  }
  [[nodiscard]] bool has_nulls() const {
    return array->null_count != 0 && array->n_buffers > 0 && array->buffers[0] != nullptr;
  }
  [[nodiscard]] bool is_null(std::size_t i) const { return has_nulls() && !bit(0, i); }
  template <class T>
  [[nodiscard]] T value(std::size_t i, std::size_t width = sizeof(T), std::size_t at = 0) const {
    T found;
    std::memcpy(&found, static_cast<const char*>(array->buffers[1]) + (first + i) * width + at,
                sizeof found);
    return found;
  }
};

ArrowSlice whole_of(const ArrowArray& array) {
  return {&array, static_cast<std::size_t>(array.offset), static_cast<std::size_t>(array.length)};
}

// The type in which a format's values lie, if they are plain numbers.
std::optional<Numbers> storage_of(std::string_view format) {
  if (format[0] == 't' && format[1] != 'i')
    format = format == "tdD" || format == "tts" || format == "ttm" ? "i" : "l";
  const std::size_t place = std::string_view("cCsSiIlLfg").find(format);
  if (format.size() != 1 || place == std::string_view::npos) return std::nullopt;
  Numbers type;
  type.size = place < 8 ? 1U << place / 2 : 4U << place % 2;
  type.stride = static_cast<std::ptrdiff_t>(type.size);
  type.kind = place >= 8       ? Numbers::Kind::real
              : place % 2 == 0 ? Numbers::Kind::whole
                               : Numbers::Kind::unsigned_whole;
  return type;
}

Numbers numbers_in(const ArrowSlice& slice, Numbers type) {
  type.first = slice.array->buffers[1];
  return without_first(type, slice.first);
}

bool is_arrow_text(std::string_view format) {
  return format == "u" || format == "U" || format == "vu";
}

// Dates count days and times count seconds, by way of microseconds as they do from text.
double ticks_to_value(std::string_view format, std::int64_t ticks) {
  if (format == "tdD") return static_cast<double>(ticks);
  const char unit = format[2];
  const std::int64_t whole_microseconds = ticks / 1000;
  const double microseconds = unit == 'n' ? static_cast<double>(whole_microseconds)
                                          : static_cast<double>(ticks) * (unit == 's'   ? 1e6
                                                                          : unit == 'm' ? 1e3
                                                                                        : 1);
  return microseconds / (format[1] == 'd' || format[1] == 's' ? 86400e6 : 1e6);
}

// In ISO 8601, with every digit of a fraction of a second. A timestamp with a zone is in UTC.
std::string ticks_to_text(std::string_view format, std::int64_t ticks) {
  if (format[1] == 'd')
    return format_value(std::floor(ticks_to_value(format, ticks)), Calendar::date);
  const auto digits = static_cast<int>(3 * std::string_view("smun").find(format[2]));
  const std::int64_t second = std::llround(std::pow(10, digits)), day = 86400 * second;
  const bool has_day = format[1] == 's';
  std::string text = ticks < 0 ? "-" : "";
  std::uint64_t rest = ticks < 0 ? 0 - static_cast<std::uint64_t>(ticks) : ticks;
  if (has_day) {
    const std::int64_t days = ticks / day - (ticks % day < 0 ? 1 : 0);
    text = format_value(static_cast<double>(days), Calendar::date) + ' ';
    rest = (ticks % day + day) % day;
  }
  const std::uint64_t seconds = rest / second;
  text += fmt::format("{:02}:{:02}:{:02}", seconds / 3600, seconds / 60 % 60, seconds % 60);
  if (rest % second != 0) text += fmt::format(".{:0{}}", rest % second, digits);
  return has_day && !format.ends_with(':') ? text + "+00:00" : text;
}

// Its format is d:PRECISION,SCALE and perhaps a third number with its bits.
struct DecimalType {
  explicit DecimalType(std::string_view format) {
    const std::vector<std::string> parts = split(std::string(format.substr(2)), ',');
    scale = parse_integer(parts.at(1)).value_or(0);
    bits = parts.size() > 2 ? parse_integer(parts[2]).value_or(0) : 128;
  }

  // The nearest double, which is what its text would give.
  [[nodiscard]] double value(const ArrowSlice& slice, std::size_t i) const {
    std::array<char, 64> text{};
    double found = 0;
    std::from_chars(text.data(),
                    fmt::format_to(text.data(), FMT_COMPILE("{}e{}"), digits(slice, i), -scale),
                    found);
    return found;
  }

  [[nodiscard]] std::string text(const ArrowSlice& slice, std::size_t i) const {
    const std::string all = fmt::format("{}", digits(slice, i));
    if (scale <= 0 || scale > bits) return scale == 0 ? all : fmt::format("{}e{}", all, -scale);
    const std::size_t sign = all[0] == '-' ? 1 : 0;
    std::string padded = fmt::format("{:0>{}}", all.substr(sign), scale + 1);
    return all.substr(0, sign) + padded.insert(padded.size() - scale, ".");
  }

  [[nodiscard]] __int128 digits(const ArrowSlice& slice, std::size_t i) const {
    return bits == 32   ? slice.value<std::int32_t>(i)
           : bits == 64 ? slice.value<std::int64_t>(i)
                        : slice.value<__int128>(i);
  }

  std::int64_t scale, bits;
};

std::string_view text_at(std::string_view format, const ArrowSlice& slice, std::size_t i) {
  const auto bytes = [&](std::size_t buffer) {
    return static_cast<const char*>(slice.array->buffers[buffer]);
  };
  if (format == "vu") {
    constexpr std::size_t view_bytes = 16, longest_inline = 12;
    const auto part = [&](std::size_t at) { return slice.value<std::uint32_t>(i, view_bytes, at); };
    return {part(0) <= longest_inline ? bytes(1) + (slice.first + i) * view_bytes + 4
                                      : bytes(2 + part(8)) + part(12),
            part(0)};
  }
  const auto start = [&](std::size_t cell) {
    return format == "u" ? slice.value<std::int32_t>(cell) : slice.value<std::int64_t>(cell);
  };
  return {bytes(2) + start(i), bytes(2) + start(i + 1)};
}

class ArrowConverter {
 public:
  ArrowConverter(const ArrowSchema& field, std::vector<ArrowSlice> slices)
      : field_(field), format_(field.format), slices_(std::move(slices)) {
    std::erase_if(slices_, [](const ArrowSlice& slice) { return slice.count == 0; });
    for (const ArrowSlice& slice : slices_) made_.rows += slice.count;
  }

  ArrowColumn convert(const std::shared_ptr<const void>& batches) {
    const std::optional<Numbers> type = storage_of(format_);
    if (!made_.unreadable.empty()) return made_;
    if (field_.dictionary != nullptr) {
      take_dictionaries(type.value());
    } else if (is_arrow_text(format_)) {
      fill<std::int32_t>([&](const ArrowSlice& slice, std::size_t i) {
        return code_of(text_at(format_, slice, i));
      });
    } else if (format_ == "b") {
      fill<std::int8_t>([](const ArrowSlice& slice, std::size_t i) { return slice.bit(1, i); });
    } else if (format_ == "n") {
      fill<float>([](const ArrowSlice&, std::size_t) { return std::nanf(""); });
    } else if (format_ == "e") {
      fill<float>([](const ArrowSlice& slice, std::size_t i) {
        return half_value(slice.value<std::uint16_t>(i));
      });
    } else if (!type) {
      const DecimalType decimal(format_);
      fill<double>([&](const ArrowSlice& slice, std::size_t i) { return decimal.value(slice, i); });
      keep_original(batches, [decimal](const ArrowSlice& slice, std::size_t i) {
        return decimal.text(slice, i);
      });
    } else if (format_[0] == 't') {
      const auto ticks = [size = type->size](const ArrowSlice& slice, std::size_t i) {
        return size == 4 ? slice.value<std::int32_t>(i) : slice.value<std::int64_t>(i);
      };
      fill<double>([&](const ArrowSlice& slice, std::size_t i) {
        return ticks_to_value(format_, ticks(slice, i));
      });
      keep_original(batches,
                    [ticks, format = std::string(format_)](const ArrowSlice& slice, std::size_t i) {
                      return ticks_to_text(format, ticks(slice, i));
                    });
    } else if (slices_.size() == 1 && !slices_[0].has_nulls()) {
      made_.column.cells = numbers_in(slices_[0], *type);
      made_.owner = batches;
    } else {
      fits_float(*type) ? join_numbers<float>(*type) : join_numbers<double>(*type);
      if (is_long_integer(*type)) keep_exact(*type);
    }
    return std::move(made_);
  }

 private:
  template <class T>
  T* allocate() {
    const std::shared_ptr<T[]> cells = std::make_shared_for_overwrite<T[]>(made_.rows + 1);
    made_.owner = cells;
    made_.column.cells = Numbers(cells.get());
    return cells.get();
  }

  // Integers are the codes of categories, where a null is negative.
  template <class T, class Get>
  void fill(const Get& get) {
    const T null = std::is_integral_v<T> ? -1 : std::numeric_limits<T>::quiet_NaN();
    T* next = allocate<T>();
    for (const ArrowSlice& slice : slices_) {
      for (std::size_t i = 0; i < slice.count; ++i)
        *next++ = slice.is_null(i) ? null : static_cast<T>(get(slice, i));
    }
  }

  template <class T>
  void join_numbers(const Numbers& type) {
    T* next = allocate<T>();
    for (const ArrowSlice& slice : slices_) {
      interleave(std::array{numbers_in(slice, type)}, slice.count, next);
      for (std::size_t i = 0; i < slice.count && slice.has_nulls(); ++i)
        next[i] = slice.bit(0, i) ? next[i] : std::numeric_limits<T>::quiet_NaN();
      next += slice.count;
    }
  }

  void keep_exact(Numbers type) {
    const std::span cells(static_cast<const double*>(made_.column.cells.first), made_.rows);
    if (std::ranges::none_of(cells, may_be_rounded)) return;
    const auto all = std::make_shared<std::vector<std::uint64_t>>();
    for (const ArrowSlice& slice : slices_) {
      for (std::size_t i = 0; i < slice.count; ++i) all->push_back(slice.value<std::uint64_t>(i));
    }
    type.first = all->data();
    made_.exact = type;
    made_.exact_owner = all;
  }

  template <class Spell>
  void keep_original(const std::shared_ptr<const void>& batches, const Spell& spell) {
    made_.original = [batches, slices = slices_, spell](std::size_t row) {
      const ArrowSlice* slice = slices.data();
      for (; row >= slice->count; ++slice) row -= slice->count;
      return slice->is_null(row) ? std::nullopt : std::optional(spell(*slice, row));
    };
  }

  int code_of(std::string_view word) {
    if (const auto found = codes_.find(word); found != codes_.end()) return found->second;
    made_.column.categories.value().emplace_back(word);
    return codes_.emplace(words_.emplace_back(word), codes_.size()).first->second;
  }

  // Each slice may have a dictionary of its own.
  void take_dictionaries(const Numbers& type) {
    std::vector<int> codes;
    std::vector<double> places;
    const ArrowSlice* current = nullptr;
    fill<std::int32_t>([&](const ArrowSlice& slice, std::size_t i) {
      if (std::exchange(current, &slice) != &slice) {
        places = widened(numbers_in(slice, type), slice.count);
        const ArrowColumn entries =
            ArrowConverter(*field_.dictionary, {whole_of(*slice.array->dictionary)}).convert({});
        codes.clear();
        for (const double entry : widened(entries.column.cells, entries.rows)) {
          const auto& texts = entries.column.categories;
          const Numbers exact = entries.exact.value_or(entries.column.cells);
          codes.push_back(std::isnan(entry) || (texts && entry < 0) ? -1
                          : texts ? code_of((*texts)[static_cast<std::size_t>(entry)])
                          : is_long_integer(exact)
                              ? code_of(spell_long_integer(exact, codes.size()))
                              : code_of(format_value(entry, calendar_of(entries.column))));
        }
      }
      if (!(places[i] >= 0 && places[i] < static_cast<double>(codes.size())))
        throw InputError(fmt::format("the column {} has an index beyond its dictionary",
                                     quoted_text(made_.column.name)));
      return codes[static_cast<std::size_t>(places[i])];
    });
  }

  const ArrowSchema& field_;
  std::string_view format_;
  std::vector<ArrowSlice> slices_;
  ArrowColumn made_ = describe_arrow(field_);
  std::deque<std::string> words_;
  std::unordered_map<std::string_view, int> codes_;
};

}  // namespace

ArrowColumn describe_arrow(const ArrowSchema& field) {
  const std::string_view format = field.format;
  ArrowColumn made{{{}, field.name == nullptr ? "" : field.name}};
  Rows::Column& column = made.column;
  if (field.dictionary != nullptr) {
    column.categories.emplace();
    made.unreadable = describe_arrow(*field.dictionary).unreadable;
  } else if (is_arrow_text(format)) {
    column.categories.emplace();
    column.type = ColumnType::inferred;
  } else if (format == "b") {
    column.categories = {"False", "True"};
  } else if (format[0] == 't' && storage_of(format)) {
    column.type = format[1] == 'd'   ? ColumnType::date
                  : format[1] == 's' ? ColumnType::timestamp
                                     : ColumnType::time;
  } else if (format[0] == '+') {
    made.unreadable = format == "+s"                     ? "nested structs"
                      : format == "+m"                   ? "nested maps"
                      : format.find_first_of("lLw") <= 2 ? "nested lists"
                                                         : "nested values";
  } else if (format.find_first_of("zZw") <= 1) {
    made.unreadable = "raw bytes";
  } else if (!storage_of(format) && format != "n" && format != "e" &&
             (format[0] != 'd' || DecimalType(format).bits > 128)) {
    made.unreadable = "values of Arrow's type " + quoted_text(std::string(format));
  }
  return made;
}

std::vector<ArrowColumn> read_arrow(ArrowArrayStream& stream) {
  const auto check = [&](int status) {
    if (status == 0) return;
    const char* cause = stream.get_last_error(&stream);
    throw InputError(fmt::format("the Arrow stream has failed: {}",
                                 cause != nullptr ? cause : std::strerror(status)));
  };
  Released<ArrowSchema> schema;
  check(stream.get_schema(&stream, &schema));
  const auto batches = std::make_shared<ArrowBatches>();
  do check(stream.get_next(&stream, &batches->emplace_back()));
  while (batches->back().release != nullptr);
  batches->pop_back();

  const bool has_fields = std::string_view(schema.format) == "+s";
  std::vector<ArrowColumn> columns;
  for (std::int64_t i = 0; i < (has_fields ? schema.n_children : 1); ++i) {
    std::vector<ArrowSlice> slices;
    for (const ArrowArray& batch : *batches) {
      ArrowSlice& slice = slices.emplace_back(whole_of(batch));
      if (!has_fields) continue;
      slice.array = batch.children[i];
      slice.first += slice.array->offset;
    }
    columns.push_back(
        ArrowConverter(has_fields ? *schema.children[i] : schema, slices).convert(batches));
  }
  return columns;
}

}  // namespace tessera
