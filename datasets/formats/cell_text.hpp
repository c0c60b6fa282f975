// The text of one cell: where it ends, and whether it is a number, a word or missing.
// All text here ends in a line end, so scanning needs no other bound.
#pragma once

#include <array>
#include <string>
#include <string_view>
#include <vector>

#include "datasets/formats/cells.hpp"

namespace tessera::datasets {

// Such as NA and ?, or no text at all.
bool is_usual_missing_mark(std::string_view cell);

class Notation {
 public:
  // With no `decimal`, a number may have either mark.
  Notation(char decimal, std::vector<std::string> missing_marks);

  [[nodiscard]] bool is_missing(std::string_view cell) const {
    return is_usual_missing_mark(cell) || is_given_mark(cell);
  }
  // Whether it is one of `missing_marks`.
  [[nodiscard]] bool is_given_mark(std::string_view cell) const;
  [[nodiscard]] char decimal() const { return decimal_; }
  [[nodiscard]] Notation with_decimal(char mark) const { return {mark, missing_marks_}; }
  // A mark that is a number stands for its value, however that is spelt.
  [[nodiscard]] bool marks_missing(double value) const;
  // Takes the whole cell or gives nothing, and sets the bit of its decimal mark in `marks`.
  [[nodiscard]] std::optional<double> number(std::string_view cell, unsigned& marks) const;
  // Whether `scan_number` alone may decide that a cell is a number.
  [[nodiscard]] bool scans() const { return missing_values_.empty(); }
  // The marks that `scan_number` may take between such separators.
  [[nodiscard]] std::array<char, 2> marks_between(char separator) const;

 private:
  char decimal_;
  std::vector<std::string> missing_marks_;
  std::vector<double> missing_values_;
};

// The rest of `scan_number`, for an exponent or many digits.
const char* scan_long_number(const char* start, const char* digits_end, double& value);

// Reads a decimal number at `at` to the nearest double. Returns its end, or null if there is none.
inline const char* scan_number(const char* at, std::array<char, 2> decimal, double& value,
                               unsigned& marks) {
  static constexpr std::array<double, 20> tens{1e0,  1e1,  1e2,  1e3,  1e4,  1e5,  1e6,
                                               1e7,  1e8,  1e9,  1e10, 1e11, 1e12, 1e13,
                                               1e14, 1e15, 1e16, 1e17, 1e18, 1e19};
  static constexpr std::array<double, 2> signs{1, -1};
  const char* start = at;
  const bool negative = *at == '-';
  at += static_cast<int>(negative) | static_cast<int>(*at == '+');
  std::uint64_t digits = 0;
  const auto take_digits = [&] {
    const char* first = at;
    for (unsigned digit = 0; (digit = static_cast<unsigned char>(*at) - '0') < 10; ++at)
      digits = 10 * digits + digit;
    return at - first;
  };
  const char* first = at;
  const std::ptrdiff_t whole = take_digits();
  std::ptrdiff_t fraction = 0;
  if (*at == decimal[0] || *at == decimal[1]) {
    const unsigned mark = *at++ == ',' ? comma : point;
    fraction = take_digits();
    marks |= 1U << (mark + (fraction == 3 && whole >= 1 && whole <= 3 && *first != '0' ? 1 : 0));
  }
  if (whole + fraction == 0) return nullptr;
  if (whole + fraction > 19 || digits >> 53U != 0 || (*at | 0x20) == 'e')
    return scan_long_number(start, at, value);
  // Both are exact, so the quotient is rounded once.
  value = static_cast<double>(static_cast<std::int64_t>(digits));
  if (fraction > 0) value /= tens[fraction];
  value *= signs[negative ? 1 : 0];
  return at;
}

// A quote that is not closed within this many bytes is broken.
inline constexpr std::size_t longest_quote = 1 << 20;

// Whether the text between two quotes of a tab-separated table of that width has the tabs and line
// ends of whole rows. The quotes are then ordinary characters, as many such files never quote.
bool spans_rows(std::string_view quoted, char line_end, std::size_t width);

// Walks the cells of rows. With a space as the separator, any run of spaces and tabs is one.
class CellScanner {
 public:
  CellScanner(std::string_view text, char separator, char line_end)
      : at(text.data()), end_(at + text.size()), separator_(separator), line_end_(line_end) {
    for (const char c : {' ', '\t', '\r', '\n', '\x1a'}) {
      padding_[static_cast<unsigned char>(c)] = c != line_end && (c != separator || c == ' ');
    }
  }

  [[nodiscard]] bool done() const { return at == end_; }
  [[nodiscard]] const char* past_padding(const char* from) const {
    while (padding_[static_cast<unsigned char>(*from)]) ++from;
    return from;
  }

  enum class After : std::uint8_t { cell, row, junk };
  // Steps from the end of a cell's content to the next cell or row. On junk it stays.
  After leave(const char* content_end) {
    const char* next =
        *content_end == separator_ && separator_ != ' ' ? content_end : past_padding(content_end);
    if (*next == separator_ || *next == line_end_) {
      at = next + 1;
      if (*next == separator_) return After::cell;
      ++line;
      return After::row;
    }
    if (separator_ != ' ' || next == content_end) return After::junk;
    at = next;
    return After::cell;
  }

  // Takes the cell at `at`, without quotes or padding; it is valid until the next is taken.
  // Junk is a quote that is not closed, or text after a closing one; it ends with the line that
  // it starts on. Between tabs there is none, as such a quote is part of its cell.
  After take(std::string_view& cell);
  // Takes the rest of the row, and returns whether it had no junk.
  bool take_row(std::vector<std::string>& cells);

  const char* at;
  std::uint64_t line = 0;          // from 0
  bool was_quoted = false;         // the last cell that was taken
  std::size_t unquoted_cells = 0;  // of those in `take_row` that were not empty

  bool is_arff = false;   // which has single quotes too, and backslashes within them
  std::size_t width = 0;  // of the table, if that is known

 private:
  After take_quoted(const char* start, std::string_view& cell);

  const char* end_;
  char separator_, line_end_;
  std::array<bool, 256> padding_{};
  std::string unquoted_;
};

inline constexpr const char* broken_quote =
    "a quote is not closed, or text follows its end; within quotes, write a quote twice, "
    "and at most 1 MiB";

}  // namespace tessera::datasets
