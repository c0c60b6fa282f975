#include "prove/witness.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/text.hpp"
#include "prove/outputs.hpp"

namespace tessera::prove {
namespace {

Variable fixed_at(const Variable& variable, Enclosed value, double nearest) {
  if (variable.is_integer) return variable.fixed_at(nearest);
  return {variable.name, value, value, {}, {}, {nearest, nearest}};
}

std::optional<Variable> decimal_within(const Variable& variable, std::uint64_t code) {
  const double quarter = static_cast<double>(kernels::half_width(code)) / 2;
  const Enclosed middle{variable.at(static_cast<double>(code) - quarter).hi,
                        variable.at(static_cast<double>(code) + quarter).lo};
  for (int digits = 1; digits <= 17; ++digits) {
    const std::string text = fmt::format("{:.{}g}", midpoint(middle), digits);
    const double nearest = parse_real(text).value_or(0);
    const Enclosed value = variable.faces.empty() ? enclose_decimal(text) : kernels::point(nearest);
    if (middle.lo <= value.lo && value.hi <= middle.hi) return fixed_at(variable, value, nearest);
  }
  return std::nullopt;
}

// `place` is from 0 to 1, across the doubles that may be the box's centre.
Variable double_beside(const Variable& variable, std::uint64_t code, double place) {
  const Enclosed centre = variable.at(static_cast<double>(code));
  const double value =
      std::clamp(centre.lo + place * (centre.hi - centre.lo), variable.lower.hi, variable.upper.lo);
  return fixed_at(variable, kernels::point(value), value);
}

}  // namespace

Witness::Outputs ends_of(const std::vector<Enclosed>& outputs) {
  const auto finite = [](double end) {
    return std::isfinite(end) ? std::optional(end) : std::nullopt;
  };
  Witness::Outputs ends;
  for (const Enclosed& output : outputs) ends.push_back({finite(output.lo), finite(output.hi)});
  return ends;
}

Witness witness_at(const Problem& problem, const Domain& point) {
  Witness witness;
  for (const Variable& variable : point) {
    witness.names.push_back(variable.name);
    witness.point.push_back(
        {variable.nearest_value(), variable.is_missing ? "missing" : variable.category});
  }
  if (problem.readout) witness.outputs = ends_of(outputs_at(*problem.readout, point));
  return witness;
}

// A fixed input stays the enclosure of its decimal, so that is what the point is proved for.
std::optional<Witness> witness_in(const Problem& problem, std::span<const std::uint64_t> box) {
  for (const double place : {0.5, 0.0, 1.0}) {
    Domain point = problem.inputs;
    bool is_within = true;
    auto code = box.begin();
    for (Variable& variable : point) {
      if (variable.is_fixed()) continue;
      const std::optional<Variable> within = decimal_within(variable, *code);
      is_within = is_within && within.has_value();
      variable = within.value_or(double_beside(variable, *code++, place));
    }
    if (is_within || problem.holds_at(point)) return witness_at(problem, point);
  }
  return std::nullopt;
}

// The digits of an attempt's number say how far along each side its point lies.
std::optional<Witness> witness_across(const Problem& problem, std::span<const std::uint64_t> box) {
  constexpr int places = 9, max_attempts = places * places * places;
  const int attempts = box.size() == 1 ? places : box.size() == 2 ? places * places : max_attempts;
  for (int attempt = 0; attempt < attempts; ++attempt) {
    Domain point = problem.inputs;
    auto code = box.begin();
    int digits = 1;
    for (Variable& variable : point) {
      if (variable.is_fixed()) continue;
      const std::uint64_t half = kernels::half_width(*code);
      const double lower = variable.at(static_cast<double>(*code - half)).lo;
      const double upper = variable.at(static_cast<double>(*code++ + half)).hi;
      const double value =
          std::clamp(lower + (upper - lower) * (attempt / digits % places) / (places - 1),
                     variable.lower.hi, variable.upper.lo);
      variable = fixed_at(variable, kernels::point(value), value);
      digits = digits * places < max_attempts ? digits * places : 1;
    }
    if (problem.holds_at(point)) return witness_at(problem, point);
  }
  return std::nullopt;
}

}  // namespace tessera::prove
