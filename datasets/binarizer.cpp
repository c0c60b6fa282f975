#include "datasets/binarizer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/text.hpp"

namespace tessera::datasets {
namespace {

using Test = Bit::Test;

constexpr std::int64_t default_quantiles = 16;
constexpr std::int64_t default_categories = 100;
const std::array<std::string, 4> test_names{"set", "above", "equals", "missing"};

}  // namespace

std::vector<Option> binarizer_options() {
  return {
      {"binarize", OptionType::real, "T",
       "make each column of numbers one bit: whether it is above T"},
      {"quantiles", OptionType::count, "N",
       fmt::format("or else give it up to this many thresholds, at its quantiles (default: {})",
                   default_quantiles)},
      {"categories", OptionType::count, "N",
       fmt::format(
           "give a text column a bit for each of this many of its commonest texts (default: {})",
           default_categories)},
  };
}

Binarizer::Binarizer(std::vector<Bit> bits, std::size_t columns)
    : bits_(std::move(bits)), starts_(columns + 1), zeros_(words()) {
  for (std::size_t i = 0; i < bits_.size(); ++i) {
    ++starts_[bits_[i].column + 1];
    if (passes(bits_[i], 0)) zeros_[i / 64] |= std::uint64_t{1} << (i % 64);
  }
  for (std::size_t column = 0; column < columns; ++column) starts_[column + 1] += starts_[column];
}

Binarizer Binarizer::fit(const Table& table, const Profile& profile, const Options& options,
                         std::vector<std::string>& notices) {
  if (options.has("binarize") && options.has("quantiles"))
    throw InputError("--binarize and --quantiles exclude each other; give one");
  const std::size_t quantiles = options.integer_or("quantiles", default_quantiles);
  const std::size_t categories = options.integer_or("categories", default_categories);
  std::vector<Bit> bits;
  bool varies = false;
  for (std::uint32_t number = 0; number < profile.features.size(); ++number) {
    const ColumnProfile& found = profile.features[number];
    const Column& column = table.schema().features[number];
    if (found.missing == profile.rows) continue;
    bool differs = found.least < found.most;
    if (column.kind != Column::Kind::number) {
      if (found.counts.size() > max_categories) {
        throw InputError(fmt::format("--categorical: {} has more than {} values",
                                     quoted_text(column.name), format_count(max_categories)));
      }
      for (const double value : common_values(found, categories))
        bits.push_back({number, Test::equals, value});
      if (found.counts.size() > categories) {
        notices.push_back(
            fmt::format("the column {} has {} categories, of which the {} commonest get a bit; see "
                        "--categories",
                        quoted_text(column.name), format_count(found.counts.size()), categories));
      }
    } else if (options.has("binarize")) {
      const double threshold = options.real("binarize");
      bits.push_back({number, Test::is_above, threshold});
      differs = found.least <= threshold && threshold < found.most;
    } else if (found.only_bits) {
      bits.push_back({number, Test::is_set, 0.5});
    } else {
      for (const double edge : quantile_edges(found, quantiles))
        bits.push_back({number, Test::is_above, edge});
    }
    if (found.missing > 0) bits.push_back({number, Test::is_missing, 0});
    varies = varies || differs || found.missing > 0;
  }
  if (!varies) {
    throw InputError(fmt::format(
        "{}: all training rows have the same {}, so there is nothing to learn", table.path(),
        options.has("binarize") ? "bits at this --binarize" : "features"));
  }
  return {std::move(bits), profile.features.size()};
}

void Binarizer::encode(const Batch& batch, std::uint64_t* rows, Surprises& surprises) const {
  surprises.resize(starts_.size() - 1);
  for (std::size_t row = 0; row < batch.rows; ++row) {
    std::uint64_t* to = rows + row * words();
    std::ranges::copy(zeros_, to);
    batch.visit(row, [&](std::size_t column, double cell) {
      if (cell == 0) return;
      const std::uint32_t first = starts_[column];
      const std::uint32_t end = starts_[column + 1];
      bool any = false;
      for (std::uint32_t i = first; i < end; ++i) {
        const bool passed = passes(bits_[i], cell);
        to[i / 64] = (to[i / 64] & ~(std::uint64_t{1} << (i % 64))) | std::uint64_t{passed}
                                                                          << (i % 64);
        any = any || passed;
      }
      if (first == end) return;
      const Test test = bits_[first].test;
      if (std::isnan(cell) || test == Test::equals ? !any : test == Test::is_set && cell != 1)
        ++surprises[column];
    });
  }
}

std::vector<std::string> tell_surprises(Cluster& cluster, const Table& table, Surprises surprises) {
  const std::vector<Column>& columns = table.schema().features;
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

Json to_json(const Binarizer& binarizer) {
  Json bits = Json::array();
  for (const Bit& bit : binarizer.bits())
    bits.push_back({bit.column, test_names.at(static_cast<std::size_t>(bit.test)), bit.value});
  return bits;
}

Binarizer binarizer_from(const Json& json, const Schema& schema) {
  std::vector<Bit> bits;
  for (const Json& bit : json) {
    const std::size_t test =
        std::ranges::find(test_names, bit.at(1).get<std::string>()) - test_names.begin();
    const auto column = bit.at(0).get<std::uint32_t>();
    if (test == test_names.size() || column >= schema.features.size() ||
        (!bits.empty() && column < bits.back().column))
      throw std::invalid_argument("its encoder does not fit its columns");
    bits.push_back({column, static_cast<Test>(test), bit.at(2)});
  }
  return {std::move(bits), schema.features.size()};
}

}  // namespace tessera::datasets
