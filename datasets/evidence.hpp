// What a column's cells show about its type. Evidence from any blocks adds up to the same whole, so
// a type depends on neither the ranks nor the threads.
#pragma once

#include <cmath>
#include <map>
#include <span>

#include "core/calendar.hpp"
#include "datasets/formats/cells.hpp"

namespace tessera::datasets {

// How many cells are of some kind, and the first of them.
struct CellCount {
  std::uint64_t count = 0;
  std::uint64_t place = nowhere;
  std::string word = {};

  void add(const CellCount& more);
};

// Evidence from the cells that are neither plain numbers nor missing.
struct WordEvidence {
  std::map<std::string, std::uint64_t> counts;  // given up one past max_categories
  CellCount all;

  // Each word is one of these. Times are told apart by whether they have seconds.
  CellCount missing_marks, amounts, dates, others;
  std::array<CellCount, 2> times;

  std::map<std::string, CellCount> units;  // of the amounts; only the first few, by name
  std::array<CellCount, mark_kinds> decimal_marks;
  std::array<CellCount, date_orders.size()> unreadable;  // dates, in each order
  CellCount ambiguous;                                   // dates that have several readings
  std::uint64_t timestamps = 0;                          // dates with a time of day
  std::uint64_t codes = 0;  // others that have a letter and a digit, as A/5 21171 has

  // The word's kind is found only if the column's type `is_open`.
  void add(const CellCount& word, bool is_open);
  void add(const WordEvidence& more);
};

// Evidence from a column of numbers that may only tell the rows apart.
struct CounterEvidence {
  bool is_whole = true;  // if not, the rest is unfinished
  double least = HUGE_VAL, most = -HUGE_VAL;
  std::vector<std::uint64_t> hashes;  // the lowest of the cells', with any repeats

  // Takes every `stride`th cell.
  void add(std::span<const double> cells, std::size_t stride);
  void add(const CounterEvidence& more);
  // The share of the cells that are the first with their value, as estimated from the hashes.
  [[nodiscard]] double distinct_share() const;
};

}  // namespace tessera::datasets
