#include "core/text.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <cfenv>
#include <charconv>
#include <clocale>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <utility>

#include "core/blanks.hpp"

namespace tessera {
namespace {

template <class T>
std::optional<T> parse_number(std::string_view text) {
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value);
  if (error != std::errc() || end != text.data() + text.size()) return std::nullopt;
  return value;
}

// The C library's conversions follow the rounding mode and the locale. This sets both for one
// such call; no arithmetic of ours may run under it, as the compiler would move it out.
class Conversion {
 public:
  explicit Conversion(Rounding rounding) {
    static const locale_t plain = newlocale(LC_ALL_MASK, "C", nullptr);
    locale_ = uselocale(plain);
    std::fesetround(rounding == Rounding::down ? FE_DOWNWARD : FE_UPWARD);
  }
  ~Conversion() {
    std::fesetround(mode_);
    uselocale(locale_);
  }
  Conversion(const Conversion&) = delete;
  Conversion& operator=(const Conversion&) = delete;

 private:
  int mode_ = std::fegetround();
  locale_t locale_ = nullptr;
};

}  // namespace

std::optional<double> parse_real(std::string_view text) { return parse_number<double>(text); }

std::optional<std::int64_t> parse_integer(std::string_view text) {
  if (const auto integer = parse_number<std::int64_t>(text)) return integer;
  const auto real = parse_real(text);  // 1e9
  if (!real || !(std::abs(*real) <= 0x1p62) || *real != std::floor(*real)) return std::nullopt;
  return static_cast<std::int64_t>(*real);
}

std::optional<std::int64_t> parse_size(std::string_view text) {
  const std::size_t end = std::min(text.find_first_not_of("0123456789."), text.size());
  const auto number = parse_real(text.substr(0, end));
  const std::string unit = lower_case(std::string(trimmed(text.substr(end))));
  double scale = 1;
  for (const std::string prefix : {"", "k", "m", "g", "t"}) {
    if (number && *number * scale < 0x1p62 &&
        (unit == prefix || unit == prefix + "b" || unit == prefix + "ib")) {
      return static_cast<std::int64_t>(*number * scale);
    }
    scale *= 1024;
  }
  return std::nullopt;
}

std::vector<int> parse_sides(const std::string& text, std::int64_t max_cells) {
  std::vector<int> sides;
  for (const std::string& part : split(lower_case(text), 'x')) {
    const std::int64_t side = parse_integer(part).value_or(0);
    if (side < 1 || side > max_cells) return {};
    max_cells /= side;
    sides.push_back(static_cast<int>(side));
  }
  return sides;
}

double parse_rounded(const std::string& literal, Rounding rounding) {
  const Conversion conversion(rounding);
  return std::strtod(literal.c_str(), nullptr);
}

std::string format_rounded(double value, int digits, Rounding rounding) {
  std::array<char, 64> text{};
  const Conversion conversion(rounding);
  std::snprintf(text.data(), text.size(), "%.*g", digits, value);
  return text.data();
}

std::string format_duration(double seconds) {
  if (seconds < 0.9995) return fmt::format("{:.3g} ms", seconds * 1e3);
  if (seconds < 120) return fmt::format("{:.3g} s", seconds);
  if (seconds < 7200) return fmt::format("{:.3g} min", seconds / 60);
  if (seconds < 172800) return fmt::format("{:.3g} h", seconds / 3600);
  return fmt::format("{:.3g} days", seconds / 86400);
}

std::string format_size(double bytes) {
  for (const char* unit : {"B", "KiB", "MiB", "GiB", "TiB"}) {
    if (bytes < 999.5) return fmt::format("{:.3g} {}", bytes, unit);
    bytes /= 1024;
  }
  return fmt::format("{:.3g} PiB", bytes);
}

std::string format_count(std::uint64_t count) {
  std::string digits = std::to_string(count);
  for (std::size_t at = digits.size(); at > 3; at -= 3) digits.insert(at - 3, ",");
  return digits;
}

std::string counted(std::uint64_t count, const std::string& one, const std::string& many) {
  return format_count(count) + " " + (count == 1 ? one : many.empty() ? one + "s" : many);
}

