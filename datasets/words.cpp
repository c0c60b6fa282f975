#include "datasets/words.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"

namespace tessera::datasets {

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

std::string doubt_about(const WordCounts& words) {
  std::map<std::string, std::string_view> seen;
  for (const auto& [word, count] : words.counts) {
    const std::string plain = lower_case(word.substr(0, word.find_last_not_of('.') + 1));
    if (count == 1 &&
        (plain == "total" || plain == "totals" || plain == "grand total" || plain == "sum"))
      return quoted_text(word) + " in one row; if that row sums the others, delete it";
    const std::string uncommented = plain.substr(0, plain.find(" #"));
    const auto [twin, is_new] = seen.emplace(uncommented, word);
    if (!is_new && plain.size() > 1)
      return fmt::format("both {} and {}, which are taken as two categories",
                         quoted_text(twin->second), quoted_text(word));
  }
  return {};
}

}  // namespace tessera::datasets
