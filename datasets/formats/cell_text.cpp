#include "datasets/formats/cell_text.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <nlohmann/json.hpp>

#include "core/blanks.hpp"
#include "core/text.hpp"

namespace tessera::datasets {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

// Takes out each mark that stands between a digit and exactly three more, before the decimal mark.
std::string ungrouped(std::string text, char decimal) {
  for (const std::string_view mark :
       {decimal == '.' ? "," : ".", " ", "'", "\xC2\xA0", "\xE2\x80\xAF"}) {
    for (std::size_t at = 0; (at = text.find(mark, at + 1)) < text.find(decimal);) {
      const std::size_t after = at + mark.size();
      const std::size_t digits =
          std::min(text.find_first_not_of("0123456789", after), text.size()) - after;
      const bool after_zero = text.find_first_not_of("+-0") == at;
      if (digits == 3 && is_digit(text[at - 1]) && !after_zero) text.erase(at, mark.size());
    }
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

bool Notation::is_missing(std::string_view cell) const {
  static constexpr std::array<std::string_view, 15> usual{"",     "NA",   "?",    "nan", "NaN",
                                                          "NAN",  "-nan", "N/A",  "n/a", "#N/A",
                                                          "null", "NULL", "<NA>", "\\N", "NaT"};
  unsigned marks = 0;
  return (cell.size() <= 4 && std::ranges::find(usual, cell) != usual.end()) ||
         std::ranges::find(missing_marks_, cell) != missing_marks_.end() ||
         (!scans() && marks_missing(number(cell, marks).value_or(missing)));
}

std::optional<double> Notation::number(std::string_view cell, unsigned& marks) const {
  std::string text = decimal_ == 0 ? std::string(cell) : ungrouped(std::string(cell), decimal_);
  if (text.starts_with("\xE2\x88\x92")) text.replace(0, 3, "-");  // the typeset minus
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

CellScanner::After CellScanner::take(std::string_view& cell) {
  const char* start = past_padding(at);
  const char* stop = start;
  if (*start != '"') {
    while (*stop != separator_ && *stop != line_end_ && (separator_ != ' ' || *stop != '\t'))
      ++stop;
    cell = {start, stop};
    const auto is_plain = [](char c) { return c > ' '; };  // false beyond ASCII, too
    if (!cell.empty() && !(is_plain(cell.front()) && is_plain(cell.back()))) cell = trimmed(cell);
    return leave(stop);
  }
  const std::uint64_t first_line = line;
  const After after = take_quoted(start, cell);
  if (after == After::junk) {
    at = std::find(start, end_, line_end_) + 1;
    line = first_line + 1;
  }
  return after;
}

CellScanner::After CellScanner::take_quoted(const char* start, std::string_view& cell) {
  unquoted_.clear();
  const char* stop = start + 1;
  for (;; ++stop) {
    if (stop == end_ || static_cast<std::size_t>(stop - start) > longest_quote) return After::junk;
    if (*stop == '"' && *++stop != '"') break;
    line += *stop == line_end_ ? 1 : 0;
    if (*stop != '\r' || stop + 1 == end_ || stop[1] != '\n')
      unquoted_ += *stop == '\r' ? '\n' : *stop;
  }
  cell = trimmed(unquoted_);
  return leave(stop);
}

bool CellScanner::take_row(std::vector<std::string>& cells) {
  for (After after = After::cell; after == After::cell;) {
    std::string_view cell;
    after = take(cell);
    if (after == After::junk) return false;
    cells.emplace_back(cell);
  }
  return true;
}

bool is_utf8(const std::string& text) {
  try {
    return !nlohmann::json(text).dump().empty();
  } catch (const nlohmann::json::type_error&) {
    return false;
  }
}

}  // namespace tessera::datasets
