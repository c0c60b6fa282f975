#include "datasets/categories.hpp"

#include <fmt/core.h>

#include <cctype>

#include "core/blanks.hpp"
#include "core/error.hpp"
#include "core/numbers.hpp"
#include "core/text.hpp"
#include "core/unicode.hpp"
#include "datasets/formats/amount.hpp"
#include "datasets/formats/cell_text.hpp"
#include "datasets/write.hpp"

namespace tessera::datasets {
namespace {

using Match = Column::Match;

// Texts with one key are one category. Programs write 7 as 7.0, and C4.5's files end a row with a
// full stop.
std::string key_of(std::string_view word, Match match) {
  if (match == Match::exact) return std::string(word);
  if (match == Match::symbolic) return normalized(word);
  word = bare_word(word);
  const std::size_t point = word.find_first_not_of("0123456789", word.starts_with('-') ? 1 : 0);
  if (point > 0 && point < word.size() && word[point] == '.' &&
      word.find_first_not_of('0', point + 1) == std::string_view::npos)
    word = word.substr(0, point);
  if (match == Match::normalized) return normalized(word);
  if (word.size() > 1 && word.back() == '.' && word[word.size() - 2] != '.') word.remove_suffix(1);
  return case_folded(word);
}

// Yes, yes and YES are one word. A single letter, a code such as aB3, and mRNA may not be.
bool may_differ_by_case(const std::string& word) {
  const auto is_lower = [](unsigned char c) { return std::islower(c) != 0; };
  const auto is_upper = [](unsigned char c) { return std::isupper(c) != 0; };
  const auto changes_up = [&](char a, char b) { return is_lower(a) && is_upper(b); };
  return count_characters(word) == 1 || std::ranges::adjacent_find(word, changes_up) != word.end();
}

Match choose_match(const ScannedColumn& own, const std::string& path) {
  const Reading& reading = own.reading;
  if (reading.is_first_revision || own.column.is_list ||
      (own.role == Role::label && own.layout.is_in_memory))
    return Match::exact;
  if (reading.holds_symbols && reading.ignores_case != true) return Match::symbolic;
  if (reading.ignores_case) return *reading.ignores_case ? Match::caseless : Match::normalized;
  // Such as the genotypes AA, Aa and aa.
  const bool are_short = std::ranges::all_of(own.words.counts, [](const auto& entry) {
    return count_characters(key_of(entry.first, Match::caseless)) <= 2;
  });
  std::unordered_map<std::string, std::string> seen;
  for (const auto& entry : own.words.counts) {
    const std::string word = key_of(entry.first, Match::normalized);
    const std::string& twin = seen.emplace(key_of(word, Match::caseless), word).first->second;
    if (twin == word || case_folded(twin) != case_folded(word)) continue;
    if (!are_short && !may_differ_by_case(word) && !may_differ_by_case(twin)) continue;
    // As features they do no harm apart.
    if (own.role != Role::label) return Match::normalized;
    throw InputError(fmt::format(
        "{}: the labels {} and {} differ only in case, which may matter there; give --case ignore "
        "to make them one class, or --case keep to make them two",
        path, quoted_text(twin), quoted_text(word)));
  }
  return are_short && !own.words.counts.empty() ? Match::normalized : Match::caseless;
}

}  // namespace

KnownCategories::KnownCategories(const Column& column, bool are_words_numbers)
    : match_(column.match), are_words_numbers_(are_words_numbers) {
  const std::vector<std::string>& all = column.categories;
  for (std::size_t code = 0; code < all.size(); ++code) by_spelling_.emplace(all[code], code);
  for (std::size_t code = 0; code < all.size(); ++code) {
    // A category may have blanks or quotes that the reader takes off.
    by_spelling_.emplace(trimmed(all[code]), code);
    if (match_ != Match::symbolic) by_key_.emplace(key_of(bare_word(all[code]), match_), code);
    const auto value = parse_real(all[code]);
    // Several long integers have one value.
    const bool is_long =
        value && may_be_rounded(*value) && all[code].find_first_of("eEnN") == std::string::npos;
    if (value && !is_long && match_ >= Match::normalized) by_value_.emplace(*value, code);
    if (const auto truth = truth_value(all[code])) by_truth_.emplace(*truth, code);
  }
  if (match_ == Match::symbolic || by_truth_.size() != all.size()) by_truth_.clear();
}

std::optional<double> KnownCategories::find(const std::string& word) const {
  if (const auto found = by_spelling_.find(word); found != by_spelling_.end()) return found->second;
  if (const auto found = by_key_.find(key_of(word, match_)); found != by_key_.end())
    return found->second;
  if (match_ == Match::symbolic && by_spelling_.contains(normalized(word)))
    return by_spelling_.at(normalized(word));
  // An array cannot spell 3.10.
  const auto value = parse_real(word);
  if (value && are_words_numbers_ && by_value_.contains(*value)) return by_value_.at(*value);
  // scikit-learn keeps the categories False and True as 0 and 1.
  const auto truth = truth_value(word);
  if (truth && by_value_.contains(*truth) && by_value_.size() <= 2) return by_value_.at(*truth);
  // Programs write a Boolean column as True, true, TRUE or 1.
  if (const auto either = truth ? truth : value; either && by_truth_.contains(*either))
    return by_truth_.at(*either);
  // Tessera's own CSV files keep a spreadsheet from running a category such as -ve.
  if (word.starts_with('\'') && runs_as_formula(word.substr(1)) &&
      by_spelling_.contains(word.substr(1)))
    return by_spelling_.at(word.substr(1));
  return std::nullopt;
}

CategoryCodes list_categories(const ScannedColumn& scanned, const std::string& path) {
  Column& column = scanned.column;
  const auto refuse = [&](const std::string& what) {
    return InputError(
        fmt::format("{}: the column {} has {}", path, quoted_text(column.name), what));
  };
  if (scanned.words.counts.size() > max_categories)
    throw refuse(fmt::format(
        "more than {} different texts; {}", format_count(max_categories),
        scanned.role == Role::label ? "is --label right?" : "leave it out with --ignore"));
  if (!scanned.is_known) column.match = choose_match(scanned, path);

  const KnownCategories known(column, !scanned.layout.has_lines);
  CategoryCodes codes;
  std::unordered_map<std::string, std::vector<std::pair<std::uint64_t, std::string>>> fresh;
  for (const auto& [word, count] : scanned.words.counts) {
    if (const auto code = known.find(word)) {
      codes[word] = *code;
    } else if ((column.match >= Match::normalized &&
                (is_error_mark(word) || trimmed(word).empty())) ||
               (scanned.is_known && !scanned.reading.holds_symbols && scanned.layout.has_lines &&
                is_usual_missing_mark(word))) {
      codes[word] = missing;
    } else if (is_utf8(word)) {
      fresh[key_of(word, column.match)].emplace_back(count, word);
    } else {
      throw refuse("text that is not UTF-8; save the file as UTF-8");
    }
  }
  std::map<std::string, const std::vector<std::pair<std::uint64_t, std::string>>*> ordered;
  for (const auto& [key, spellings] : fresh) {
    const std::string& commonest =
        std::ranges::max_element(spellings, {}, [](const auto& one) { return one.first; })->second;
    ordered.emplace(column.match < Match::normalized ? key : normalized(bare_word(commonest)),
                    &spellings);
  }
  for (const auto& [name, spellings] : ordered) {
    for (const auto& spelling : *spellings)
      codes[spelling.second] = static_cast<double>(column.categories.size());
    column.categories.push_back(name);
  }
  return codes;
}

void refuse_blurred_categories(const ScannedColumn& scanned, std::uint64_t rows,
                               const std::string& path) {
  const auto refuse = [&](const std::string& one, const std::string& other) {
    return InputError(fmt::format(
        "{}: the model's column {} has the category {}, which a text file cannot tell from {}; "
        "give the rows as Parquet or as a data frame",
        path, quoted_text(scanned.column.name), quoted_text(one), other));
  };
  const bool has_empty_cells = scanned.numbers + scanned.words.all.count < rows;
  std::unordered_map<std::string_view, const std::string*> seen;
  for (const std::string& category : scanned.column.categories) {
    const std::string_view bare = trimmed(category);
    if (bare.empty() && has_empty_cells) throw refuse(category, "a missing cell");
    const auto [twin, is_new] = seen.emplace(bare, &category);
    if (!is_new && scanned.words.counts.contains(std::string(bare)))
      throw refuse(category, quoted_text(*twin->second));
  }
}

}  // namespace tessera::datasets
