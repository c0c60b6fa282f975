#include "core/calendar.hpp"

#define ONLY_C_LOCALE 1  // so that months have their English names in any locale
// GCC takes a variable that the library's parser sets through a reference as unset.
#pragma GCC diagnostic push
#ifndef __clang__
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif
#include <chrono>

#include <date/date.h>
#pragma GCC diagnostic pop
#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <sstream>

#include "core/text.hpp"

namespace tessera {
namespace {

using Microseconds = std::chrono::microseconds;
constexpr double microseconds_in_a_day = 86400e6;

// In a shape, n stands for one or two digits, N for two, Y for four, # for any number of them, and
// a for a run of letters. In a date, - stands for any run of separators.
struct DateForm {
  std::string_view shape;
  std::array<const char*, date_orders.size()> formats;  // one for all orders, or one for each
};

constexpr std::array<DateForm, 13> date_forms{{
    {"Y-n-n", {"%Y-%m-%d"}},
    {"n-n-Y", {"%d-%m-%Y", "%m-%d-%Y"}},
    {"N-N-N", {"%d-%m-%y", "%m-%d-%y", "%y-%m-%d"}},
    {"n-n-N", {"%d-%m-%y", "%m-%d-%y"}},
    {"n-a-Y", {"%d-%b-%Y"}},
    {"n-a-N", {"%d-%b-%y"}},
    {"naY", {"%d%b%Y"}},
    {"a-n-Y", {"%b-%d-%Y"}},
    {"a-n-a-Y", {"%a-%d-%b-%Y"}},
    {"a-a-n-Y", {"%a-%b-%d-%Y"}},
    {"Y-N", {"%Y-%m"}},
    {"N-Y", {"%m-%Y"}},
    {"a-Y", {"%b-%Y"}},
}};

using Form = std::pair<std::string_view, const char*>;
constexpr std::array<Form, 5> clock_forms{{{"n:N:N.#", "%H:%M:%S"},
                                           {"n:N:N", "%H:%M:%S"},
                                           {"n:N.#", "%M:%S"},
                                           {"n:N", "%H:%M"},
                                           {"#:N:N", "%7H:%M:%S"}}};
constexpr std::array<Form, 4> offset_forms{{{"", ""}, {"N:N", "%Ez"}, {"N", "%Ez"}, {"Y", "%z"}}};

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_letter(char c) { return (c | 0x20) >= 'a' && (c | 0x20) <= 'z'; }

// How many bytes at the start of the text have that shape.
std::optional<std::size_t> match(std::string_view shape, std::string_view text) {
  std::size_t at = 0;
  for (const char part : shape) {
    const std::size_t start = at;
    if (std::string_view("nNY#a").find(part) == std::string_view::npos) {
      if (at == text.size() || text[at++] != part) return std::nullopt;
      continue;
    }
    while (at < text.size() && (part == 'a' ? is_letter(text[at]) : is_digit(text[at]))) ++at;
    const std::size_t size = at - start;
    if (size == 0 || (part == 'n' && size > 2) || (part == 'N' && size != 2) ||
        (part == 'Y' && size != 4))
      return std::nullopt;
  }
  return at;
}

// Returns nothing if the text is no time of day.
std::string clock_format(std::string_view text) {
  for (const auto& [shape, format] : clock_forms) {
    const auto size = match(shape, text);
    if (!size) continue;
    std::string_view rest = text.substr(*size);
    if (rest.starts_with(' ')) rest.remove_prefix(1);
    // A zone's abbreviation may stand for several offsets, so such a time is taken as it is shown.
    if (rest == "Z" || rest == "UTC" ||
        (rest.size() >= 3 && rest.size() <= 4 && rest.ends_with('T') &&
         match("a", rest) == rest.size()))
      return fmt::format("{} {}", format, rest);
    if (const std::string half = lower_case(std::string(rest)); half == "am" || half == "pm")
      return replaced(format, "%H", "%I") + " %p";
    if (rest.starts_with('+') || rest.starts_with('-')) rest.remove_prefix(1);
    for (const auto& [offset, offset_format] : offset_forms) {
      if (match(offset, rest) == rest.size())
        return format + std::string(offset.empty() ? "" : " ") + offset_format;
    }
  }
  return {};
}

std::string with_dashes(std::string_view text) {
  std::string made;
  for (const char c : text) {
    const bool separates = std::string_view("-/., ").find(c) != std::string_view::npos;
    if (!separates || !made.ends_with('-')) made += separates ? '-' : c;
  }
  if (made.ends_with('-')) made.pop_back();
  return made;
}

// Puts the time last, as in 2022-03-11 14:28:20.5. ISO 8601's basic form has no separators, C's
// ctime puts the year last, and logs have a decimal comma.
std::string in_usual_form(std::string_view typed) {
  std::string text(typed);
  if (match("#T#", text) == 15 && text[8] == 'T')
    return text.insert(13, ":").insert(11, ":").insert(6, "-").insert(4, "-");
  const std::size_t colon = text.find(':');
  if (colon == std::string::npos) return text;
  if (match(":N:N,#", typed.substr(colon))) text[colon + 6] = '.';
  const std::size_t clock = text.rfind(' ', colon), year = text.rfind(' ');
  if (clock == std::string::npos || year < colon ||
      match(" Y", typed.substr(year)) != text.size() - year)
    return text;
  return text.substr(0, clock) + text.substr(year) + text.substr(clock, year - clock);
}

// Parses the days of a duration, as pandas and Python write them before its time.
std::optional<std::int64_t> days_in(std::string_view text) {
  for (const std::string_view word : {" days ", " days +", " days, ", " day, "}) {
    if (text.ends_with(word)) return parse_integer(text.substr(0, text.size() - word.size()));
  }
  return std::nullopt;
}

// Returns NaN if the text does not have that format.
double parse(const std::string& text, const std::string& format, bool has_date) {
  thread_local std::istringstream stream;
  stream.clear();
  stream.str(text);
  date::fields<std::chrono::nanoseconds> fields;
  std::chrono::minutes offset{};
  date::from_stream(stream, format.c_str(), fields, static_cast<std::string*>(nullptr), &offset);
  if (stream.fail() || stream.rdbuf()->in_avail() > 0) return NAN;
  const Microseconds clock = date::floor<Microseconds>(fields.tod.to_duration());
  if (fields.tod.minutes().count() > 59 || fields.tod.seconds().count() > 60) return NAN;
  if (!has_date) return offset.count() == 0 ? static_cast<double>(clock.count()) / 1e6 : NAN;

  const int year = static_cast<int>(fields.ymd.year());
  const bool has_day = format.find("%d") != std::string::npos;
  const date::year_month_day day =
      has_day ? fields.ymd : fields.ymd.year() / fields.ymd.month() / 1;
  // Two digits from 40 to 68 may as well be a year of birth as a year to come. Without a day,
  // other years than these are more likely parts of a code or a fraction.
  const bool is_doubtful = format.find("%y") != std::string::npos
                               ? year >= 2040
                               : !has_day && (year < 1700 || year > 2200);
  if (!day.ok() || is_doubtful || fields.tod.hours().count() > 24) return NAN;
  const Microseconds since = date::sys_days(day).time_since_epoch() + clock - offset;
  return static_cast<double>(since.count()) / microseconds_in_a_day;
}

}  // namespace

Calendar calendar_named(std::string_view name) {
  const auto* found = std::ranges::find(calendar_names, name);
  if (found == calendar_names.end()) throw std::invalid_argument("a column has an unknown type");
  return static_cast<Calendar>(found - calendar_names.begin());
}

std::optional<double> Moment::sure_value() const {
  std::optional<double> found;
  for (const double value : values) {
    if (std::isnan(value)) continue;
    if (found.value_or(value) != value) return std::nullopt;
    found = value;
  }
  return found;
}

std::optional<Moment> read_moment(std::string_view typed) {
  if (typed.size() < 4 || typed.size() > 60) return std::nullopt;
  const std::string usual = in_usual_form(typed);
  const std::string_view text = usual;
  std::size_t clock_start = std::min(text.find(':'), text.size());
  const bool has_clock = clock_start < text.size();
  while (has_clock && clock_start > 0 && is_digit(text[clock_start - 1])) --clock_start;
  const std::string clock(text.substr(clock_start));
  const std::string format = has_clock ? clock_format(clock) : "";
  if (has_clock && format.empty()) return std::nullopt;

  Moment made{Calendar::time, {NAN, NAN, NAN}, format.find("%S") != std::string::npos};
  if (const auto days = days_in(text.substr(0, clock_start)); clock_start == 0 || days) {
    made.values.fill(parse(clock, format, false) + 86400 * static_cast<double>(days.value_or(0)));
    return std::isnan(made.values[0]) ? std::nullopt : std::optional(made);
  }
  std::string_view written = text.substr(0, clock_start);
  if (has_clock && written.ends_with('T')) written.remove_suffix(1);
  const std::string day = with_dashes(written);
  const auto* form = std::ranges::find_if(
      date_forms, [&](const DateForm& one) { return match(one.shape, day) == day.size(); });
  // Without slashes, 1.2.10 is more likely a version or a code.
  if (form == date_forms.end() ||
      (form->shape == "n-n-N" && written.find('/') == std::string::npos))
    return std::nullopt;
  const auto value_in = [&](const char* day_format) {
    if (day_format == nullptr) return double{NAN};
    return has_clock ? parse(day + ' ' + clock, day_format + (' ' + format), true)
                     : parse(day, day_format, true);
  };
  if (form->formats[1] == nullptr) {
    made.values.fill(value_in(form->formats[0]));
  } else {
    std::ranges::transform(form->formats, made.values.begin(), value_in);
  }
  const auto* valid = std::ranges::find_if(made.values, [](double x) { return !std::isnan(x); });
  if (valid == made.values.end()) return std::nullopt;
  made.calendar = *valid == std::floor(*valid) ? Calendar::date : Calendar::timestamp;
  return made;
}

std::optional<double> parse_value(std::string_view text, Calendar calendar) {
  if (calendar == Calendar::none) return parse_real(text);
  const auto moment = read_moment(text);
  return moment && have_one_unit(moment->calendar, calendar) ? moment->sure_value() : std::nullopt;
}

std::string format_value(double value, Calendar calendar) {
  constexpr double furthest = 3e6;  // days, which reach the year 9999
  if (calendar == Calendar::none ||
      !(std::abs(value) < furthest * (counts_days(calendar) ? 1 : 1e5)))
    return fmt::format("{}", value + 0.0);
  const std::chrono::milliseconds since(
      std::llround(value * (counts_days(calendar) ? 864e5 : 1e3)));
  std::string text = calendar == Calendar::time
                         ? date::format("%T", since)
                         : date::format(calendar == Calendar::date ? "%F" : "%F %T",
                                        date::sys_time<std::chrono::milliseconds>(since));
  if (text.ends_with(".000")) text.resize(text.size() - 4);
  return text;
}

double start_of_month(int month) {
  return date::sys_days(date::year(month / 12) / (month % 12 + 1) / 1).time_since_epoch().count();
}

int month_of(double days) {
  const date::year_month_day day(date::sys_days(date::days(static_cast<int>(std::floor(days)))));
  return 12 * static_cast<int>(day.year()) + static_cast<int>(static_cast<unsigned>(day.month())) -
         1;
}

}  // namespace tessera
