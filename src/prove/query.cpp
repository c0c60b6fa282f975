#include "prove/query.hpp"

#include <algorithm>
#include "core/parallel.hpp"

namespace tessera::prove {
namespace {

using kernels::BoxStatus;

// The points in a k-d tree, by their enclosed codes, so that each box meets only those near it.
class PointTree {
 public:
  PointTree(const Domain& domain, const std::vector<double>& points)
      : width_(domain.size()), codes_(points.size()), marks_(points.size() / width_) {
    for (std::size_t at = 0; at < points.size(); ++at) {
      const Variable& variable = domain[at % width_];
      codes_[at] = variable.code_of(points[at]);
      if (!(points[at] >= variable.lower.lo && points[at] <= variable.upper.hi)) {
        marks_[at / width_].outside = true;
      } else {
        blur_ = std::max(blur_, codes_[at].hi - codes_[at].lo);
      }
    }
    for (std::size_t row = 0; row < marks_.size(); ++row) {
      if (!marks_[row].outside) order_.push_back(row);
    }
    arrange(order_, 0);
  }

  void meet(std::span<const std::uint64_t> box, BoxStatus status) {
    meet(order_, 0, box, 1U << static_cast<unsigned>(status));
  }

  // Boxes are closed, so one that holds a point decides it. So do several of one status around it.
  [[nodiscard]] Place place_of(std::size_t row) const {
    const Marks& marks = marks_[row];
    if (marks.outside) return Place::outside;
    for (const Place place : {Place::inner, Place::outer}) {
      const unsigned bit = 1U << static_cast<unsigned>(place);
      if ((marks.holding & bit) != 0 || marks.touching == bit) return place;
    }
    return Place::undecided;
  }

 private:
  struct Marks {
    unsigned holding = 0, touching = 0;  // a bit for each status
    bool outside = false;
  };

  [[nodiscard]] Enclosed code(std::size_t row, std::size_t side) const {
    return codes_[row * width_ + side];
  }

  void arrange(std::span<std::size_t> rows, std::size_t side) {
    if (rows.size() < 2) return;
    const std::size_t half = rows.size() / 2;
    std::ranges::nth_element(rows, rows.begin() + static_cast<std::ptrdiff_t>(half), {},
                             [&](std::size_t row) { return code(row, side).lo; });
    arrange(rows.first(half), (side + 1) % width_);
    arrange(rows.subspan(half + 1), (side + 1) % width_);
  }

  void meet(std::span<const std::size_t> rows, std::size_t side, std::span<const std::uint64_t> box,
            unsigned bit) {
    if (rows.empty()) return;
    const std::size_t half = rows.size() / 2;
    const std::size_t row = rows[half];
    bool touches = true;
    bool holds = true;
    for (std::size_t i = 0; i < width_ && touches; ++i) {
      const Enclosed span = ends_of(box[i]);
      touches = !is_empty(intersect(span, code(row, i)));
      holds = holds && span.lo <= code(row, i).lo && code(row, i).hi <= span.hi;
    }
    marks_[row].touching |= touches ? bit : 0;
    marks_[row].holding |= holds ? bit : 0;
    const Enclosed span = ends_of(box[side]);
    if (span.lo <= code(row, side).lo + 2 * blur_)
      meet(rows.first(half), (side + 1) % width_, box, bit);
    if (span.hi >= code(row, side).lo) meet(rows.subspan(half + 1), (side + 1) % width_, box, bit);
  }

  std::size_t width_;
  std::vector<Enclosed> codes_;
  std::vector<Marks> marks_;
  std::vector<std::size_t> order_;
  double blur_ = 0;  // the widest enclosure
};

Enclosed between(const Variable& variable, Enclosed codes, bool inward) {
  const Enclosed lower = variable.at(codes.lo);
  const Enclosed upper = variable.at(codes.hi);
  return inward ? Enclosed{lower.hi + 0.0, upper.lo + 0.0}
                : Enclosed{lower.lo + 0.0, upper.hi + 0.0};
}

bool has_reversed(std::span<const Enclosed> sides) {
  return std::ranges::any_of(sides, [](Enclosed side) { return side.lo > side.hi; });
}

}  // namespace

std::vector<Place> locate(const PavingReader& paving, const std::optional<Problem>& problem,
                          const std::vector<double>& points, int threads) {
  paving.require_boxes();
  PointTree tree(paving.domain(), points);
  for (const BoxStatus status : {BoxStatus::inner, BoxStatus::outer, BoxStatus::boundary})
    paving.visit(status, [&](std::span<const std::uint64_t> box) { tree.meet(box, status); });
  std::vector<Place> places(points.size() / paving.domain().size());
  parallel_for(threads, places.size(), [&](std::size_t row) {
    places[row] = tree.place_of(row);
    if (places[row] != Place::undecided || !problem) return;
    const auto values =
        std::span(points).subspan(row * paving.domain().size(), paving.domain().size());
    places[row] = static_cast<Place>(
        problem->status_at(problem->inputs_with({values.begin(), values.end()})));
  });
  return places;
}

Hulls hulls_of(const PavingReader& paving) {
  paving.require_boxes();
  const Domain& domain = paving.domain();
  std::vector codes(domain.size(), kernels::empty<double>());
  const auto widen = [&](BoxStatus status) -> Hull {
    paving.visit(status, [&](std::span<const std::uint64_t> box) {
      for (std::size_t i = 0; i < box.size(); ++i) codes[i] = hull(codes[i], ends_of(box[i]));
    });
    if (is_empty(codes[0])) return {};
    Hull sides(domain.size());
    for (std::size_t i = 0; i < sides.size(); ++i)
      sides[i] = between(domain[i], codes[i], status == BoxStatus::inner);
    return has_reversed(sides) ? Hull() : sides;
  };
  return {widen(BoxStatus::inner), widen(BoxStatus::boundary)};
}

void visit_in_doubles(const PavingReader& paving, BoxStatus status,
                      const std::function<void(std::span<const Enclosed>)>& take) {
  const Domain& domain = paving.domain();
  std::vector<Enclosed> sides(domain.size());
  const auto rounded = [&](std::span<const std::uint64_t> box, bool inward) {
    for (std::size_t i = 0; i < box.size(); ++i)
      sides[i] = between(domain[i], ends_of(box[i]), inward);
    return std::span<const Enclosed>(sides);
  };
  const bool is_proved = status != BoxStatus::boundary;
  paving.visit(status, [&](std::span<const std::uint64_t> box) {
    if (!has_reversed(rounded(box, is_proved))) take(sides);
  });
  if (is_proved) return;
  for (const BoxStatus proved : {BoxStatus::inner, BoxStatus::outer}) {
    paving.visit(proved, [&](std::span<const std::uint64_t> box) {
      if (has_reversed(rounded(box, true))) take(rounded(box, false));
    });
  }
}

}  // namespace tessera::prove
