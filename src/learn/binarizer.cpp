#include "learn/binarizer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "core/require.hpp"
#include "core/text.hpp"
#include "learn/thresholds.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace {

using Test = Bit::Test;

constexpr std::int64_t default_quantiles = 16;
constexpr std::int64_t default_categories = 100;

// Returns whether all the cells were 0 or 1.
template <class T>
bool pack_bits(const T* cells, std::size_t count, std::uint64_t* to) {
  constexpr std::uint64_t gathers_low_bits = 0x0102040810204080;
  std::uint8_t has_others = 0;
  for (std::size_t first = 0; first < count; first += 64) {
    std::array<std::uint8_t, 64> ones{};
    const std::size_t some = std::min<std::size_t>(64, count - first);
#pragma omp simd reduction(| : has_others)
    for (std::size_t i = 0; i < some; ++i) {
      ones[i] = cells[first + i] == 1 ? 1 : 0;
      has_others |= (cells[first + i] != 0 ? 1 : 0) ^ ones[i];
    }
    std::uint64_t word = 0;
    for (const std::uint64_t eight : std::bit_cast<std::array<std::uint64_t, 8>>(ones))
      word = word >> 8U | (eight * gathers_low_bits >> 56U << 56U);
    to[first / 64] = word;
  }
  return has_others == 0;
}

}  // namespace

void BinarizerParameters::declare(Declarer& d) {
  d.group("Booleanisation");
  d("binarize", threshold, "T",
    "Encode each numeric column as one bit, which is set where the value is above T.")
      .kept_by_model();
  d("quantiles", quantiles, "N",
    "Encode each numeric column by up to N thresholds at its quantiles (thermometer encoding). The "
    "default is 16, or 3 for images.")
      .kept_by_model();
  d("categories", categories, "N",
    "Encode a categorical column by one bit for each of its N commonest categories. The default is "
    "100.")
      .kept_by_model();
}

Binarizer::Binarizer(std::vector<Bit> bits, std::size_t columns)
    : bits_(std::move(bits)), starts_(columns + 1), zeros_(words()) {
  for (std::size_t i = 0; i < bits_.size(); ++i) {
    ++starts_[bits_[i].column + 1];
    if (passes(bits_[i], 0)) zeros_[i / 64] |= std::uint64_t{1} << (i % 64);
  }
  for (std::size_t column = 0; column < columns; ++column) starts_[column + 1] += starts_[column];
}

Binarizer Binarizer::fit(const datasets::Table& table, const datasets::Profile& profile,
                         const BinarizerParameters& given, std::vector<std::string>& notices) {
  require(!given.threshold || !given.quantiles,
          "--binarize and --quantiles exclude each other; give one");
  const std::size_t quantiles = given.quantiles.value_or(default_quantiles);
  const std::size_t categories = given.categories.value_or(default_categories);
  std::vector<Bit> bits;
  bool varies = false;
  for (std::uint32_t number = 0; number < profile.features.size(); ++number) {
    const datasets::ColumnProfile& found = profile.features[number];
    const datasets::Column& column = table.schema().features[number];
    varies = varies || column.is_free_text;
    if (found.missing == profile.rows || column.is_free_text) continue;
    bool differs = found.least < found.most;
    if (column.kind != datasets::Column::Kind::number) {
      if (found.counts.size() > datasets::max_categories) {
        throw InputError(fmt::format("--categorical: {} has more than {} values",
                                     quoted_text(column.name),
                                     format_count(datasets::max_categories)));
      }
      for (const double value : common_values(found, categories))
        bits.push_back({number, Test::equals, value});
      if (found.counts.size() > categories) {
        notices.push_back(
            fmt::format("the column {} has {} categories, of which the {} commonest get a bit; see "
                        "--categories, or if it is free text, --text",
                        quoted_text(column.name), format_count(found.counts.size()), categories));
      }
    } else if (given.threshold) {
      bits.push_back({number, Test::is_above, *given.threshold});
      differs = found.least <= *given.threshold && *given.threshold < found.most;
    } else if (found.only_bits) {
      bits.push_back({number, Test::is_set, 0.5});
    } else {
      for (const double edge : quantile_thresholds(found, quantiles, given.is_first_revision))
        bits.push_back({number, Test::is_above, edge});
    }
    if (found.missing > 0) bits.push_back({number, Test::is_missing, 0});
    varies = varies || differs || found.missing > 0;
  }
  require(varies,
          fmt::format("{}: all training rows have the same {}, so there is nothing to learn",
                      table.path(), given.threshold ? "bits at this --binarize" : "features"));
  return {std::move(bits), profile.features.size()};
}

