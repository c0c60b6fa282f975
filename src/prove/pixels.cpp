#include "prove/pixels.hpp"

#include <climits>
#include <cmath>
#include "kernels/sivia/region.hpp"
#include "prove/bounding.hpp"

namespace tessera::prove {
namespace {

constexpr std::uint64_t codes_per_cell = 2 * kernels::whole_side / RegionMap::side;
constexpr double max_slice_operations = 2e11;
constexpr std::size_t slice_memory = std::size_t{4} << 30;

// The side that is widest in the picture, of those that reach over two cells and may be halved.
std::optional<std::size_t> side_to_halve(const Domain& domain, const Settings& settings,
                                         std::span<const std::uint64_t> box) {
  std::optional<std::size_t> widest;
  double most = 0;
  for (std::size_t i = 0; i < box.size(); ++i) {
    const Enclosed span = span_of(domain[i], box[i]);
    const auto [first, end] = grid_span(span, false);
    // On a model's own grid a side may straddle two cells however narrow it is.
    if (end - first > 1 && span.hi - span.lo > std::max(most, 0.25) &&
        halvings_of(box[i]) < settings.halvings[i]) {
      widest = i;
      most = span.hi - span.lo;
    }
  }
  return widest;
}

}  // namespace

Enclosed span_of(const Variable& variable, std::uint64_t code) {
  const auto place = [&](double end) {
    if (variable.faces.empty()) return end / codes_per_cell;
    return (variable.at(end).lo - variable.lower.lo) / variable.width().lo * RegionMap::side;
  };
  return {place(ends_of(code).lo), place(ends_of(code).hi)};
}

std::pair<int, int> grid_span(Enclosed span, bool inside) {
  const auto line = [](double place) {
    return std::clamp(static_cast<int>(place), 0, RegionMap::side);
  };
  const int first = line(inside ? std::ceil(span.lo) : span.lo);
  return {first, std::max(first, line(inside ? span.hi : std::ceil(span.hi)))};
}

void pave_slice(
    const Problem& problem, const std::vector<std::optional<double>>& values, int threads,
    const std::function<void(std::span<const std::uint64_t>, kernels::BoxStatus)>& take) {
  Problem slice = problem;
  slice.inputs = problem.inputs_with(values);
  slice.domain = free_part(slice.inputs);
  SearchParameters search;
  search.precision = SearchParameters::Precision::full;
  const Settings settings(search, slice);
  const auto frontier = make_frontier({.threads = threads}, slice_memory, slice, settings);
  const std::size_t variables = slice.domain.size();
  const std::size_t width = kernels::region_width(static_cast<int>(variables), settings.own_grid);
  // At this level a pass only evaluates its boxes.
  frontier->begin(
      {.level = INT_MIN, .depth = settings.deepest(), .keeps_boxes = true, .keeps_regions = true});

  kernels::Cells pending(variables, kernels::whole_side), next;
  pending.push_back(0);
  for (double spent = 0; !pending.empty(); std::swap(pending, next)) {
    const double cost = static_cast<double>(pending.size()) / static_cast<double>(variables + 1) *
                        frontier->operations();
    const bool is_last = (spent += cost) + 2 * cost > max_slice_operations;
    while (!pending.empty() || frontier->pending() > 0) {
      const std::size_t words = std::min(pending.size(), frontier->appetite() * (variables + 1));
      frontier->push(std::span(pending).last(words));
      pending.resize(pending.size() - words);
      frontier->advance(false);
      const kernels::Leaves leaves = frontier->take_leaves();
      for (int status = 0; status < kernels::leaf_statuses; ++status) {
        for (std::size_t at = 0; at < leaves.at(status).size(); at += variables)
          take(leaves.at(status).subspan(at, variables), static_cast<kernels::BoxStatus>(status));
      }
      for (std::size_t at = 0; at < leaves[kernels::kept_regions].size(); at += width) {
        const auto box = leaves[kernels::kept_regions].subspan(at, variables);
        const std::optional<std::size_t> side =
            is_last ? std::nullopt : side_to_halve(slice.domain, settings, box);
        if (!side) take(box, kernels::BoxStatus::boundary);
        for (int half = 0; side && half < 2; ++half) {
          next.insert(next.end(), box.begin(), box.end());
          const std::uint64_t quarter = kernels::half_width(box[*side]) / 2;
          next[next.size() - variables + *side] += half == 0 ? quarter : -quarter;
          next.push_back(kernels::RegionWords{box.data() + variables}.held());
        }
      }
    }
  }
}

}  // namespace tessera::prove
