#include "sivia/witness.hpp"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

namespace tessera::sivia {
namespace {

std::optional<std::string> decimal_within(const Variable& variable, std::uint64_t code) {
  const double quarter = static_cast<double>(kernels::half_width(code)) / 2;
  const Enclosed middle{variable.at(static_cast<double>(code) - quarter).hi,
                        variable.at(static_cast<double>(code) + quarter).lo};
  for (int digits = 1; digits <= 17; ++digits) {
    const std::string text = fmt::format("{:.{}g}", midpoint(middle), digits);
    const Enclosed value = enclose_decimal(text);
    if (middle.lo <= value.lo && value.hi <= middle.hi) return text;
  }
  return std::nullopt;
}

Json outputs_at(const Enclosure& function, const Domain& point) {
  constexpr int columns = 32;
  Enclosure::Request request{point, {}};
  for (int number = 0; number < function.outputs(); ++number) request.outputs.push_back({number});
  const auto kernel = function.kernel<double>({}, request);
  const kernels::EnclosureShape shape = kernel->shape();
  std::vector<double> bounds(std::size_t{columns} * shape.bound_rows());
  std::vector<double> scratch(std::size_t{columns} * shape.scratch_rows);
  const int count = 1;
  kernel->bound({nullptr, bounds.data(), scratch.data(), &count, columns});
  Json outputs = Json::array();
  for (int number = 0; number < shape.outputs; ++number) {
    const auto rows =
        kernels::Reals<double>{bounds.data(), columns}.from(number * kernels::rows_per_value(0));
    outputs.push_back(std::array{rows[kernels::Row::lo], rows[kernels::Row::hi]});
  }
  return outputs;
}

}  // namespace

Json witness_in(const Problem& problem, std::span<const std::uint64_t> box) {
  Domain point = problem.inputs;
  Json witness;
  auto code = box.begin();
  for (Variable& variable : point) {
    const auto text = variable.is_fixed() ? fmt::format("{}", variable.nearest_value())
                                          : decimal_within(variable, *code++);
    if (!text) return {};
    witness["names"].push_back(variable.name);
    witness["point"].push_back(parse_real(*text).value_or(0));
    if (!variable.is_fixed()) variable.lower = variable.upper = enclose_decimal(*text);
  }
  if (problem.readout) witness["outputs"] = outputs_at(*problem.readout, point);
  return witness;
}

}  // namespace tessera::sivia
