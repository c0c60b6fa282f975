#include "datasets/formats/amount.hpp"

#include "core/blanks.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"
#include "datasets/formats/cell_text.hpp"

namespace tessera::datasets {
namespace {

constexpr std::string_view decimal_digits = "0123456789";
constexpr std::size_t longest_unit = 14;  // bytes

bool is_listed(std::string_view word, std::string_view list) {
  return !word.empty() && word.find('|') == std::string_view::npos &&
         list.find('|' + std::string(word) + '|') != std::string_view::npos;
}

bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

// Only a currency stands before its number: M4 and Room 12 are names.
bool is_currency(std::string_view text) {
  std::size_t letters = 0;  // as in R$ and US$
  while (letters < std::min<std::size_t>(text.size(), 3) && is_letter(text[letters])) ++letters;
  const std::size_t sign = currency_sign_size(text.substr(letters));
  return (sign > 0 && letters + sign == text.size()) ||
         is_listed(text,
                   "|USD|EUR|GBP|JPY|CNY|CHF|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|UAH|TRY|"
                   "INR|PKR|BDT|BRL|MXN|ARS|CLP|COP|ZAR|NGN|KES|EGP|AED|SAR|ILS|KRW|HKD|SGD|TWD|"
                   "THB|IDR|MYR|PHP|VND|BTC|kr|kr.|Kr|Fr.|Rs|Rs.|Rp|RM|");
}

// It may end in one digit, as m2 does. A word such as 10-19 or 65+ is a band, and has no unit.
bool is_unit(std::string_view text) {
  const auto is_beyond_ascii = [](char c) { return static_cast<unsigned char>(c) >= 0x80; };
  return text.size() <= longest_unit &&
         (is_letter(text[0]) || text[0] == '%' || text[0] == '$' || text[0] == '"' ||
          is_beyond_ascii(text[0])) &&
         !text.starts_with("–") && !text.starts_with("—") &&
         text.find_first_of(",;\t") == std::string_view::npos &&
         (text.find_first_of(decimal_digits) == std::string_view::npos ||
          (text.find_first_of(decimal_digits) + 1 == text.size() && text.size() > 1 &&
           text[text.size() - 2] == 'm'));
}

std::string_view without_spaces(std::string_view text) {
  if (text.starts_with("\xE2\x80\xAF")) text.remove_prefix(3);
  if (text.ends_with("\xE2\x80\xAF")) text.remove_suffix(3);
  return text.find('\t') == std::string_view::npos ? trimmed(text) : text;
}

// Takes a sign off the front, and returns whether it was a minus.
bool take_minus(std::string_view& text) {
  for (const std::string_view sign : {"-", "\xE2\x88\x92", "+"}) {
    if (!text.starts_with(sign)) continue;
    text.remove_prefix(sign.size());
    return sign != "+";
  }
  return false;
}

// The end of the digits and marks that the text starts with.
std::size_t end_of_number(std::string_view text) {
  std::size_t end = 0;
  for (std::size_t next = 0; next < text.size();) {
    end = std::min(text.find_first_not_of(decimal_digits, next), text.size());
    next = text.find_first_of(decimal_digits, end);
    const std::string_view gap = text.substr(end, next - end);
    if (!is_listed(gap, "|.|,| |'|’|\xC2\xA0|\xE2\x80\xAF|e|E|e-|E-|e+|E+|")) break;
  }
  return end;
}

}  // namespace

std::optional<Mark> Amount::mark() const {
  if (with_point == with_comma) return std::nullopt;
  if (!with_point || !with_comma) return with_point ? point : comma;
  return std::abs(*with_point) < std::abs(*with_comma) ? doubtful_point : doubtful_comma;
}

std::optional<Amount> read_amount(std::string_view word) {
  static const Notation points('.', {}), commas(',', {});
  word = bare_word(word);
  if (word.size() > 64 || word.find_first_of(decimal_digits) == std::string_view::npos)
    return std::nullopt;
  // Accountants put a loss in parentheses.
  const bool is_loss = word.starts_with('(') && word.ends_with(')');
  if (is_loss) word = word.substr(1, word.size() - 2);
  bool is_negative = is_loss || take_minus(word);

  std::size_t start = word.find_first_of(decimal_digits);
  std::string_view before = without_spaces(word.substr(0, start));
  if (before.ends_with('.') && !is_currency(before))
    before = without_spaces(word.substr(0, --start));
  if (before.ends_with('-') && !is_negative) {
    is_negative = true;
    before = without_spaces(before.substr(0, before.size() - 1));
    // With no space, as in RM-12, the dash is a code's.
    if (!before.empty() && is_letter(word[start - 2])) return std::nullopt;
  }
  if (!before.empty() && !is_currency(before)) return std::nullopt;
  const std::string_view number = word.substr(start, end_of_number(word.substr(start)));
  const std::string_view after = without_spaces(word.substr(start + number.size()));
  if (!after.empty() && !is_unit(after)) return std::nullopt;

  // The unit of 1 year is that of 2 years.
  const bool is_plural =
      after.size() > 2 && after.ends_with('s') && is_letter(after[after.size() - 2]);
  unsigned marks = 0;
  Amount made{std::string(before).append(after.substr(0, after.size() - (is_plural ? 1 : 0))),
              points.number(number, marks), commas.number(number, marks)};
  // Where a dollar or a pound sign comes first, $1,234 is no price with three decimals.
  if ((before == "$" || before == "£") && made.mark() == doubtful_comma) made.with_comma.reset();
  if (!made.with_point && !made.with_comma) return std::nullopt;
  for (std::optional<double>* value : {&made.with_point, &made.with_comma}) {
    if (*value && is_negative) **value = -**value;
  }
  return made;
}

bool is_error_mark(std::string_view word) {
  return word.size() > 3 && (word[0] == '#' || word[0] == '<') &&
         (is_listed(word, "|#NAME?|<missing>|<undefined>|") ||
          (word[0] == '#' && word[1] >= 'A' && word[1] <= 'Z' && word.back() == '!' &&
           std::ranges::none_of(word, [](char c) { return c >= 'a' && c <= 'z'; })));
}

bool marks_missing_value(std::string_view word) {
  word = bare_word(word);
  return word.size() <= 16 &&
         (word.find_first_not_of(".-?*_") == std::string_view::npos ||
          is_usual_missing_mark(word) || is_error_mark(word) ||
          is_listed(
              lower_case(std::string(word)),
              "|–|—|…|na|n/a|n.a.|n.a|nan|null|none|nil|nd|n.d.|n/d|missing|unknown|undefined|"
              "not available|no data|(null)|(blank)|#nv|"));
}

std::string_view bare_word(std::string_view word) {
  const auto is_plain = [](char c) { return c > '\''; };  // false beyond ASCII, too
  if (word.empty() || (is_plain(word.front()) && is_plain(word.back()))) return word;
  word = trimmed(word);
  return word.size() >= 2 && word.front() == '\'' && word.back() == '\''
             ? trimmed(word.substr(1, word.size() - 2))
             : word;
}

}  // namespace tessera::datasets
