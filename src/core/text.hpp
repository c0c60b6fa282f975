// Numbers to and from text as people write and read them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace tessera {

enum class Rounding : std::uint8_t { down, up };

// Each of these takes the whole text or gives nothing.
std::optional<double> parse_real(std::string_view text);
std::optional<std::int64_t> parse_integer(std::string_view text);
// "512M", "1.5GiB", "4096": suffixes are powers of 1,024.
std::optional<std::int64_t> parse_size(std::string_view text);
// The numbers of "28x28x3", or none if one is not positive or their product exceeds `max_cells`.
std::vector<int> parse_sides(const std::string& text, std::int64_t max_cells);

// The nearest double on one side of a decimal literal.
double parse_rounded(const std::string& literal, Rounding rounding);
// A decimal of `digits` significant digits on one side of `value`, so that a printed bound holds.
std::string format_rounded(double value, int digits, Rounding rounding);

std::string format_duration(double seconds);
std::string format_size(double bytes);
std::string format_count(std::uint64_t count);

// "1 row", "1,200 rows". `many` is needed only where it is not `one` and an s.
std::string counted(std::uint64_t count, const std::string& one, const std::string& many = {});
// "a paving", "an mlp".
std::string with_article(const std::string& kind);
// A user's text for a message: in quotes, on one line, and cut short if it is long.
std::string quoted_text(std::string_view text);
// The first few, separated by commas, and how many more there are.
std::string some_of(const std::vector<std::string>& parts);

template <class Named>
std::vector<std::string> names_of(const std::vector<Named>& all) {
  std::vector<std::string> names;
  names.reserve(all.size());
  for (const Named& one : all) names.push_back(one.name);
  return names;
}

// The parts between separators, without the spaces around them.
std::vector<std::string> split(std::string_view text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);
std::string lower_case(std::string text);
std::string replaced(std::string text, const std::string& from, const std::string& to);
// The choice that the fewest changes of letters make of a mistyped name.
std::string nearest(const std::string& typed, const std::vector<std::string>& choices);

// The text as one word of a bash command, on one line.
std::string shell_word(const std::string& text);
// In --name=value, only the value is quoted.
std::string shell_line(const std::vector<std::string>& words);

}  // namespace tessera
