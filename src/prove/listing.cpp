#include "prove/listing.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <utility>

#include "core/text.hpp"
#include "ir/distribution.hpp"
#include "kernels/enclosure/cell.hpp"

namespace tessera::prove {
namespace {

using Spans = std::vector<std::array<std::uint64_t, 2>>;  // a box's ends, in codes

double share_of(const Domain& domain, const Spans& box) {
  double share = 1;
  for (std::size_t i = 0; i < box.size(); ++i) {
    const Variable& side = domain[i];
    const auto lower = static_cast<double>(box[i][0]);
    const auto upper = static_cast<double>(box[i][1]);
    share *= side.faces.empty()  ? (upper - lower) * 0x1p-52
             : side.distribution ? share_between(side, side.at(lower), side.at(upper)).lo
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
std::string end_text(const Variable& variable, double end, double width, Rounding inward) {
  if (variable.calendar != Calendar::none) return variable.spell(end);
  if (parse_real(fmt::format("{:.10g}", end)) != end && width > 0) {
    const double digits = std::max(6.0, 5 + std::log10(std::abs(end) / width));
    if (digits < 15) return format_rounded(end, static_cast<int>(digits), inward);
  }
  return fmt::format("{}", end);
}

bool holds_doubles(const Domain& domain, const Spans& box) {
  for (std::size_t i = 0; i < box.size(); ++i) {
    if (domain[i].at(static_cast<double>(box[i][0])).hi >
        domain[i].at(static_cast<double>(box[i][1])).lo)
      return false;
  }
  return true;
}

// The integers or the categories between two ends.
std::string integers_text(const Variable& variable, double lower, double upper) {
  const double first = std::floor(lower + 0.5) + 0.0, last = std::ceil(upper - 0.5) + 0.0;
  if (first == variable.least_value() && last == variable.greatest_value()) return variable.name;
  if (variable.is_categorical())
    return variable.name + (first == last
                                ? " = " + variable.categories.at(static_cast<std::size_t>(first))
                                : " in " + variable.spell_integers({lower, upper}));
  if (first == last) return variable.name + " = " + variable.spell(first);
  return (first > variable.least_value() ? variable.spell(first) + " <= " : "") + variable.name +
         (last < variable.greatest_value() ? " <= " + variable.spell(last) : "");
}

ListedBox describe_box(const Domain& domain, const Spans& box) {
  ListedBox described{share_of(domain, box)};
  std::vector<std::string> parts;
  for (std::size_t i = 0; i < box.size(); ++i) {
    const double lower = domain[i].at(static_cast<double>(box[i][0])).hi + 0.0;
    const double upper = domain[i].at(static_cast<double>(box[i][1])).lo + 0.0;
    described.sides.push_back({domain[i].name, lower, upper});
    std::string part = domain[i].name;
    if (box[i][0] > 0)
      part = fmt::format("{} {} {}", end_text(domain[i], lower, upper - lower, Rounding::up),
                         domain[i].faces.empty() ? "<=" : "<", part);
    if (box[i][1] < 2 * kernels::whole_side)
      part += " <= " + end_text(domain[i], upper, upper - lower, Rounding::down);
    if (domain[i].is_integer) part = integers_text(domain[i], lower, upper);
    if (part != domain[i].name) parts.push_back(part);
  }
  described.text = parts.empty() ? "everywhere" : join(parts, " and ");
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

std::vector<ListedBox> list_boxes(const Domain& domain, const std::vector<std::uint64_t>& codes,
                                  std::size_t most) {
  std::vector<Spans> boxes;
  for (std::size_t at = 0; at < codes.size(); at += domain.size())
    boxes.push_back(spans_of(std::span(codes).subspan(at, domain.size())));
  for (std::size_t before = 0; before != boxes.size();) {
    before = boxes.size();
    for (std::size_t side = 0; side < domain.size(); ++side) join_along(boxes, side);
  }
  std::erase_if(boxes, [&](const Spans& box) { return !holds_doubles(domain, box); });
  std::ranges::stable_sort(boxes, std::greater(),
                           [&](const Spans& box) { return share_of(domain, box); });
  std::vector<ListedBox> listed;
  for (std::size_t k = 0; k < std::min(most, boxes.size()); ++k)
    listed.push_back(describe_box(domain, boxes[k]));
  return listed;
}

}  // namespace tessera::prove
