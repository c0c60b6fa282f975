#include "datasets/label_sets.hpp"

#include <fmt/core.h>

#include <set>

#include "core/blanks.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"

namespace tessera::datasets {
namespace {

bool is_within(std::string_view text, std::string_view pairs) {
  for (std::size_t i = 0; text.size() >= 2 && i < pairs.size(); i += 2) {
    if (text.front() == pairs[i] && text.back() == pairs[i + 1]) return true;
  }
  return false;
}

// A list may stand in brackets and its names in quotes, as pandas and JSON write it.
std::set<std::string> names_in(std::string_view cell, const std::string& separators) {
  cell = trimmed(cell);
  const bool is_bracketed = is_within(cell, "[]{}");
  if (is_bracketed) cell = cell.substr(1, cell.size() - 2);
  std::set<std::string> names;
  while (!(cell = trimmed(cell)).empty()) {
    const bool is_quoted = is_bracketed && (cell[0] == '\'' || cell[0] == '"');
    const std::size_t quote = is_quoted ? cell.find(cell[0], 1) : std::string_view::npos;
    const std::size_t end = quote != std::string_view::npos
                                ? quote + 1
                                : std::min(cell.find_first_of(separators), cell.size());
    std::string_view name = trimmed(cell.substr(0, end));
    if (quote != std::string_view::npos) name = name.substr(1, name.size() - 2);
    if (!name.empty()) names.insert(normalized(name));
    cell.remove_prefix(std::max<std::size_t>(end, 1));
  }
  return names;
}

}  // namespace

Target fit_label_sets(const Table& table, const Profile& profile, bool keeps_case) {
  table.require_labels();
  const Column& column = table.schema().label_column();
  std::vector<std::string> cells;
  cells.reserve(profile.label.counts.size());
  for (const auto& entry : profile.label.counts) cells.push_back(column.spell(entry.first));
  const auto is_used = [&](const std::string& separator) {
    return std::ranges::any_of(
        cells, [&](const std::string& cell) { return cell.find(separator) != std::string::npos; });
  };
  Target target;
  target.separator = is_used(";") ? ";" : is_used("|") ? "|" : ",";
  std::set<std::set<std::string>> sets;
  std::set<std::string> names;
  for (const std::string& cell : cells) {
    const std::set<std::string>& own = *sets.insert(names_in(cell, target.separator)).first;
    names.insert(own.begin(), own.end());
  }
  require(sets.size() > 1,
          fmt::format("{}: all training rows have the same labels in {}, which leaves nothing to "
                      "learn; is --label right?",
                      table.path(), quoted_text(column.name)));
  require(names.size() <= max_categories,
          fmt::format("{}: the column {} lists more than {} labels; is --label right?",
                      table.path(), quoted_text(column.name), format_count(max_categories)));
  for (const std::string& cell : table.layout().classes)
    names.merge(names_in(cell, target.separator));
  std::map<std::string, std::string> by_key;  // The last spelling has the fewest capitals.
  for (const std::string& name : names)
    by_key[keeps_case || count_characters(name) == 1 ? name : case_folded(name)] = name;
  for (const auto& [key, name] : by_key) target.classes.push_back(name);
  if (std::ranges::all_of(names, [](const auto& name) { return parse_integer(name).has_value(); }))
    std::ranges::stable_sort(target.classes, {},
                             [](const auto& name) { return parse_integer(name); });
  return target;
}

LabelSets::LabelSets(const Target& target, const Table& table) {
  std::map<std::string, int> numbers;
  for (const std::string& name : target.classes) numbers.emplace(name, numbers.size());
  for (int number = 0; number < std::ssize(target.classes); ++number)
    numbers.emplace(case_folded(target.classes[number]), number);
  // Any separator will do that is no part of a name.
  std::string separators = ";|,";
  for (const std::string& name : target.classes)
    std::erase_if(separators, [&](char c) { return name.find(c) != std::string::npos; });
  for (const std::string& cell : table.schema().label_column().categories) {
    Entry& entry = entries_.emplace_back();
    for (const std::string& name : names_in(cell, target.separator + separators)) {
      const auto found = numbers.find(numbers.contains(name) ? name : case_folded(name));
      found != numbers.end() ? entry.classes.push_back(found->second)
                             : entry.unseen.push_back(name);
    }
    if (!entry.unseen.empty()) entry.classes.push_back(-1);
    std::ranges::sort(entry.classes);
    entry.classes.erase(std::unique(entry.classes.begin(), entry.classes.end()),
                        entry.classes.end());
  }
}

const LabelSet& LabelSets::operator()(double label) {
  const Entry& entry = entries_.at(static_cast<std::size_t>(label));
  for (const std::string& name : entry.unseen) ++unseen_[name];
  return entry.classes;
}

}  // namespace tessera::datasets
