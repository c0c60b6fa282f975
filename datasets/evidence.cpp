#include "datasets/evidence.hpp"

#include <cctype>

#include "datasets/formats/amount.hpp"
#include "datasets/schema.hpp"

namespace tessera::datasets {
namespace {

constexpr std::size_t max_units = 32;
constexpr std::size_t max_hashes = 512;

void add_unit(std::map<std::string, CellCount>& units, const std::string& unit,
              const CellCount& cells) {
  units[unit].add(cells);
  if (units.size() > max_units) units.erase(std::prev(units.end()));
}

template <std::size_t Size>
void add_each(std::array<CellCount, Size>& to, const std::array<CellCount, Size>& more) {
  for (std::size_t i = 0; i < Size; ++i) to.at(i).add(more.at(i));
}

// No two values have the same hash.
std::uint64_t hash_of(double value) {
  const std::uint64_t bits = std::bit_cast<std::uint64_t>(value + 0.0);
  const std::uint64_t mixed = (bits ^ bits >> 32U) * 0x9e3779b97f4a7c15;
  return (mixed ^ mixed >> 32U) * 0x9e3779b97f4a7c15;
}

void keep_lowest(std::vector<std::uint64_t>& hashes) {
  if (hashes.size() <= max_hashes) return;
  std::nth_element(hashes.begin(), hashes.begin() + max_hashes - 1, hashes.end());
  hashes.resize(max_hashes);
}

}  // namespace

void CellCount::add(const CellCount& more) {
  count += more.count;
  if (more.place >= place) return;
  place = more.place;
  word = more.word;
}

void WordEvidence::add(const CellCount& word, bool is_open) {
  counts[word.word] += word.count;
  all.add(word);
  if (!is_open) return;
  if (marks_missing_value(word.word)) return missing_marks.add(word);
  if (word.word.find_first_of("0123456789") == std::string::npos) return others.add(word);
  if (const auto amount = read_amount(word.word)) {
    amounts.add(word);
    add_unit(units, amount->unit, word);
    if (const auto mark = amount->mark()) decimal_marks.at(*mark).add(word);
    return;
  }
  const auto moment = read_moment(bare_word(word.word));
  if (!moment) {
    const auto is_letter = [](unsigned char c) { return std::isalpha(c) != 0; };
    codes += std::ranges::any_of(word.word, is_letter) ? word.count : 0;
    return others.add(word);
  }
  if (moment->calendar == Calendar::time) return times.at(moment->has_seconds ? 1 : 0).add(word);
  dates.add(word);
  timestamps += moment->calendar == Calendar::timestamp ? word.count : 0;
  if (!moment->sure_value()) ambiguous.add(word);
  for (std::size_t order = 0; order < unreadable.size(); ++order) {
    if (std::isnan(moment->values.at(order))) unreadable.at(order).add(word);
  }
}

void WordEvidence::add(const WordEvidence& more) {
  for (auto word = more.counts.begin();
       word != more.counts.end() && counts.size() <= max_categories; ++word)
    counts[word->first] += word->second;
  for (const auto part : {&WordEvidence::all, &WordEvidence::missing_marks, &WordEvidence::amounts,
                          &WordEvidence::dates, &WordEvidence::others, &WordEvidence::ambiguous})
    (this->*part).add(more.*part);
  for (const auto& [unit, cells] : more.units) add_unit(units, unit, cells);
  add_each(times, more.times);
  add_each(decimal_marks, more.decimal_marks);
  add_each(unreadable, more.unreadable);
  timestamps += more.timestamps;
  codes += more.codes;
}

void CounterEvidence::add(std::span<const double> cells, std::size_t stride) {
  std::uint64_t limit = UINT64_MAX;
  for (std::size_t at = 0; at < cells.size() && is_whole; at += stride) {
    const double value = cells[at];
    if (std::isnan(value)) continue;
    is_whole = std::abs(value) < 0x1p63
                   ? static_cast<double>(static_cast<std::int64_t>(value)) == value
                   : std::isfinite(value);
    least = std::min(least, value);
    most = std::max(most, value);
    if (const std::uint64_t hash = hash_of(value); hash < limit) hashes.push_back(hash);
    if (hashes.size() < 2 * max_hashes) continue;
    keep_lowest(hashes);
    limit = hashes.back();
  }
  keep_lowest(hashes);
}

void CounterEvidence::add(const CounterEvidence& more) {
  is_whole = is_whole && more.is_whole;
  least = std::min(least, more.least);
  most = std::max(most, more.most);
  hashes.insert(hashes.end(), more.hashes.begin(), more.hashes.end());
  keep_lowest(hashes);
}

double CounterEvidence::distinct_share() const {
  std::vector<std::uint64_t> sorted = hashes;
  std::ranges::sort(sorted);
  const auto distinct = std::unique(sorted.begin(), sorted.end()) - sorted.begin();
  return hashes.empty() ? 0 : static_cast<double>(distinct) / static_cast<double>(hashes.size());
}

}  // namespace tessera::datasets
