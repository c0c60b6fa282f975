#include "learn/clique/alphabet.hpp"

#include <fmt/core.h>

#include <cmath>
#include <set>

#include "core/digest.hpp"
#include "core/text.hpp"

namespace tessera::clique {
namespace {

using datasets::Column;

std::optional<double> value_of(const std::string& symbol) {
  const auto value = parse_real(symbol);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

// Collective. Returns each column's symbols. A file of numbers lists none, so it is scanned.
std::vector<std::vector<std::string>> symbols_in(Cluster& cluster, const datasets::Table& table) {
  const std::vector<Column>& columns = table.schema().features;
  std::vector<std::set<double>> values(columns.size());
  if (std::ranges::count(columns, Column::Kind::code, &Column::kind) > 0) {
    table.read_share([&](const datasets::Batch& batch) {
      for (std::size_t row = 0; row < batch.rows; ++row) {
        batch.visit(row, [&](std::size_t column, double cell) {
          if (columns[column].kind == Column::Kind::code && !std::isnan(cell) &&
              values[column].size() <= datasets::max_categories)
            values[column].insert(cell);
        });
      }
    });
  }
  std::vector<std::vector<std::string>> own(columns.size()), all;
  all.reserve(columns.size());
  for (std::size_t i = 0; i < columns.size(); ++i) {
    for (const double value : values[i]) own[i].push_back(columns[i].spell(value));
    all.push_back(columns[i].categories);
  }
  for (const std::string& text : cluster.all_gather(Document::of(own).dump())) {
    const auto found = Document::parse(text).as<decltype(own)>();
    for (std::size_t i = 0; i < columns.size(); ++i)
      all[i].insert(all[i].end(), found[i].begin(), found[i].end());
  }
  return all;
}

}  // namespace

Alphabet::Alphabet(datasets::Schema schema) : schema_(std::move(schema)) {
  for (const Column& column : schema_.features) {
    auto& by_spelling = by_spelling_.emplace_back();
    auto& by_value = by_value_.emplace_back();
    int fanal = starts_.back();
    for (const std::string& symbol : column.categories) {
      by_spelling.emplace(symbol, fanal);
      if (const auto value = value_of(symbol)) by_value.emplace(*value, fanal);
      ++fanal;
    }
    starts_.push_back(fanal);
  }
}

datasets::Schema Alphabet::widened_by(Cluster& cluster, const datasets::Table& table) const {
  datasets::Schema wider = schema_;
  const auto found = symbols_in(cluster, table);
  for (std::size_t i = 0; i < found.size(); ++i) {
    Column& column = wider.features[i];
    std::set<std::pair<double, std::string>> ordered;
    const auto add = [&](const std::string& symbol) {
      ordered.emplace(value_of(symbol).value_or(HUGE_VAL), symbol);
    };
    std::ranges::for_each(column.categories, add);
    std::ranges::for_each(found[i], add);
    if (ordered.size() > datasets::max_categories)
      throw InputError(fmt::format(
          "{}: the column {} has more than {} different values; leave it out with --ignore",
          table.path(), quoted_text(column.name), format_count(datasets::max_categories)));
    column = {column.name, Column::Kind::text, {}, column.match};
    for (const auto& entry : ordered) column.categories.push_back(entry.second);
  }
  return wider;
}

int Alphabet::cluster_of(int fanal) const {
  return static_cast<int>(std::ranges::upper_bound(starts_, fanal) - starts_.begin()) - 1;
}

const std::string& Alphabet::symbol_of(int fanal) const {
  const int cluster = cluster_of(fanal);
  return schema_.features[cluster].categories[fanal - starts_[cluster]];
}

std::uint64_t Alphabet::hash_of(std::span<const int> fanals) const {
  Digest digest;
  for (const int fanal : fanals)
    digest.add(std::to_string(cluster_of(fanal))).add(symbol_of(fanal));
  return std::stoull(digest.hex().substr(0, 16), nullptr, 16);
}

int Alphabet::fanal_of(std::size_t cluster, const std::string& symbol) const {
  if (const auto found = by_spelling_[cluster].find(symbol); found != by_spelling_[cluster].end())
    return found->second;
  const auto value = value_of(symbol);
  const auto found = value ? by_value_[cluster].find(*value) : by_value_[cluster].end();
  return found == by_value_[cluster].end() ? none : found->second;
}

Speller::Speller(const Alphabet& alphabet, const datasets::Table& table, bool decimal_comma)
    : alphabet_(alphabet), columns_(table.schema().features), of_categories_(columns_.size()) {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    for (const std::string& symbol : columns_[i].categories) {
      int& fanal = of_categories_[i].emplace_back(alphabet.fanal_of(i, symbol));
      if (fanal == Alphabet::none && decimal_comma)
        fanal = alphabet.fanal_of(i, replaced(symbol, ",", "."));
    }
  }
}

int Speller::fanal_of(std::size_t column, double cell) const {
  if (std::isnan(cell)) return Alphabet::none;
  return columns_[column].kind == Column::Kind::text
             ? of_categories_[column][static_cast<std::size_t>(cell)]
             : alphabet_.fanal_of(column, columns_[column].spell(cell));
}

void Speller::append(const datasets::Batch& batch, std::size_t row,
                     std::vector<int>& fanals) const {
  const auto first = std::ssize(fanals);
  batch.visit(row, [&](std::size_t column, double cell) {
    if (const int fanal = fanal_of(column, cell); fanal != Alphabet::none) fanals.push_back(fanal);
  });
  if (batch.is_sparse()) std::sort(fanals.begin() + first, fanals.end());
}

}  // namespace tessera::clique
