#include "datasets/words.hpp"

#include <fmt/core.h>

#include <algorithm>

#include <utility>
#include "core/text.hpp"

namespace tessera::datasets {
namespace {

constexpr std::size_t few_words = 20;

// What programs write where they have no value. Each may also be a true category.
constexpr std::array<std::string_view, 9> stopgaps{
    "#DIV/0!", "#NAME?", "#NULL!", "#NUM!", "#REF!", "#VALUE!", "<missing>", "<undefined>", "None"};

// With a # for each run of digits, and without signs.
std::string pattern_of(const std::string& word) {
  std::string pattern;
  for (const char c : word) {
    const bool is_digit = c >= '0' && c <= '9';
    if (c != '-' && c != '+' && !(is_digit && pattern.ends_with('#')))
      pattern += is_digit ? '#' : c;
  }
  return pattern;
}

}  // namespace

bool is_dressed_number(const std::string& word) {
  const std::size_t digit = word.find_first_of("0123456789");
  const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
  if (digit == std::string::npos || std::ranges::any_of(word, is_letter)) return false;
  return word.find_first_of("<>") == std::string::npos &&
         word.find_first_of("-/:+", digit) == std::string::npos;
}

bool is_mostly_numbers(const WordCounts& words, std::uint64_t numbers) {
  std::uint64_t dressed = 0;
  for (const auto& [word, count] : words.counts) dressed += is_dressed_number(word) ? count : 0;
  return 2 * (numbers + dressed) > numbers + words.total;
}

std::string doubt_about(const WordCounts& words, const Layout& layout) {
  std::map<std::string, std::string_view> seen;
  for (const auto& [word, count] : words.counts) {
    const std::string plain = lower_case(word.substr(0, word.find_last_not_of('.') + 1));
    if (count == 1 &&
        (plain == "total" || plain == "totals" || plain == "grand total" || plain == "sum"))
      return quoted_text(word) + " in one row; if that row sums the others, delete it";
    if (std::ranges::count(stopgaps, word) > 0)
      return quoted_text(word) +
             ", which is taken as a category; if it marks a missing cell, give it with --missing";
    if (word.find('\n') != std::string::npos && layout.width > 1 && layout.separator != ' ' &&
        std::cmp_greater_equal(std::ranges::count(word, layout.separator) + 1, layout.width) &&
        layout.separator != ',')
      return quoted_text(word) +
             ", a cell in quotes that looks like whole rows; if it is, take out the quotes";
    const std::string uncommented = plain.substr(0, plain.find(" #"));
    const auto [twin, is_new] = seen.emplace(uncommented, word);
    if (!is_new && plain.size() > 1)
      return fmt::format("both {} and {}, which are taken as two categories",
                         quoted_text(twin->second), quoted_text(word));
  }
  return {};
}

std::string doubt_about_numbers(const WordCounts& words, std::uint64_t numbers) {
  if (numbers > 1 && words.counts.size() <= 2)
    return fmt::format(
        "numbers beside {}, so each is a category; if that marks a missing cell, give it with "
        "--missing",
        quoted_text(words.first));
  const std::string pattern = pattern_of(words.first);
  if (!pattern.starts_with('#') && pattern.find("(#") == std::string::npos)
    return {};  // a name, as is M4
  const std::size_t alike = std::ranges::count(
      words.counts, pattern, [](const auto& entry) { return pattern_of(entry.first); });
  const bool has_fraction = pattern.find("#.#") != std::string::npos;
  if (alike <= (has_fraction ? 2 : few_words) || 2 * alike <= words.counts.size()) return {};
  return fmt::format(
      "numbers within text, such as {}, so each is a category; write them plainly, or give the "
      "column with --ignore or --categorical",
      quoted_text(words.first));
}

std::string doubt_about_codes(const Cells& cells, std::size_t column) {
  std::map<double, std::uint32_t> spellings;
  for (std::size_t row = 0; row < cells.rows; ++row) {
    const double cell = cells.values[row * cells.width + column];
    const auto value =
        Words::is_word(cell) ? parse_real(cells.words[Words::number(cell)]) : std::nullopt;
    if (!value) continue;
    const std::uint32_t first = spellings.emplace(*value, Words::number(cell)).first->second;
    if (first != Words::number(cell))
      return fmt::format(
          "both {} and {}, which are taken as one category; a letter before each code keeps them "
          "apart",
          quoted_text(cells.words[first]), quoted_text(cells.words[Words::number(cell)]));
  }
  return {};
}

}  // namespace tessera::datasets
