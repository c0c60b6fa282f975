// Apache Arrow's C data and stream interfaces, which need no library, as a table's columns.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "core/rows.hpp"

// Arrow's specification fixes these layouts, and the guards that let several libraries declare
// them. NOLINTBEGIN(readability-identifier-naming)
#ifndef ARROW_C_DATA_INTERFACE
#define ARROW_C_DATA_INTERFACE
struct ArrowSchema {
  const char *format, *name, *metadata;
  std::int64_t flags, n_children;
  ArrowSchema **children, *dictionary;
  void (*release)(ArrowSchema*);
  void* private_data;
};

struct ArrowArray {
  std::int64_t length, null_count, offset, n_buffers, n_children;
  const void** buffers;
  ArrowArray **children, *dictionary;
  void (*release)(ArrowArray*);
  void* private_data;
};
#endif

#ifndef ARROW_C_STREAM_INTERFACE
#define ARROW_C_STREAM_INTERFACE
struct ArrowArrayStream {
  int (*get_schema)(ArrowArrayStream*, ArrowSchema*);
  int (*get_next)(ArrowArrayStream*, ArrowArray*);
  const char* (*get_last_error)(ArrowArrayStream*);
  void (*release)(ArrowArrayStream*);
  void* private_data;
};
#endif
// NOLINTEND(readability-identifier-naming)

namespace tessera {

// One of those three, which is released when it goes.
template <class T>
struct Released : T {
  Released() : T{} {}
  Released(const Released&) = delete;
  Released& operator=(const Released&) = delete;
  ~Released() {
    if (this->release != nullptr) this->release(this);
  }
};

struct ArrowColumn {
  Rows::Column column;  // Text has categories, even where there are no rows.
  std::size_t rows = 0;
  std::string unreadable = {};  // If it is not empty, this is what the column holds, as in "lists".
  std::shared_ptr<const void> owner = {};  // of the cells
  // If the cells are doubles that have rounded some integers, these are the integers.
  std::optional<Numbers> exact = {};
  std::shared_ptr<const void> exact_owner = {};
  // The cells round decimals, dates and times. For those, this gives a row's exact text, or nothing
  // for a null. It keeps Arrow's own arrays alive.
  std::function<std::optional<std::string>(std::size_t)> original = nullptr;
};

// A field's name and type, without rows.
ArrowColumn describe_arrow(const ArrowSchema& field);

// Reads a stream to its end. It gives a column for each field of its record batches, or if it has
// plain arrays, just one. Numbers in one piece without nulls are not copied. Throws InputError.
std::vector<ArrowColumn> read_arrow(ArrowArrayStream& stream);

}  // namespace tessera
