#include "prove/column_facts.hpp"

#include <cmath>
#include <set>

#include "core/require.hpp"
#include "core/text.hpp"

namespace tessera::prove {

datasets::Table unlabelled_table(Cluster& alone, const std::string& path,
                                 const datasets::Schema& schema, const InputContext& inputs) {
  datasets::Reading reading;
  reading.borrowed_inputs = inputs.borrowed_inputs;
  reading.drops_label = true;
  return {{alone}, path, reading, &schema};
}

datasets::Table whole_table(Cluster& alone, const std::string& path, const InputContext& inputs) {
  datasets::Reading reading;
  reading.borrowed_inputs = inputs.borrowed_inputs;
  reading.ends_with_label = false;
  reading.keeps_identifiers = true;
  return {{alone}, path, reading};
}

// Half-way between two integers is still a double below 2^51.
Facts facts_in(const datasets::Table& table) {
  const std::vector<datasets::Column>& columns = table.schema().features;
  Facts facts(columns.size(), {std::array{HUGE_VAL, -HUGE_VAL}, true});
  std::vector<std::set<double>> codes(columns.size());
  std::vector<std::uint64_t> cells(columns.size());
  const auto take = [&](std::size_t column, double cell) {
    ++cells[column];
    auto& range = facts[column].range;
    if (std::isnan(cell) || !range) return;
    range = {std::min((*range)[0], cell), std::max((*range)[1], cell)};
    facts[column].is_integer =
        facts[column].is_integer && cell == std::floor(cell) && std::abs(cell) < 0x1p51;
    if (columns[column].kind != datasets::Column::Kind::number &&
        codes[column].size() <= datasets::max_categories)
      codes[column].insert(cell);
  };
  table.read_all([&](const datasets::Batch& batch) {
    for (std::size_t row = 0; row < batch.rows; ++row) batch.visit(row, take);
  });
  for (std::size_t i = 0; i < columns.size(); ++i) {
    if (cells[i] < table.rows()) take(i, 0);  // which sparse rows leave out
    if (const auto range = facts[i].range; range && (*range)[0] > (*range)[1])
      facts[i].range = {0, 0};
    require(codes[i].size() <= datasets::max_categories,
            table.path() + ": " + quoted_text(columns[i].name) +
                " has too many values for a column of categories");
    for (const double code : codes[i]) facts[i].categories.push_back(columns[i].spell(code));
  }
  return facts;
}

}  // namespace tessera::prove
