#include "learn/tsetlin/filters.hpp"

#include <algorithm>

namespace tessera::tsetlin {
namespace {

Filter negated(Filter filter, std::string name) {
  filter.name = std::move(name);
  for (int& weight : filter.weights) weight = -weight;
  return filter;
}

}  // namespace

bool Filter::is_valid() const {
  std::int64_t gain = 0;
  for (const std::int64_t weight : weights) gain += std::abs(weight);
  return gain <= kernels::tsetlin::max_filter_gain;
}

// An edge is named after the side on which the image is brighter.
std::vector<Filter> edge_filters() {
  const std::vector<std::pair<Filter, const char*>> pairs{
      {{"edge_e", {-1, 0, 1, -2, 0, 2, -1, 0, 1}}, "edge_w"},
      {{"edge_s", {-1, -2, -1, 0, 0, 0, 1, 2, 1}}, "edge_n"},
      {{"edge_se", {-2, -1, 0, -1, 0, 1, 0, 1, 2}}, "edge_nw"},
      {{"edge_sw", {0, -1, -2, 1, 0, -1, 2, 1, 0}}, "edge_ne"},
      {{"bright_line_ns", {-1, 2, -1, -1, 2, -1, -1, 2, -1}}, "dark_line_ns"},
      {{"bright_line_ew", {-1, -1, -1, 2, 2, 2, -1, -1, -1}}, "dark_line_ew"},
      {{"bright_line_nw", {2, -1, -1, -1, 2, -1, -1, -1, 2}}, "dark_line_nw"},
      {{"bright_line_ne", {-1, -1, 2, -1, 2, -1, 2, -1, -1}}, "dark_line_ne"}};
  std::vector<Filter> all;
  for (const auto& [filter, opposite] : pairs)
    all.insert(all.end(), {filter, negated(filter, opposite)});
  return all;
}

std::size_t mirror_of(std::span<const Filter> filters, std::size_t number, int axis) {
  std::array<int, 9> flipped{};
  for (int at = 0; at < 9; ++at)
    flipped.at(at) =
        filters[number].weights.at(axis == 0 ? at / 3 * 3 + 2 - at % 3 : 6 - at / 3 * 3 + at % 3);
  const auto found = std::ranges::find(filters, flipped, &Filter::weights);
  return found == filters.end() ? number : found - filters.begin();
}

}  // namespace tessera::tsetlin
