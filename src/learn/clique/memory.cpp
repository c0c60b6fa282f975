// A stored clique network as a Memory.
#include <fmt/core.h>

#include <climits>
#include <cmath>

#include "core/require.hpp"
#include "core/text.hpp"
#include "learn/clique/stored.hpp"
#include "learn/warning_counter.hpp"

namespace tessera::clique {
namespace {

using kernel::Selection;

// The answers of so many queries can fill a gigabyte.
constexpr std::size_t max_answer_cells = 1 << 28;

struct ClusterSummary {
  void fields(Archive& a) { a("column", column)("density", density)("symbols", symbols); }
  std::string column;
  double density;
  std::vector<std::string> symbols;
};

class CliqueMemory final : public Memory {
 public:
  explicit CliqueMemory(const std::filesystem::path& path)
      : file_(path, memory_format),
        alphabet_(file_.record<datasets::Schema>("schema")),
        contents_(file_.record<Contents>("result")) {}

  [[nodiscard]] const datasets::Schema& schema() const override { return alphabet_.schema(); }
  [[nodiscard]] bool holds_symbols() const override { return true; }
  [[nodiscard]] double bytes() const override {
    return 2 * kernel::Network::bytes_for(alphabet_.fanals());
  }
  [[nodiscard]] double cpu_seconds_per_row() const override {
    return 5e-11 * static_cast<double>(contents_.max_order) * alphabet_.fanals();
  }

  void load(const kernels::Device& device) override {
    links_ = read_links(file_, alphabet_.fanals());
    short_messages_ = read_short_messages(file_);
    network_ = std::make_unique<kernel::Network>(device, alphabet_.starts());
    device.copy(network_->bits(), host_view(links_));
  }

  void prepare(const RecallParameters& given, const CliqueRecall& own, const datasets::Table& table,
               char decimal_mark) override {
    using enum CliqueRecall::Select;
    refuse_flags(changed_flags(given.hopfield), "is for a Hopfield network");
    table_ = &table;
    speller_ = std::make_unique<Speller>(alphabet_, table, decimal_mark == ',');
    const auto select = own.select.value_or(2 * contents_.full > contents_.messages      ? wta
                                            : contents_.min_order == contents_.max_order ? gwsta
                                                                                         : glsko);
    method_ = method_of(own, given.seed.value_or(1));
    method_.selection = select == wta     ? Selection::local
                        : select == gwsta ? Selection::gwsta
                                          : Selection::glsko;
    require(!own.has_one_loser.has_value() || select == glsko, "--losers is for --select glsko");
    require(
        !own.gamma || select != glsko,
        "--gamma is for --select wta or gwsta; in glsko all the fanals that compete are active");
    require(!own.winners || select != wta, "--winners is for --select gwsta or glsko");
    method_.one_loser = own.has_one_loser.value_or(false);
    method_.winners = own.winners.value_or(std::min<std::uint64_t>(contents_.min_order, INT_MAX));
    method_.outnumbers_known = !own.winners;
    method_.steps = given.steps.value_or(select == glsko ? INT_MAX : method_.steps);
  }

  Recalled recall(const datasets::Batch& batch) override {
    Recalled rows{.facts = {{"outcome"}, {"changed"}, {"steps"}}};
    const std::size_t step = max_answer_cells / alphabet_.fanals() + 1;
    for (std::size_t first = 0; first < batch.rows; first += step) {
      kernel::Messages queries;
      for (std::size_t row = first; row < std::min(first + step, batch.rows); ++row) {
        speller_->append(batch, row, queries.fanals);
        queries.close();
        if (queries[row - first].empty()) empty_rows_.note(batch.places[row]);
      }
      const kernel::Endings endings = network_->recall(queries, method_, batch.first_row + first);
      for (std::size_t i = 0; i < queries.size(); ++i)
        append(batch, first + i, endings.of_queries[i], endings.active(i), queries[i], rows);
    }
    return rows;
  }

  std::vector<std::string> notices(Cluster& cluster) override {
    std::vector<std::string> found;
    unknown_symbols_.tell(cluster, *table_, "cell",
                          "a symbol that was never stored is taken as missing", found);
    empty_rows_.tell(cluster, *table_, "row", "nothing can be found where nothing is known", found);
    return found;
  }

  [[nodiscard]] Report explain(std::size_t most) const override {
    const std::vector<kernels::BitWord> links = read_links(file_, alphabet_.fanals());
    const std::size_t words = kernels::words_for(alphabet_.fanals());
    std::map<std::string, std::vector<ClusterSummary>> result;
    Lines lines;
    for (std::size_t i = 0; i < schema().features.size(); ++i) {
      const datasets::Column& column = schema().features[i];
      const std::size_t size = column.categories.size();
      double ends = 0;
      for (const kernels::BitWord word :
           std::span(links).subspan(alphabet_.starts()[i] * words, size * words))
        ends += kernels::ones_in(word);
      const double share =
          ends / static_cast<double>(std::max<std::size_t>(size * (alphabet_.fanals() - size), 1));
      result["clusters"].push_back({column.name, share, column.categories});
      std::vector<std::string> shown;
      for (std::size_t k = 0; k < size && (most == 0 || k < most); ++k)
        shown.push_back(quoted_text(column.categories[k]));
      lines.say(column.name, fmt::format("{}, density {:.3g}: {}{}", counted(size, "symbol"), share,
                                         join(shown, ", "), shown.size() < size ? ", ..." : ""));
    }
    return {Document::of(result), lines};
  }

