#include "prove/column_conditions.hpp"

#include <fmt/core.h>

#include <regex>

#include "core/require.hpp"

namespace tessera::prove {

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
    const double value = named.empty() ? NAN : parse_value(found.str(), named[0]).value_or(NAN);
    const auto agrees = [&](Calendar own) { return parse_value(found.str(), own) == value; };
    require(!std::isnan(value) && std::ranges::all_of(named, agrees),
            fmt::format("--where '{}': {} must be compared with a column of such dates or times, "
                        "in a --where of its own",
                        text, found.str()));
    plain += fmt::format("{}({})", found.prefix().str(), value);
  }
  return plain + rest;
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
