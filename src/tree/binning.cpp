#include "tree/binning.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>

#include "core/parallel.hpp"
#include "core/text.hpp"
#include "datasets/first_rows.hpp"

namespace tessera::tree {
namespace {

using datasets::Column;

constexpr std::size_t most_categories = kernel::most_bins - 1;

// Whole numbers that never repeat, and either leave few gaps or have a name that says so.
bool looks_like_identifier(const Column& column, const datasets::ColumnProfile& found,
                           std::uint64_t rows) {
  const auto is_lone = [](const auto& entry) {
    return entry.second == 1 && entry.first == std::floor(entry.first);
  };
  if (found.counts.size() < 30 || !std::ranges::all_of(found.counts, is_lone)) return false;
  const std::string name = lower_case(column.name);
  return column.kind != Column::Kind::number ||
         found.most - found.least < 3 * static_cast<double>(rows) || name == "id" ||
         name.ends_with("_id") || name.ends_with(" id") || column.name.ends_with("Id") ||
         column.name.ends_with("ID");
}

}  // namespace

Binning::Binning(const datasets::Schema& schema, const datasets::Profile& profile,
                 const Settings& settings, int threads)
    : values_(schema.features.size()) {
  const auto is_categorical = [&](std::size_t i) {
    return schema.features[i].kind != Column::Kind::number;
  };
  parallel_for(threads, values_.size(), [&](std::size_t i) {
    if (is_categorical(i)) {
      values_[i] = common_values(profile.features[i], most_categories);
    } else if (!settings.streaming) {
      values_[i] = quantile_edges(profile.features[i], settings.bins - 1);
    }
  });
  for (std::size_t i = 0; i < values_.size(); ++i) {
    const std::size_t bins =
        settings.streaming && !is_categorical(i) ? settings.bins : values_[i].size() + 1;
    features_.push_back(
        {static_cast<std::uint32_t>(bins_), static_cast<std::uint8_t>(bins), 0, is_categorical(i)});
    features_.back().zero = static_cast<std::uint8_t>(bin_of(i, 0));
    bins_ += bins + 1;
  }
  if (bins_ >> 31U != 0)
    throw InputError("the columns have more than 2^31 bins in all; lower --bins");
}

std::vector<kernel::Feature> Binning::places(int picks) const {
  if (picks == 0) return features_;
  const std::uint8_t most = std::ranges::max(features_, {}, &kernel::Feature::bins).bins;
  std::vector<kernel::Feature> found(picks);
  for (std::uint32_t i = 0; i < found.size(); ++i) found[i] = {i * (most + 1), most, 0, false};
  return found;
}

int Binning::bin_of(std::size_t feature, double value) const {
  if (std::isnan(value)) return features_[feature].bins;
  const std::vector<double>& values = values_[feature];
  const auto found = std::ranges::lower_bound(values, value);
  const bool is_other = features_[feature].categorical && found != values.end() && *found != value;
  return static_cast<int>((is_other ? values.end() : found) - values.begin());
}

template <class T>
std::vector<T> Binning::search_trees() const {
  constexpr T infinity = std::numeric_limits<T>::infinity();
  std::vector<T> trees(256 * features_.size(), infinity);
  for (std::size_t feature = 0; feature < features_.size(); ++feature) {
    T* tree = &trees[256 * feature];
    tree[0] = features_[feature].bins;
    for (unsigned rank = 1; rank <= values_[feature].size(); ++rank) {
      const double edge = features_[feature].categorical ? rank - 1 : values_[feature][rank - 1];
      // Rounded down, an edge parts the values of `T` as it did.
      const auto near = static_cast<T>(edge);
      tree[(256 + rank) >> (std::countr_zero(rank) + 1)] =
          near > edge ? std::nextafter(near, -infinity) : near;
    }
  }
  return trees;
}

template std::vector<float> Binning::search_trees() const;
template std::vector<double> Binning::search_trees() const;

std::vector<std::string> column_notices(const datasets::Table& table,
                                        const datasets::Profile& profile) {
  std::vector<std::string> identifiers, crowded, notices;
  for (std::size_t i = 0; i < profile.features.size(); ++i) {
    const Column& column = table.schema().features[i];
    if (i == 0 &&
        std::ranges::count(table.notices(), datasets::counter_notice(table.path(), column)) > 0)
      continue;
    if (looks_like_identifier(column, profile.features[i], table.rows())) {
      identifiers.push_back(quoted_text(column.name));
    } else if (column.kind != Column::Kind::number &&
               profile.features[i].counts.size() > most_categories) {
      crowded.push_back(quoted_text(column.name));
    }
  }
  if (!identifiers.empty())
    notices.push_back(
        fmt::format("{}{} looks like a row identifier, which a tree can learn by heart; "
                    "consider --ignore",
                    identifiers.size() > 1 ? "each of " : "the column ", some_of(identifiers)));
  if (!crowded.empty())
    notices.push_back(
        fmt::format("in the column {}, all but the {} commonest categories are taken as one",
                    some_of(crowded), most_categories));
  return notices;
}

}  // namespace tessera::tree
