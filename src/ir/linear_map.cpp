#include "ir/linear_map.hpp"

#include <numeric>

#include "core/require.hpp"

namespace tessera {
namespace {

// A dense product is about this many times faster for each multiplication.
constexpr std::size_t dense_advantage = 6;
// Rows this short stay sparse, as only sparse sums keep their ranges exact.
constexpr int short_row = 4;
constexpr double max_entries = 1 << 28;

std::shared_ptr<LinearMap> empty_matrix(int rows, int columns) {
  auto matrix = std::make_shared<LinearMap>();
  matrix->rows = rows;
  matrix->columns = columns;
  return matrix;
}

void sort_and_merge(std::vector<LinearMap::Entry>& entries) {
  const auto place = [](const LinearMap::Entry& entry) {
    return std::pair(entry.row, entry.column);
  };
  if (!std::ranges::is_sorted(entries, {}, place)) std::ranges::stable_sort(entries, {}, place);
  std::size_t kept = 0;
  for (const LinearMap::Entry& entry : entries) {
    if (kept > 0 && place(entries[kept - 1]) == place(entry)) {
      entries[kept - 1].value = entries[kept - 1].value + entry.value;
    } else {
      entries[kept++] = entry;
    }
  }
  entries.resize(kept);
  std::erase_if(entries, [](const LinearMap::Entry& entry) { return is_point(entry.value, 0); });
}

// Calls `visit(i, j, value)` for a small matrix's elements, in the order of their memory.
template <class Visit>
void each_weight(const LinearMap::Tiling& tiling, const LinearMap::Weights& weights,
                 std::size_t origin, const Visit& visit) {
  const bool by_rows = weights.column_stride <= weights.row_stride;
  for (int outer = 0; outer < (by_rows ? tiling.rows : tiling.columns); ++outer) {
    if (outer % 16 == 15) check_interrupt();
    for (int inner = 0; inner < (by_rows ? tiling.columns : tiling.rows); ++inner) {
      const int i = by_rows ? outer : inner, j = by_rows ? inner : outer;
      visit(i, j, weights.values[origin + i * weights.row_stride + j * weights.column_stride]);
    }
  }
}

LinearMap::Pointer expanded(int rows, int columns, const LinearMap::Tiling& tiling,
                            const LinearMap::Weights& weights) {
  std::vector<std::vector<LinearMap::Entry>> small(weights.origins.size());
  for (std::size_t number = 0; number < small.size(); ++number) {
    each_weight(tiling, weights, weights.origins[number], [&](int i, int j, Enclosed value) {
      if (!is_point(value, 0)) small[number].push_back({i, j, value});
    });
  }
  std::vector<LinearMap::Entry> entries;
  for (const LinearMap::Tile& tile : tiling.tiles) {
    require(static_cast<double>(entries.size()) < max_entries,
            "it has more than 268,435,456 connections");
    for (const LinearMap::Entry& one : small[tile.matrix])
      entries.push_back({tile.row + one.row * tiling.row_step,
                         tile.column + one.column * tiling.column_step, one.value});
  }
  return LinearMap::of_entries(rows, columns, std::move(entries));
}

}  // namespace

LinearMap::Pointer LinearMap::of_entries(int rows, int columns, std::vector<Entry> entries) {
  sort_and_merge(entries);
  auto matrix = empty_matrix(rows, columns);
  matrix->starts.resize(rows + 1);
  for (const Entry& entry : entries) ++matrix->starts[entry.row + 1];
  const std::size_t area = std::size_t{1} * rows * columns;
  if (std::ranges::max(matrix->starts) > short_row && entries.size() * dense_advantage >= area) {
    matrix->starts = {};
    matrix->tiling = {rows, columns};
    matrix->values = Constants(area, {0, 0});
    for (const Entry& entry : entries)
      matrix->values.set(std::size_t{1} * entry.row * columns + entry.column, entry.value);
    return matrix;
  }
  std::partial_sum(matrix->starts.begin(), matrix->starts.end(), matrix->starts.begin());
  for (const Entry& entry : entries) {
    matrix->sources.push_back(entry.column);
    matrix->values.push_back(entry.value);
  }
  return matrix;
}

LinearMap::Pointer LinearMap::of_tiles(int rows, int columns, Tiling tiling,
                                       const Weights& weights) {
  std::size_t nonzeros = 0;
  for (const std::size_t origin : weights.origins)
    each_weight(tiling, weights, origin,
                [&](int, int, Enclosed value) { nonzeros += is_point(value, 0) ? 0 : 1; });
  const std::size_t area = std::size_t{1} * tiling.rows * tiling.columns;
  if (nonzeros * dense_advantage < area * weights.origins.size() || area <= short_row ||
      tiling.tiles.empty() || (tiling.tiles.size() == 1 && tiling.columns <= short_row))
    return expanded(rows, columns, tiling, weights);
  auto matrix = empty_matrix(rows, columns);
  matrix->values = Constants(area * weights.origins.size(), {0, 0});
  for (std::size_t number = 0; number < weights.origins.size(); ++number) {
    each_weight(tiling, weights, weights.origins[number], [&](int i, int j, Enclosed value) {
      matrix->values.set(number * area + std::size_t{1} * i * tiling.columns + j, value);
    });
  }
  matrix->tiling = std::move(tiling);
  return matrix;
}

LinearMap::Pointer LinearMap::selection(const std::vector<int>& indices, int columns) {
  std::vector<Entry> entries;
  for (int row = 0; row < std::ssize(indices); ++row) {
    if (indices[row] >= 0) entries.push_back({row, indices[row], {1, 1}});
  }
  return of_entries(static_cast<int>(indices.size()), columns, std::move(entries));
}

LinearMap::Pointer LinearMap::diagonal(const Constants& factors) {
  const auto size = static_cast<int>(factors.size());
  std::vector<Entry> entries(size);
  for (int row = 0; row < size; ++row) entries[row] = {row, row, factors[row]};
  return of_entries(size, size, std::move(entries));
}

bool LinearMap::is_identity() const {
  bool is_so = is_sparse() && rows == columns && cost() == static_cast<std::size_t>(rows);
  for (int row = 0; is_so && row < rows; ++row)
    is_so = starts[row] == row && sources[row] == row && is_point(values[row], 1);
  return is_so;
}

int LinearMap::longest_row() const {
  int longest = is_sparse() ? 0 : columns;
  for (int row = 0; is_sparse() && row < rows; ++row)
    longest = std::max(longest, starts[row + 1] - starts[row]);
  return longest;
}

std::vector<LinearMap::Entry> LinearMap::entries() const {
  std::vector<Entry> all;
  all.reserve(cost());
  each([&](int row, int column, Enclosed value) { all.push_back({row, column, value}); });
  return all;
}

void LinearMap::add_product(const Constants& x, Constants& sums) const {
  each([&](int row, int column, Enclosed weight) {
    if (const Enclosed value = x[column]; !is_point(value, 0))
      sums.set(row, sums[row] + times(weight, value));
  });
}

LinearMap::Pointer compose(const LinearMap::Pointer& outer, const LinearMap::Pointer& inner) {
  if (outer->is_identity()) return inner;
  if (inner->is_identity()) return outer;
  const std::vector<LinearMap::Entry> of_inner = inner->entries();
  std::vector<std::size_t> starts(inner->rows + 1);
  for (const LinearMap::Entry& entry : of_inner) ++starts[entry.row + 1];
  std::partial_sum(starts.begin(), starts.end(), starts.begin());
  std::vector<LinearMap::Entry> entries;
  outer->each([&](int row, int middle, Enclosed weight) {
    for (std::size_t at = starts[middle]; at < starts[middle + 1]; ++at)
      entries.push_back({row, of_inner[at].column, times(weight, of_inner[at].value)});
  });
  return LinearMap::of_entries(outer->rows, inner->columns, std::move(entries));
}

}  // namespace tessera
