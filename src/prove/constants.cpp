#include "prove/constants.hpp"

#include <fmt/core.h>

#include <set>

#include "core/files.hpp"
#include "core/require.hpp"
#include "datasets/write.hpp"
#include "prove/column_facts.hpp"

namespace tessera::prove {

ConstantColumns constants_for(const std::string& table_path, const std::string& path,
                              std::vector<std::string> texts, const InputContext& inputs) {
  if (table_path.empty()) return {};
  require(path.empty() || !is_pipe(path),
          "with --constants the problem is read twice, so it cannot come from a pipe");
  if (!path.empty()) texts.push_back(read_file(path));
  std::set<std::string> names;
  for (const std::string& text : texts) {
    const bool is_file = !path.empty() && &text == &texts.back();
    for (Tokens tokens(text, is_file ? path : quoted_text(text), is_file);
         !tokens.at(Tokens::Kind::end); tokens.take()) {
      if (tokens.at(Tokens::Kind::name)) names.insert(tokens.peek().text);
    }
  }
  Cluster alone;
  const datasets::Table table = whole_table(alone, table_path, inputs);
  const std::vector<datasets::Column>& features = table.schema().features;
  require(table.rows() > 0 && table.rows() <= Tensor::max_entries,
          fmt::format("--constants: {} must have from 1 to {} rows", table_path,
                      format_count(Tensor::max_entries)));
  ConstantColumns columns;
  std::vector<std::size_t> places;
  for (std::size_t i = 0; i < features.size(); ++i) {
    if (names.erase(features[i].name) == 0) continue;
    require(features[i].kind == datasets::Column::Kind::number,
            fmt::format("--constants: {} in {} holds text, and no numbers",
                        quoted_text(features[i].name), table_path));
    columns.emplace_back(features[i].name, std::vector<double>());
    places.push_back(i);
  }
  require(
      !columns.empty(),
      fmt::format(
          "--constants: the formula names none of the columns of {}, "
          "which are {}; put a name between backquotes, unless it has only letters, digits and _",
          table_path, some_of(names_of(features))));
  table.read_all([&](const datasets::Batch& batch) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      for (std::size_t i = 0; i < places.size(); ++i) {
        if (!std::isfinite(columns[i].second.emplace_back(batch.cell(row, places[i]))))
          throw InputError(
              fmt::format("{}: {} has no finite value, and --constants needs one in each row",
                          table.where(batch.places[row]), quoted_text(columns[i].first)));
      }
    }
  });
  return columns;
}

std::string csv_of(const ConstantColumns& columns) {
  std::string text;
  for (std::size_t line = 0; line <= columns.at(0).second.size(); ++line) {
    for (const auto& [name, cells] : columns)
      text += (line == 0 ? datasets::csv_cell(name) : fmt::format("{}", cells[line - 1])) + ",";
    text.back() = '\n';
  }
  return text;
}

}  // namespace tessera::prove
