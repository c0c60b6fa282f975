// The profile of rows that lie in memory as floats.
#include <algorithm>
#include <bit>
#include <span>

#include "core/parallel.hpp"
#include "datasets/few_values.hpp"
#include "datasets/profile.hpp"

namespace tessera::datasets {
namespace {

// Keys are in the order of their floats.
std::uint32_t key_of(float value) {
  const auto bits = std::bit_cast<std::uint32_t>(value + 0.0F);
  return bits ^ (bits >> 31U != 0 ? ~0U : 1U << 31U);
}
float value_of(std::uint32_t key) {
  return std::bit_cast<float>(key ^ (key >> 31U != 0 ? 1U << 31U : ~0U));
}

void radix_sort(std::vector<std::uint32_t>& keys) {
  std::vector<std::uint32_t> other(keys.size());
  for (unsigned shift = 0; shift < 32; shift += 11) {
    std::array<std::uint32_t, 2049> starts{};
    for (const std::uint32_t key : keys) ++starts[(key >> shift & 2047U) + 1];
    for (std::size_t i = 1; i < starts.size(); ++i) starts[i] += starts[i - 1];
    for (const std::uint32_t key : keys) other[starts[key >> shift & 2047U]++] = key;
    keys.swap(other);
  }
}

// Only the columns whose sample had few values are read again.
void add_rare_values(View<const float> values, int threads, Profile& found) {
  const std::size_t width = found.features.size();
  std::vector<std::size_t> columns;
  for (std::size_t column = 0; column < width && width <= FewValues::most_columns; ++column) {
    if (found.features[column].counts.size() <= FewValues::most) columns.push_back(column);
  }
  if (columns.empty()) return;
  std::vector parts(threads, std::vector<FewValues>(columns.size()));
  parallel_for(threads, parts.size(), [&](std::size_t part) {
    for (std::size_t row = found.rows * part / threads; row < found.rows * (part + 1) / threads;
         ++row) {
      for (std::size_t i = 0; i < columns.size(); ++i)
        parts[part][i].add(values.data[row * width + columns[i]]);
    }
  });
  for (std::size_t i = 0; i < columns.size(); ++i) {
    auto& counts = found.features[columns[i]].counts;
    std::map<double, std::uint64_t> all(counts.begin(), counts.end());
    for (const std::vector<FewValues>& part : parts) {
      for (const double value : part[i].values()) all.try_emplace(value, 0);
    }
    if (all.size() <= FewValues::most) counts.assign(all.begin(), all.end());
  }
}

}  // namespace

Profile sample_profile(View<const float> values, std::size_t width, int threads) {
  const std::size_t rows = values.size / width;
  const Sample sample(rows, values.size);
  // Each thread's sampled rows, column by column.
  std::vector<std::vector<float>> parts(threads);
  parallel_for(threads, parts.size(), [&](std::size_t part) {
    std::vector<const float*> chosen;
    for (std::size_t row = rows * part / threads; row < rows * (part + 1) / threads; ++row) {
      if (sample.has(row)) chosen.push_back(values.data + row * width);
    }
    parts[part].resize(chosen.size() * width);
    for (std::size_t i = 0; i < chosen.size(); ++i) {
      for (std::size_t column = 0; column < width; ++column)
        parts[part][column * chosen.size() + i] = chosen[i][column];
    }
  });
  Profile found{rows, std::vector<ColumnProfile>(width), {}};
  parallel_for(threads, width, [&](std::size_t column) {
    ColumnProfile& own = found.features[column];
    std::vector<std::uint32_t> keys;
    keys.reserve(parts[0].size() / width * (threads + 1));
    for (const std::vector<float>& part : parts) {
      for (const float value :
           std::span(part).subspan(column * (part.size() / width), part.size() / width)) {
        std::isnan(value) ? static_cast<void>(++own.missing) : keys.push_back(key_of(value));
      }
    }
    radix_sort(keys);
    own.counts.reserve(keys.size());
    for (std::size_t i = 0; i < keys.size(); ++i) {
      if (i == 0 || keys[i] != keys[i - 1]) own.counts.emplace_back(value_of(keys[i]), 0);
      ++own.counts.back().second;
    }
  });
  add_rare_values(values, threads, found);
  return found;
}

}  // namespace tessera::datasets
