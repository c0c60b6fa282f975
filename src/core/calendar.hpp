// Dates and times as numbers, to and from text.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace tessera {

// A date or a timestamp counts days from 1970-01-01, in UTC if it has an offset. A time of day or
// a duration counts seconds.
enum class Calendar : std::uint8_t { none, date, timestamp, time };
inline constexpr std::array<const char*, 4> calendar_names{"number", "date", "timestamp", "time"};
// Throws std::invalid_argument for a name that is not among those.
Calendar calendar_named(std::string_view name);

inline bool counts_days(Calendar calendar) {
  return calendar == Calendar::date || calendar == Calendar::timestamp;
}
inline bool have_one_unit(Calendar a, Calendar b) {
  return a == b || (counts_days(a) && counts_days(b));
}

// The ways to read a date such as 01/02/03.
inline constexpr std::array<const char*, 3> date_orders{"day-first", "month-first", "year-first"};

struct Moment {
  Calendar calendar;
  std::array<double, date_orders.size()> values;  // NaN in an order that cannot read it
  bool has_seconds;

  // Its value, if all the orders that can read it agree.
  [[nodiscard]] std::optional<double> sure_value() const;
};

// Takes the whole text or gives nothing.
std::optional<Moment> read_moment(std::string_view text);
// A value as a user types it: a number, or on a calendar, a date or a time that has one reading.
std::optional<double> parse_value(std::string_view text, Calendar calendar);
// The reverse, in ISO 8601. A date stands for its whole day, so a value within it gives that day.
std::string format_value(double value, Calendar calendar);

// The value of the first day of a month, counted from January of the year 0; and the reverse.
double start_of_month(int month);
int month_of(double days);

}  // namespace tessera