std::string quoted_text(std::string_view text) {
  std::size_t length = std::min<std::size_t>(text.size(), 60);
  while (length > 0 && length < text.size() && (text[length] & 0xC0) == 0x80) --length;
  std::string shown(text.substr(0, length));
  std::ranges::replace_if(
      shown, [](unsigned char c) { return c < ' '; }, ' ');
  return "'" + shown + (length < text.size() ? "...'" : "'");
}

std::string some_of(const std::vector<std::string>& parts) {
  constexpr std::size_t max_shown = 8;
  if (parts.size() <= max_shown) return join(parts, ", ");
  return fmt::format("{} and {} more", join({parts.begin(), parts.begin() + max_shown}, ", "),
                     format_count(parts.size() - max_shown));
}

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts;
  for (std::size_t start = 0; start <= text.size();) {
    const std::size_t end = std::min(text.find(separator, start), text.size());
    std::string_view part = text.substr(start, end - start);
    while (part.starts_with(' ')) part.remove_prefix(1);
    while (part.ends_with(' ')) part.remove_suffix(1);
    parts.emplace_back(part);
    start = end + 1;
  }
  return parts;
}

std::string join(const std::vector<std::string>& parts, std::string_view separator) {
  std::string text;
  for (std::size_t i = 0; i < parts.size(); ++i)
    text.append(i > 0 ? separator : "").append(parts[i]);
  return text;
}

std::string with_article(const std::string& kind) {
  return (kind.find_first_of("aeiou") == 0 || kind == "mlp" ? "an " : "a ") + kind;
}

std::string lower_case(std::string text) {
  for (char& c : text) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  return text;
}

std::string shell_word(const std::string& text) {
  const auto plain = [](unsigned char c) {
    return std::isalnum(c) != 0 ||
           std::string_view("_-+./:,=@").find(static_cast<char>(c)) != std::string_view::npos;
  };
  if (!text.empty() && std::ranges::all_of(text, plain)) return text;
  const auto is_control = [](unsigned char c) { return std::iscntrl(c) != 0; };
  if (std::ranges::none_of(text, is_control)) return "'" + replaced(text, "'", "'\\''") + "'";
  std::string word = "$'";
  for (const char c : replaced(replaced(text, "\\", "\\\\"), "'", "\\'"))
    word += c == '\n' ? "\\n" : is_control(c) ? fmt::format("\\x{:02x}", c) : std::string(1, c);
  return word + "'";
}

std::string shell_line(const std::vector<std::string>& words) {
  std::string line;
  for (const std::string& word : words) {
    const std::size_t value = word.starts_with("--") ? word.find('=') + 1 : 0;
    line += (line.empty() ? "" : " ") + (value > 0 ? shell_word(word.substr(0, value)) : "") +
            shell_word(word.substr(value));
  }
  return line;
}

std::string replaced(std::string text, const std::string& from, const std::string& to) {
  for (std::size_t at = 0; (at = text.find(from, at)) != std::string::npos; at += to.size())
    text.replace(at, from.size(), to);
  return text;
}

// Levenshtein's distance; a name that holds the other whole is as near as two slips.
std::string nearest(const std::string& typed, const std::vector<std::string>& choices) {
  const std::string wanted = replaced(lower_case(typed), "_", "-");
  return std::ranges::min(choices, {}, [&](const std::string& choice) {
    std::vector<std::size_t> row(choice.size() + 1);
    std::iota(row.begin(), row.end(), 0);
    for (const char letter : wanted) {
      for (std::size_t i = 1, diagonal = row[0]++; i < row.size(); ++i)
        diagonal = std::exchange(row[i], std::min({row[i] + 1, row[i - 1] + 1,
                                                   diagonal + (choice[i - 1] == letter ? 0 : 1)}));
    }
    const bool holds =
        choice.find(wanted) != std::string::npos || wanted.find(choice) != std::string::npos;
    return std::pair(holds ? std::min<std::size_t>(row.back(), 2) : row.back(), row.back());
  });
}

}  // namespace tessera
