// The one place where a column gets its type: number, date or time, category, or identifier.
#pragma once

#include "datasets/evidence.hpp"
#include "datasets/formats/source.hpp"

namespace tessera::datasets {

enum class Role : std::uint8_t { feature, label, weight };

// A column, and what the schema scan found in it.
struct ScannedColumn {
  Column& column;
  Role role;
  bool is_known;          // whether a model has given it its type
  std::uint64_t numbers;  // the cells that were read as plain ones
  const WordEvidence& words;
  const CounterEvidence* counter;  // null unless it may be a counter
  std::size_t number;              // in its file
  const Layout& layout;
  const Reading& reading;
};

struct Typing {
  // Whether its numbers must be read again as they are spelt, to tell its type or its categories.
  bool needs_spellings = false;
  // The first cell that does not fit the type, and what to do about it. Its place is `nowhere` if
  // no one cell is to blame.
  std::optional<Fault> misfit = {};
  bool may_skip = false;  // whether passing over such rows would settle it
};

// Sets the type of a column that has words.
Typing decide_type(const ScannedColumn& scanned);

// Whether a column's name or place allows it to be a counter.
bool may_be_counter(std::size_t number, const Layout& layout);
// Whether a feature only tells the rows apart.
bool is_identifier(const ScannedColumn& scanned);
// Whether an unnamed column could as well be the index of a slice of rows as a feature.
bool may_be_index(const ScannedColumn& scanned);
// Whether those cells are each of the numbers from 0 or 1 on, once.
bool are_row_numbers(const CounterEvidence& counter, std::uint64_t cells);

// 1 for True and 0 for False, in any case.
std::optional<double> truth_value(const std::string& word);

// A word's value in a column of numbers, codes, dates or times: NaN if it marks a missing cell, and
// nothing if it does not fit. With no `decimal`, a number may have either mark.
std::optional<double> value_of(std::string_view word, const Column& column, char decimal);

}  // namespace tessera::datasets
