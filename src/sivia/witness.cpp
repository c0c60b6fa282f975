#include "sivia/witness.hpp"

#include <fmt/core.h>

#include <cmath>
#include <nlohmann/json.hpp>
#include <utility>

#include "core/text.hpp"
#include "sivia/outputs.hpp"

namespace tessera::sivia {
namespace {

std::optional<std::string> decimal_within(const Variable& variable, std::uint64_t code) {
  const double quarter = static_cast<double>(kernels::half_width(code)) / 2;
  const Enclosed middle{variable.at(static_cast<double>(code) - quarter).hi,
                        variable.at(static_cast<double>(code) + quarter).lo};
  for (int digits = 1; digits <= 17; ++digits) {
    const std::string text = fmt::format("{:.{}g}", midpoint(middle), digits);
    const Enclosed value = variable.faces.empty() ? enclose_decimal(text)
                                                  : kernels::point(parse_real(text).value_or(0));
    if (middle.lo <= value.lo && value.hi <= middle.hi) return text;
  }
  return std::nullopt;
}

using Spans = std::vector<std::array<std::uint64_t, 2>>;  // a box's ends, in codes

double share_of(const Domain& domain, const Spans& box) {
  double share = 1;
  for (std::size_t i = 0; i < box.size(); ++i) {
    const Variable& side = domain[i];
    const auto lower = static_cast<double>(box[i][0]);
    const auto upper = static_cast<double>(box[i][1]);
    share *= side.faces.empty() ? (upper - lower) * 0x1p-52
                                : (side.at(upper).lo - side.at(lower).lo) / side.width().lo;
  }
  return share;
}

Spans spans_of(std::span<const std::uint64_t> box) {
  Spans spans(box.size());
  for (std::size_t i = 0; i < box.size(); ++i)
    spans[i] = {box[i] - kernels::half_width(box[i]), box[i] + kernels::half_width(box[i])};
  return spans;
}

// Joins boxes that make a larger one along this side.
void join_along(std::vector<Spans>& boxes, std::size_t side) {
  for (Spans& box : boxes) std::swap(box[side], box.back());
  std::ranges::sort(boxes);
  std::vector<Spans> joined;
  for (const Spans& box : boxes) {
    if (!joined.empty() && joined.back().back()[1] == box.back()[0] &&
        std::equal(box.begin(), box.end() - 1, joined.back().begin())) {
      joined.back().back()[1] = box.back()[1];
    } else {
      joined.push_back(box);
    }
  }
  for (Spans& box : joined) std::swap(box[side], box.back());
  boxes = std::move(joined);
}

// An end as it is, if that is short; or else moved inward by under a thousandth of the side.
std::string end_text(double end, double width, Rounding inward) {
  if (parse_real(fmt::format("{:.10g}", end)) != end && width > 0) {
    const double digits = std::max(6.0, 5 + std::log10(std::abs(end) / width));
    if (digits < 15) return format_rounded(end, static_cast<int>(digits), inward);
  }
  return fmt::format("{}", end);
}

Json describe_box(const Domain& domain, const Spans& box) {
  Json described{{"share", share_of(domain, box)}};
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < box.size(); ++i) {
    const double lower = domain[i].at(static_cast<double>(box[i][0])).hi + 0.0;
    const double upper = domain[i].at(static_cast<double>(box[i][1])).lo + 0.0;
    described["sides"].push_back({{"name", domain[i].name}, {"lower", lower}, {"upper", upper}});
    std::string part = domain[i].name;
    if (box[i][0] > 0)
      part = fmt::format("{} {} {}", end_text(lower, upper - lower, Rounding::up),
                         domain[i].faces.empty() ? "<=" : "<", part);
    if (box[i][1] < 2 * kernels::whole_side)
      part += " <= " + end_text(upper, upper - lower, Rounding::down);
    if (part != domain[i].name) parts.push_back(part);
  }
  described["text"] = parts.empty() ? "everywhere" : join(parts, " and ");
  return described;
}

}  // namespace

double share_of(const Domain& domain, std::span<const std::uint64_t> box) {
  return share_of(domain, spans_of(box));
}

void keep_largest(const Domain& domain, std::size_t most, std::span<const std::uint64_t> more,
                  std::vector<std::uint64_t>& kept) {
  const std::size_t width = domain.size();
  const double least =
      kept.size() < most * width ? 0 : share_of(domain, std::span(kept).last(width));
  std::vector<std::pair<double, std::vector<std::uint64_t>>> boxes;
  for (const auto codes : {more, std::span(std::as_const(kept))}) {
    for (std::size_t at = 0; at < codes.size(); at += width) {
      const auto box = codes.subspan(at, width);
      if (const double share = share_of(domain, box); share >= least)
        boxes.emplace_back(-share, std::vector(box.begin(), box.end()));
    }
    if (boxes.empty()) return;
  }
  std::ranges::sort(boxes);
  boxes.erase(std::unique(boxes.begin(), boxes.end()), boxes.end());
  kept.clear();
  for (std::size_t k = 0; k < std::min(most, boxes.size()); ++k)
    kept.insert(kept.end(), boxes[k].second.begin(), boxes[k].second.end());
}

Json list_boxes(const Domain& domain, const std::vector<std::uint64_t>& codes, std::size_t most) {
  std::vector<Spans> boxes;
  for (std::size_t at = 0; at < codes.size(); at += domain.size())
    boxes.push_back(spans_of(std::span(codes).subspan(at, domain.size())));
  for (std::size_t before = 0; before != boxes.size();) {
    before = boxes.size();
    for (std::size_t side = 0; side < domain.size(); ++side) join_along(boxes, side);
  }
  std::ranges::stable_sort(boxes, std::greater(),
                           [&](const Spans& box) { return share_of(domain, box); });
  Json listed = Json::array();
  for (std::size_t k = 0; k < std::min(most, boxes.size()); ++k)
    listed.push_back(describe_box(domain, boxes[k]));
  return listed;
}

Json witness_in(const Problem& problem, std::span<const std::uint64_t> box) {
  Domain point = problem.inputs;
  Json witness;
  auto code = box.begin();
  for (Variable& variable : point) {
    const auto text = variable.is_fixed() ? fmt::format("{}", variable.nearest_value())
                                          : decimal_within(variable, *code++);
    if (!text) return {};
    witness["names"].push_back(variable.name);
    witness["point"].push_back(variable.category ? Json(*variable.category)
                                                 : Json(parse_real(*text).value_or(0)));
    if (variable.is_fixed()) continue;
    variable.lower = variable.upper = variable.faces.empty()
                                          ? enclose_decimal(*text)
                                          : kernels::point(parse_real(*text).value_or(0));
  }
  for (const Enclosed& output :
       problem.readout ? outputs_at(*problem.readout, point) : std::vector<Enclosed>{})
    witness["outputs"].push_back(std::array{output.lo, output.hi});
  return witness;
}

}  // namespace tessera::sivia
