// Which categories get a bin, and which of them share one.
#include <algorithm>
#include <numeric>

#include "core/text.hpp"
#include "learn/tree/binning.hpp"

namespace tessera::tree {
namespace {

constexpr std::size_t max_bins = kernel::max_bins - 1;
constexpr std::size_t max_listed = 32767;  // at a split
constexpr std::uint64_t min_rows = 2;      // of a category, for its labels to say anything
constexpr double label_steps = 1 << 24;    // over the labels' range, in regression
constexpr std::size_t max_sums = 1 << 24;  // of a column

// For each category that is listed: its rows, and then the rows of each class, or its labels' sum.
struct LabelSums {
  std::size_t column;
  std::vector<double> values;
  std::vector<Sum> sums = {};
};

// Categories go by their likeliest class, and then by its share; or else by their mean label. Each
// has a few rows of the whole table's mixed in, so that a small one stays near the middle.
CategoryBins share_bins(const LabelSums& own, std::size_t width) {
  constexpr double prior_rows = 2;
  std::vector<double> all(width);
  for (std::size_t at = 0; at < own.sums.size(); ++at)
    all[at % width] += static_cast<double>(own.sums[at]);
  std::vector<std::tuple<std::size_t, double, std::size_t>> order;
  for (std::size_t i = 0; i < own.values.size(); ++i) {
    const Sum* sums = &own.sums[i * width];
    const std::size_t lead = width <= 3 ? 1 : std::max_element(sums + 1, sums + width) - sums;
    order.emplace_back(lead,
                       (static_cast<double>(sums[lead]) + prior_rows * all[lead] / all[0]) /
                           (static_cast<double>(sums[0]) + prior_rows),
                       i);
  }
  std::ranges::sort(order);

  // A bin ends when it has its share of the rows, and also where the class changes or the labels
  // jump.
  const auto leaps = [&](std::size_t i) {
    return std::get<0>(order[i]) != std::get<0>(order[i - 1])
               ? HUGE_VAL
               : std::get<1>(order[i]) - std::get<1>(order[i - 1]);
  };
  std::vector<std::size_t> starts(order.size() - 1);
  std::iota(starts.begin(), starts.end(), 1);
  std::ranges::stable_sort(starts, std::greater(), leaps);
  const std::size_t classes = std::ranges::count(starts, HUGE_VAL, leaps);
  starts.resize(std::min({starts.size(), std::max<std::size_t>(classes, 32), max_bins - 2}));
  std::ranges::sort(starts);
  const double share = all[0] / static_cast<double>(max_bins - 1 - starts.size());

  CategoryBins made{own.values, std::vector<std::uint8_t>(order.size()), 1,
                    all[0] / static_cast<double>(order.size())};
  double filled = 0;
  for (std::size_t i = 0; i < order.size(); ++i) {
    if (filled >= share || std::ranges::binary_search(starts, i)) {
      ++made.count;
      filled = 0;
    }
    made.bins[std::get<2>(order[i])] = static_cast<std::uint8_t>(made.count - 1);
    filled += static_cast<double>(own.sums[std::get<2>(order[i]) * width]);
  }
  return made;
}

// Gives each of the commonest categories its own bin.
CategoryBins commonest_categories(const datasets::ColumnProfile& column) {
  CategoryBins made{common_values(column, max_bins), {}};
  made.count = static_cast<int>(made.values.size());
  made.bins.resize(made.values.size());
  std::iota(made.bins.begin(), made.bins.end(), 0);
  return made;
}

}  // namespace

std::vector<CategoryBins> bin_categories(const datasets::Readers& readers,
                                         const datasets::Table& table,
                                         const datasets::Partition& partition,
                                         const datasets::Profile& profile,
                                         const datasets::Target& target) {
  const std::size_t width = 1 + std::max<std::size_t>(target.classes.size(), 1);
  std::vector<CategoryBins> made(profile.features.size());
  std::vector<LabelSums> crowded;
  for (std::size_t i = 0; i < made.size(); ++i) {
    if (table.schema().features[i].kind == datasets::Column::Kind::number) continue;
    const datasets::ColumnProfile& column = profile.features[i];
    if (column.counts.size() > datasets::max_categories)
      throw InputError("--categorical: " + quoted_text(table.schema().features[i].name) +
                       " has more than " + format_count(datasets::max_categories) + " values");
    const std::size_t repeated = std::ranges::count_if(
        column.counts, [](const auto& entry) { return entry.second >= min_rows; });
    const std::size_t listed = std::min({repeated, max_listed, max_sums / width});
    if (listed <= max_bins || table.is_first_revision()) {
      made[i] = commonest_categories(column);
      continue;
    }
    crowded.push_back({i, common_values(column, listed)});
    crowded.back().sums.resize(crowded.back().values.size() * width);
  }
  if (crowded.empty()) return made;

  datasets::Truth truth_of(target, table);
  const auto add = [&](std::span<const datasets::Batch> batches) {
    for (const datasets::Batch& batch : batches) {
      for (std::size_t row = 0; row < batch.rows; ++row) {
        if (partition(batch.first_row + row) != datasets::Part::training ||
            std::isnan(batch.labels[row]) || (!batch.weights.empty() && batch.weights[row] == 0))
          continue;
        const double truth = truth_of(batch.labels[row], batch.places[row]);
        for (LabelSums& own : crowded) {
          const double cell = batch.cell(row, own.column);
          const auto found = std::ranges::lower_bound(own.values, cell);
          if (found == own.values.end() || *found != cell) continue;
          Sum* sums = &own.sums[(found - own.values.begin()) * width];
          ++sums[0];
          if (!target.is_regression()) ++sums[1 + static_cast<std::size_t>(truth)];
          if (target.is_regression())
            sums[1] +=
                std::llround((truth - target.least) / (target.most - target.least) * label_steps);
        }
      }
    }
  };
  table.read_own(add, 0, table.max_own_batches());
  for (LabelSums& own : crowded) {
    readers.cluster.all_reduce(host_view(own.sums), Reduction::sum);
    made[own.column] = share_bins(own, width);
  }
  return made;
}

}  // namespace tessera::tree
