// Where a column of numbers is cut into bins, and where a threshold lies between two of them.
#include <algorithm>
#include <cmath>
#include <queue>

#include "learn/thresholds.hpp"
#include "learn/tree/binning.hpp"

namespace tessera::tree {
namespace {

using Counts = std::vector<std::pair<double, std::uint64_t>>;

// The first entry above a value.
Counts::const_iterator above(const Counts& counts, double value) {
  return std::ranges::upper_bound(counts, value, {}, &Counts::value_type::first);
}

Edge edge_between(double below, double above) { return {below, midway(below, above), above}; }

// The distance from the median: linear among the ordinary values, and logarithmic beyond them.
class Spread {
 public:
  explicit Spread(const datasets::ColumnProfile& column) {
    const std::vector<double> quartiles = quantile_edges(column, 3);
    centre_ = quartiles[quartiles.size() / 2];
    unit_ = quartiles.back() / 2 - quartiles.front() / 2;
  }

  [[nodiscard]] bool is_usable() const { return std::isnormal(unit_) && std::abs(centre_) < 1e300; }
  [[nodiscard]] double of(double value) const {
    const double distance = std::min(std::abs(value / 2 - centre_ / 2) / unit_, 1e300);
    return std::copysign(kernel::logarithm(1 + distance), value - centre_);
  }

  // The value that lies halfway between two on this scale. Bisection needs no function that might
  // differ between machines.
  [[nodiscard]] double middle(double lower, double upper) const {
    const double goal = (of(lower) + of(upper)) / 2, tolerance = (of(upper) - of(lower)) / 64;
    for (;;) {
      const double value = lower / 2 + upper / 2, found = of(value);
      if (std::abs(found - goal) <= tolerance || value <= lower || value >= upper) return value;
      (found < goal ? lower : upper) = value;
    }
  }

 private:
  double centre_, unit_;
};

// Where the counts are a sample's, other rows may lie in its gaps, so those are cut anywhere.
void halve_widest_bins(const datasets::ColumnProfile& column, bool is_sample, std::size_t count,
                       std::vector<Edge>& edges) {
  const Counts& counts = column.counts;
  const Spread spread(column);
  if (!spread.is_usable()) return;
  std::priority_queue<std::array<double, 3>> bins;
  const auto offer = [&](double lower, double upper) {
    if (lower < upper) bins.push({spread.of(upper) - spread.of(lower), lower, upper});
  };
  const auto finite = [&](double value, double first, double second) {
    return std::isfinite(value) ? value : std::isfinite(first) ? first : second;
  };
  double lower = finite(column.least, counts[0].first, counts[1].first);
  for (const Edge& edge : edges) {
    if (std::isfinite(edge.below) && std::isfinite(lower))
      offer(lower, is_sample ? edge.at : edge.below);
    lower = is_sample && std::isfinite(edge.below) ? edge.at : edge.above;
  }
  offer(lower, finite(column.most, counts.back().first, counts[counts.size() - 2].first));

  while (edges.size() < count && !bins.empty()) {
    const auto [width, first, last] = bins.top();
    bins.pop();
    const double middle = spread.middle(first, last);
    if (middle <= first || middle >= last) continue;
    const auto next = above(counts, middle);
    const double cut = midway(middle - (middle - first) / 64, middle + (last - middle) / 64);
    const Edge edge = is_sample ? Edge{cut, cut, cut} : edge_between(next[-1].first, next->first);
    edges.push_back(edge);
    offer(first, edge.below);
    offer(edge.above, last);
  }
  std::ranges::sort(edges, {}, &Edge::at);
}

}  // namespace

std::vector<Edge> choose_edges(const datasets::ColumnProfile& column, std::uint64_t rows,
                               std::size_t count) {
  const Counts& counts = column.counts;
  const bool is_crowded = counts.size() > count + 1;
  std::vector<Edge> edges;
  for (const double value : quantile_edges(column, is_crowded ? count - count / 8 : count)) {
    auto next = above(counts, value);
    if (next == counts.begin() || next == counts.end()) {  // the sample has missed a rare value
      edges.push_back(edge_between(value, next == counts.end() ? column.most : next->first));
      continue;
    }
    Edge edge = edge_between(next[-1].first, next->first);
    // Among many values, one of the next few gaps serves as well as one that floats cannot hold.
    for (int tried = 0;
         is_crowded && tried < 4 && ++next != counts.end() && is_blurred(edge.at, edge.above);
         ++tried) {
      if (const Edge other = edge_between(next[-1].first, next->first);
          !is_blurred(other.at, other.above))
        edge = other;
    }
    if (edges.empty() || edge.at > edges.back().at) edges.push_back(edge);
  }
  if (!is_crowded) return edges;
  std::uint64_t sampled = 0;
  for (const auto& entry : counts) sampled += entry.second;
  halve_widest_bins(column, sampled < rows, count, edges);
  return edges;
}

}  // namespace tessera::tree