  Gallery gallery(const std::string& /*image*/, const datasets::Batch* /*probes*/) override {
    throw InputError("a clique network has no picture; see tessera explain, and tessera capacity");
  }

 private:
  // A clique of a stored order is unique. Failing that, fanals that each have the support of a
  // whole message are ambiguous.
  [[nodiscard]] const char* outcome_of(const kernel::Ending& ending) const {
    if (std::cmp_less(ending.support, contents_.min_order)) return nullptr;
    const bool is_clique = ending.count == ending.clusters && ending.support == ending.count;
    return is_clique && std::cmp_less_equal(ending.count, contents_.max_order) ? "unique"
                                                                               : "ambiguous";
  }

  // Whether those fanals are a whole stored message, which no other may overrule or extend.
  [[nodiscard]] bool is_stored(std::span<const int> known) const {
    if (!short_messages_ || known.size() < contents_.min_order) return false;
    const std::size_t words = kernels::words_for(alphabet_.fanals());
    for (std::size_t i = 1; i < known.size(); ++i) {
      const auto is_linked = [&](int other) {
        return (links_[known[i] * words + other / 64] & kernels::bit_of(other)) != 0;
      };
      if (!std::ranges::all_of(known.first(i), is_linked)) return false;
    }
    return known.size() == contents_.max_order ||
           std::ranges::binary_search(*short_messages_, alphabet_.hash_of(known));
  }

  void append(const datasets::Batch& batch, std::size_t row, const kernel::Ending& ending,
              std::span<const int> active, std::span<const int> known, Recalled& rows) {
    // A symbol that was never stored is no missing cell of a stored row.
    std::size_t given_cells = 0;
    batch.visit(
        row, [&](std::size_t /*column*/, double cell) { given_cells += std::isnan(cell) ? 0 : 1; });
    const bool is_whole = given_cells == known.size() && is_stored(known);
    if (is_whole) active = known;
    const auto kept = std::ranges::count_if(
        known, [&](int fanal) { return std::ranges::binary_search(active, fanal); });
    // What overrules most of a row is no answer to it.
    const char* outcome = is_whole                       ? "unique"
                          : 2 * kept < std::ssize(known) ? nullptr
                                                         : outcome_of(ending);
    std::vector<std::vector<std::string>> values(batch.width);
    for (const int fanal : outcome != nullptr ? active : active.first(0))
      values[alphabet_.cluster_of(fanal)].push_back(alphabet_.symbol_of(fanal));
    int changed = 0;
    batch.visit(row, [&](std::size_t column, double cell) {
      if (std::isnan(cell)) return;
      const datasets::Column& given = table_->schema().features[column];
      const int fanal = speller_->fanal_of(column, cell);
      if (fanal == Alphabet::none)
        unknown_symbols_.note(batch.places[row], [&] {
          return fmt::format("{} in {}", quoted_text(given.spell(cell)), quoted_text(given.name));
        });
      if (outcome == nullptr) values[column] = {given.spell(cell)};
      changed += outcome != nullptr && !std::ranges::binary_search(active, fanal) ? 1 : 0;
    });
    for (std::vector<std::string>& symbols : values) {
      rows.symbol_counts.push_back(symbols.size());
      std::ranges::move(symbols, std::back_inserter(rows.symbols));
    }
    rows.facts[0].texts.emplace_back(outcome != nullptr ? outcome : "not found");
    rows.facts[1].numbers.push_back(changed);
    rows.facts[2].numbers.push_back(ending.steps);
  }

  store::Reader file_;
  Alphabet alphabet_;
  Contents contents_;
  std::unique_ptr<kernel::Network> network_;
  std::vector<kernels::BitWord> links_;
  std::optional<std::vector<std::uint64_t>> short_messages_;

  const datasets::Table* table_ = nullptr;
  std::unique_ptr<Speller> speller_;
  kernel::Method method_;
  WarningCounter unknown_symbols_, empty_rows_;
};

}  // namespace

kernel::Method method_of(const CliqueScoring& scoring, std::uint64_t seed) {
  kernel::Method method;
  method.gamma = scoring.gamma.value_or(method.gamma);
  method.sum_of_max = scoring.takes_sum_of_max.value_or(true);
  method.seed = seed;
  return method;
}

std::unique_ptr<Memory> open_memory(const std::filesystem::path& path) {
  return std::make_unique<CliqueMemory>(path);
}

}  // namespace tessera::clique
