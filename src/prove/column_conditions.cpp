#include "prove/column_conditions.hpp"

#include <fmt/core.h>

#include <numeric>
#include <regex>

#include "core/require.hpp"

namespace tessera::prove {
namespace {

// Whether what follows this start of a condition is part of a name between backquotes.
bool opens_a_name(std::string_view start) { return std::ranges::count(start, '`') % 2 == 1; }

}  // namespace

std::string with_dates_as_numbers(const std::string& text, const Domain& columns) {
  static const std::regex moment(
      R"(\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?)?|\d\d?:\d\d(:\d\d)?)");
  std::vector<Calendar> named, all;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (columns[i].calendar == Calendar::none) continue;
    all.push_back(columns[i].calendar);
    if (text.find(columns[i].name) != std::string::npos ||
        text.find(fmt::format("x{}", i + 1)) != std::string::npos)
      named.push_back(columns[i].calendar);
  }
  std::string plain, rest = text;
  for (std::smatch found; !all.empty() && std::regex_search(rest, found, moment);
       rest = found.suffix()) {
    plain += found.prefix().str();
    if (opens_a_name(plain)) {
      plain += found.str();
      continue;
    }
    const double value = named.empty() ? NAN : parse_value(found.str(), named[0]).value_or(NAN);
    const auto agrees = [&](Calendar own) { return parse_value(found.str(), own) == value; };
    require(!std::isnan(value) && std::ranges::all_of(named, agrees),
            fmt::format("--where '{}': {} must be compared with a column of such dates or times, "
                        "in a --where of its own",
                        text, found.str()));
    plain += fmt::format("({})", value);
  }
  return plain + rest;
}

std::string with_categories_as_places(std::string text, const Domain& columns, const char* flag) {
  const auto is_in_word = [&](std::size_t at) {
    return at < text.size() &&
           (std::isalnum(static_cast<unsigned char>(text[at])) != 0 || text[at] == '_');
  };
  const auto past_blanks = [&](std::size_t at) {
    return std::min(text.find_first_not_of(' ', at), text.size());
  };
  // One name may end another, so the longer goes first.
  std::vector<std::size_t> order(columns.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, std::greater(),
                           [&](std::size_t i) { return columns[i].name.size(); });
  for (const std::size_t i : order) {
    const Variable& column = columns[i];
    const std::vector<std::string> categories =
        column.category ? std::vector{*column.category} : column.categories;
    for (std::size_t at = 0; !categories.empty() && !column.name.empty() &&
                             (at = text.find(column.name, at)) != std::string::npos;
         ++at) {
      const std::size_t quotes = opens_a_name(text.substr(0, at)) ? 1 : 0;
      if (quotes > 0 && (text[at - 1] != '`' || text[at + column.name.size()] != '`')) continue;
      const std::size_t sign = past_blanks(at + column.name.size() + quotes);
      const bool differs = text.compare(sign, 2, "!=") == 0;
      if (is_in_word(at - 1) || (!differs && text[sign] != '=')) continue;
      const std::size_t start = past_blanks(sign + (text[sign + 1] == '=' ? 2 : 1));
      const std::string quote =
          text[start] == '"' || text[start] == '\'' ? text.substr(start, 1) : "";
      std::size_t end = 0, place = 0;
      for (std::size_t k = 0; k < categories.size(); ++k) {
        const std::string spelt = fmt::format("{0}{1}{0}", quote, categories[k]);
        if (text.compare(start, spelt.size(), spelt) != 0 || is_in_word(start + spelt.size()) ||
            start + spelt.size() < end)
          continue;
        end = start + spelt.size();
        place = k;
      }
      require(
          end > 0,
          fmt::format("{}: after {} comes none of the categories that it may take, which are {}{}",
                      flag, quoted_text(column.name), some_of(categories),
                      text[start] == '`' ? "; write a category without backquotes" : ""));
      const auto number = static_cast<double>(place);
      const std::string own = column.category
                                  ? differs ? "(1 <= 0)" : "(0 <= 1)"
                                  : fmt::format("({}({} <= {} <= {}))", differs ? "not " : "",
                                                number - 0.25, place_name(i), number + 0.25);
      at -= quotes;
      text.replace(at, end - at, own);
      at += own.size() - 1;
    }
  }
  return text;
}

void widen_between_integers(Constraint& constraint, const Formula& formula, const Domain& columns) {
  using kernels::Op;
  const std::set keeps_integers{Op::add, Op::subtract, Op::multiply, Op::min,
                                Op::max, Op::negate,   Op::abs,      Op::square};
  const auto is_whole = [](Enclosed x) { return x.lo == x.hi && x.lo == std::floor(x.lo); };
  std::vector<bool> is_integer, varies;
  for (const Formula::Node& node : std::span(formula.nodes()).first(constraint.subject + 1)) {
    const Variable* column = node.op == Op::variable ? &columns[node.number] : nullptr;
    is_integer.push_back(column != nullptr
                             ? column->is_integer || (column->is_fixed() && is_whole(column->lower))
                         : node.op == Op::constant ? is_whole(node.value)
                                                   : keeps_integers.contains(node.op) &&
                                                         is_integer[node.a] && is_integer[node.b]);
    varies.push_back(column != nullptr ? column->is_integer
                                       : node.a >= 0 && (varies[node.a] || varies[node.b]));
  }
  for (const double sign : {-1.0, 1.0}) {
    Limit& limit = sign > 0 ? constraint.upper : constraint.lower;
    const Enclosed value = sign > 0 ? limit.value : -limit.value;
    if (is_integer.back() && varies.back() && is_whole(value) && std::abs(value.lo) < 0x1p51)
      limit = {kernels::point(sign * (value.lo + (limit.strict ? -0.5 : 0.5)))};
  }
}

}  // namespace tessera::prove