template <class Flip>
void Binarizer::visit_differences(const datasets::Batch& batch, std::size_t row,
                                  Surprises& surprises, const Flip& flip) const {
  batch.visit(row, [&](std::size_t column, double cell) {
    if (cell == 0) return;
    const std::uint32_t first = starts_[column];
    const std::uint32_t end = starts_[column + 1];
    bool any = false;
    for (std::uint32_t i = first; i < end; ++i) {
      const bool passed = passes(bits_[i], cell);
      if (passed != ((zeros_[i / 64] >> (i % 64) & 1U) != 0)) flip(i);
      any = any || passed;
    }
    if (first == end) return;
    const Test test = bits_[first].test;
    if (std::isnan(cell) || test == Test::equals ? !any : test == Test::is_set && cell != 1)
      ++surprises[column];
  });
}

void Binarizer::encode(const datasets::Batch& batch, std::uint64_t* rows,
                       Surprises& surprises) const {
  surprises.resize(starts_.size() - 1);
  bool are_bits = !batch.is_sparse() && bits_.size() == batch.width;
  for (std::size_t i = 0; are_bits && i < bits_.size(); ++i)
    are_bits = bits_[i].column == i && bits_[i].test == Test::is_set;
  for (std::size_t row = 0; row < batch.rows; ++row) {
    std::uint64_t* to = rows + row * words();
    if (are_bits && batch.with_cells([&](const auto* cells) {
          return pack_bits(cells + row * batch.width, batch.width, to);
        }))
      continue;
    std::ranges::copy(zeros_, to);
    visit_differences(batch, row, surprises,
                      [&](std::uint32_t bit) { to[bit / 64] ^= std::uint64_t{1} << (bit % 64); });
  }
}

void Binarizer::encode(const datasets::Batch& batch, std::size_t row,
                       std::vector<std::uint64_t>& differences, Surprises& surprises) const {
  surprises.resize(starts_.size() - 1);
  visit_differences(batch, row, surprises, [&](std::uint32_t bit) { differences.push_back(bit); });
}

std::vector<std::string> tell_surprises(Cluster& cluster, const datasets::Table& table,
                                        Surprises surprises) {
  const std::vector<datasets::Column>& columns = table.schema().features;
  surprises.resize(columns.size());
  cluster.all_reduce(host_view(surprises), Reduction::sum);
  std::vector<std::string> found;
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (surprises[i] > 0)
      found.push_back(
          fmt::format("{} in {}", format_count(surprises[i]), quoted_text(columns[i].name)));
  }
  if (found.empty()) return {};
  return {
      fmt::format("{}: some cells are unlike training's (a category without a bit, a missing cell, "
                  "or not 0 or 1 in a column of bits): {}",
                  table.path(), some_of(found))};
}

void Binarizer::mark_double_columns(const datasets::Profile& profile,
                                    datasets::Schema& schema) const {
  for (const Bit& bit : bits_) {
    if (bit.test != Test::is_above) continue;
    const auto& counts = profile.features[bit.column].counts;
    const auto next =
        std::ranges::upper_bound(counts, bit.value, {}, &std::pair<double, std::uint64_t>::first);
    if (next != counts.end() && static_cast<float>(next->first) == static_cast<float>(bit.value))
      schema.features[bit.column].needs_double = true;
  }
}

Binarizer Binarizer::of_stored(std::vector<Bit> bits, const datasets::Schema& schema) {
  const auto fits = [&](const Bit& bit) {
    return bit.test <= Test::is_missing && bit.column < schema.features.size();
  };
  store::expect(std::ranges::all_of(bits, fits) && std::ranges::is_sorted(bits, {}, &Bit::column),
                "its encoder does not fit its columns");
  return {std::move(bits), schema.features.size()};
}

}  // namespace tessera
