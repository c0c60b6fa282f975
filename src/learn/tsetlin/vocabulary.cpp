#include "learn/tsetlin/vocabulary.hpp"

#include <fmt/core.h>

#include "core/text.hpp"
#include "core/words.hpp"
#include "kernels/tsetlin/shape.hpp"
#include "store/damage.hpp"

namespace tessera::tsetlin {
namespace {

constexpr int default_longest = 2, max_longest = 8;
constexpr std::size_t default_size = 40000;
constexpr std::uint64_t min_rows = 2;

template <class Visit>
void each_term(std::string_view text, int longest, const Visit& visit) {
  const std::vector<std::string> words = words_in(text);
  std::string term;
  for (std::size_t first = 0; first < words.size(); ++first) {
    visit(term = words[first]);
    for (std::size_t last = first + 1; last < std::min(first + longest, words.size()); ++last)
      visit(term.append(" ").append(words[last]));
  }
}

struct Tally {
  std::uint64_t rows = 0, last_row = datasets::nowhere;
};
using Tallies = std::unordered_map<std::string, Tally>;

// Collective. No term has a tab or a line end in it.
void add_other_ranks(Cluster& cluster, Tallies& tallies) {
  if (cluster.size() == 1) return;
  std::string own;
  for (const auto& [term, tally] : tallies) own += fmt::format("{}\t{}\n", term, tally.rows);
  for (int rank = 0; rank < cluster.size(); ++rank) {
    const std::string lines = cluster.broadcast(rank == cluster.rank() ? own : "", rank);
    if (rank == cluster.rank()) continue;
    for (const std::string& line : split(lines, '\n')) {
      if (const std::size_t tab = line.find('\t'); tab != std::string::npos)
        tallies[line.substr(0, tab)].rows += parse_integer(line.substr(tab + 1)).value_or(0);
    }
  }
}

std::vector<std::string> commonest(const Tallies& tallies, std::size_t most) {
  std::vector<std::pair<std::int64_t, std::string_view>> ranked;
  for (const auto& [term, tally] : tallies) {
    if (tally.rows >= min_rows) ranked.emplace_back(-static_cast<std::int64_t>(tally.rows), term);
  }
  std::ranges::sort(ranked);
  std::vector<std::string> terms(std::min(ranked.size(), most));
  for (std::size_t i = 0; i < terms.size(); ++i) terms[i] = ranked[i].second;
  return terms;
}

}  // namespace

void TextParameters::declare(Declarer& d) {
  d("ngrams", longest, "N",
    "Use each run of up to N words of --text as a feature. The default is 2.")
      .range(1, max_longest)
      .kept_by_model();
  d("vocabulary", size, "N",
    "Keep the N words and runs of words that the most training rows have, in each column of "
    "--text. The default is 40,000. A term must be in two rows or more.")
      .range(1, kernels::tsetlin::max_features)
      .kept_by_model();
}

Vocabulary Vocabulary::fit(const datasets::Readers& readers, const datasets::Table& table,
                           const datasets::Partition& partition, const TextParameters& given) {
  Vocabulary made;
  const std::vector<datasets::Column>& features = table.schema().features;
  for (std::uint32_t number = 0; number < features.size(); ++number) {
    if (features[number].is_free_text) made.columns_.push_back({number});
  }
  if (made.columns_.empty()) return made;
  made.longest_ = given.longest.value_or(default_longest);
  std::vector<Tallies> tallies(made.columns_.size());
  table.read_own_together(1, [&](const datasets::Batch& batch, int /*worker*/) {
    for (std::size_t at = 0; at < batch.texts.size(); ++at) {
      const std::size_t row = at / tallies.size(), number = batch.first_row + row;
      if (partition(number) != datasets::Part::training || std::isnan(batch.labels[row]) ||
          batch.is_weightless(row))
        continue;
      each_term(batch.texts[at], made.longest_, [&](const std::string& term) {
        Tally& tally = tallies[at % tallies.size()][term];
        tally.rows += std::exchange(tally.last_row, number) != number ? 1 : 0;
      });
    }
  });
  for (std::size_t i = 0; i < tallies.size(); ++i) {
    add_other_ranks(readers.cluster, tallies[i]);
    made.columns_[i].terms = commonest(tallies[i], given.size.value_or(default_size));
  }
  made.index();
  return made;
}

void Vocabulary::index() {
  terms_.clear();
  numbers_.clear();
  for (const Column& column : columns_) {
    numbers_.emplace_back();
    for (const std::string& term : column.terms) {
      numbers_.back().emplace(term, terms_.size());
      terms_.push_back({column.number, term});
    }
  }
}

Vocabulary Vocabulary::keeping(std::span<const std::uint32_t> numbers) const {
  Vocabulary kept;
  kept.longest_ = longest_;
  for (const Column& column : columns_) {
    Column& own = kept.columns_.emplace_back(column.number);
    for (const std::uint32_t number : numbers) {
      if (terms_[number].column == column.number) own.terms.push_back(terms_[number].words);
    }
  }
  kept.index();
  return kept;
}

void Vocabulary::find_in(const datasets::Batch& batch, std::size_t row, std::uint64_t first,
                         std::vector<std::uint64_t>& found) const {
  for (std::size_t i = 0; i < columns_.size(); ++i) {
    each_term(batch.texts[row * columns_.size() + i], longest_, [&](const std::string& term) {
      if (const auto known = numbers_[i].find(term); known != numbers_[i].end())
        found.push_back(first + known->second);
    });
  }
}

void Vocabulary::fields(Archive& a) {
  a("ngrams", longest_)("columns", columns_);
  if (a.reads()) index();
}

void Vocabulary::require_fit(const datasets::Schema& schema) const {
  std::size_t next = 0;
  bool fits = longest_ >= 0 && longest_ <= max_longest;
  for (std::size_t number = 0; number < schema.features.size(); ++number) {
    if (schema.features[number].is_free_text)
      fits = fits && next < columns_.size() && columns_[next++].number == number;
  }
  store::expect(fits && next == columns_.size() && size() <= kernels::tsetlin::max_features,
                "its vocabulary does not fit its columns");
}

}  // namespace tessera::tsetlin
