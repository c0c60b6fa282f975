#include "datasets/formats/cell_text.hpp"

#include <charconv>

#include "core/blanks.hpp"
#include "core/text.hpp"

namespace tessera::datasets {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Takes out the marks that group the digits before the decimal mark in threes, or in India's way.
// The text stays as it is if they do not.
std::string ungrouped(const std::string& text, char decimal) {
  const auto run_end = [&](std::size_t from) {
    return std::min(text.find_first_not_of("0123456789", from), text.size());
  };
  const std::size_t start = text.starts_with('-') || text.starts_with('+') ? 1 : 0;
  const std::size_t first_end = run_end(start);
  if (first_end == start || first_end > start + 3 || text[start] == '0') return text;
  for (const std::string_view mark :
       {decimal == '.' ? "," : ".", " ", "'", "’", "\xC2\xA0", "\xE2\x80\xAF"}) {
    std::string digits = text.substr(0, first_end);
    std::size_t at = first_end, size = 0;
    while (text.compare(at, mark.size(), mark) == 0) {
      at += mark.size();
      size = run_end(at) - at;
      if (size != 3 && (size != 2 || mark != ",")) return text;
      digits.append(text, at, size);
      at += size;
    }
    if (size == 3) return digits + text.substr(at);
  }
  return text;
}

}  // namespace

Notation::Notation(char decimal, std::vector<std::string> missing_marks)
    : decimal_(decimal), missing_marks_(std::move(missing_marks)) {
  for (const std::string& mark : missing_marks_) {
    unsigned marks = 0;
    if (const auto value = number(mark, marks)) missing_values_.push_back(*value);
  }
}

bool Notation::marks_missing(double value) const {
  return std::ranges::find(missing_values_, value) != missing_values_.end();
}

bool is_usual_missing_mark(std::string_view cell) {
  static constexpr std::array<std::string_view, 15> usual{"",     "NA",   "?",    "nan", "NaN",
                                                          "NAN",  "-nan", "N/A",  "n/a", "#N/A",
                                                          "null", "NULL", "<NA>", "\\N", "NaT"};
  return cell.size() <= 4 && std::ranges::find(usual, cell) != usual.end();
}

bool Notation::is_given_mark(std::string_view cell) const {
  unsigned marks = 0;
  return std::ranges::find(missing_marks_, cell) != missing_marks_.end() ||
         (!scans() && marks_missing(number(cell, marks).value_or(missing)));
}

std::optional<double> Notation::number(std::string_view cell, unsigned& marks) const {
  std::string text(cell);
  if (text.starts_with("\xE2\x88\x92")) text.replace(0, 3, "-");  // the typeset minus
  if (decimal_ != 0) text = ungrouped(text, decimal_);
  double value = 0;
  unsigned mark = 0;
  if (scan_number(text.c_str(), marks_between(0), value, mark) == text.data() + text.size()) {
    marks |= mark;
    return value;
  }
  const bool negative = text.starts_with('-');
  const std::string word = lower_case(text.substr(negative || text.starts_with('+') ? 1 : 0));
  if (word != "inf" && word != "infinity") return std::nullopt;
  return (negative ? -1 : 1) * std::numeric_limits<double>::infinity();
}

std::array<char, 2> Notation::marks_between(char separator) const {
  if (decimal_ == '.' || (decimal_ == 0 && separator == ',')) return {'.', '.'};
  return {decimal_ == 0 ? '.' : ',', ','};
}

const char* scan_long_number(const char* start, const char* digits_end, double& value) {
  const char* end = digits_end;
  if ((*end | 0x20) == 'e') {
    end += end[1] == '-' || end[1] == '+' ? 2 : 1;
    if (!is_digit(*end)) return nullptr;
    while (is_digit(*end)) ++end;
  }
  std::string_view text(start + (*start == '+' ? 1 : 0), end);
  std::string with_point;
  if (const std::size_t mark = text.find(','); mark != std::string_view::npos) {
    with_point = text;
    with_point[mark] = '.';
    text = with_point;
  }
  if (std::from_chars(text.begin(), text.end(), value).ec == std::errc()) return end;
  value = 0;  // the nearest double to one that is too small
  return end != digits_end && digits_end[1] == '-' && digits_end - start < 300 ? end : nullptr;
}

bool spans_rows(std::string_view quoted, char line_end, std::size_t width) {
  if (quoted.find(line_end) == std::string_view::npos) return false;
  std::size_t lines = 0;  // that end there and are not blank
  for (std::size_t at = 0; at < quoted.size(); ++at)
    lines += quoted[at] == line_end && quoted.find_first_not_of("\r\n", at) <= at + 1 ? 1 : 0;
  return static_cast<std::size_t>(std::ranges::count(quoted, '\t')) >=
         std::max<std::size_t>(lines, 1) * (std::max<std::size_t>(width, 2) - 1);
}

CellScanner::After CellScanner::take(std::string_view& cell) {
  const char* start = past_padding(at);
  was_quoted = *start == '"' || (*start == '\'' && is_arff);
  if (was_quoted) {
    const std::uint64_t first_line = line;
    const After after = take_quoted(start, cell);
    if (after != After::junk) return after;
    line = first_line;
    if (separator_ != '\t') {
      at = std::find(start, end_, line_end_) + 1;
      ++line;
      return after;
    }
    was_quoted = false;
  }
  const char* stop = start;
  while (*stop != separator_ && *stop != line_end_ && (separator_ != ' ' || *stop != '\t')) ++stop;
  cell = {start, stop};
  const auto is_plain = [](char c) { return c > ' '; };  // false beyond ASCII, too
  if (!cell.empty() && !(is_plain(cell.front()) && is_plain(cell.back()))) cell = trimmed(cell);
  return leave(stop);
}

CellScanner::After CellScanner::take_quoted(const char* start, std::string_view& cell) {
  unquoted_.clear();
  const char* stop = start + 1;
  for (;; ++stop) {
    if (stop == end_ || static_cast<std::size_t>(stop - start) > longest_quote) return After::junk;
    if (is_arff && *stop == line_end_) return After::junk;
    if (is_arff && *stop == '\\' && stop[1] != line_end_) {
      unquoted_ += *++stop;
      continue;
    }
    if (*stop == *start && *++stop != *start) break;
    line += *stop == line_end_ ? 1 : 0;
    if (*stop != '\r' || stop + 1 == end_ || stop[1] != '\n')
      unquoted_ += *stop == '\r' ? '\n' : *stop;
  }
  if (separator_ == '\t' && spans_rows({start, stop}, line_end_, width)) return After::junk;
  cell = trimmed(unquoted_);
  return leave(stop);
}

bool CellScanner::take_row(std::vector<std::string>& cells) {
  for (After after = After::cell; after == After::cell;) {
    std::string_view cell;
    after = take(cell);
    if (after == After::junk) return false;
    cells.emplace_back(cell);
    unquoted_cells += was_quoted || cell.empty() ? 0 : 1;
  }
  return true;
}

}  // namespace tessera::datasets
