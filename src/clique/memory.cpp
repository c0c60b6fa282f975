#include "clique/memory.hpp"

#include <fmt/core.h>

#include <climits>
#include <cmath>

#include "core/text.hpp"
#include "model/oddities.hpp"

namespace tessera::clique {
namespace {

using kernel::Selection;

// The answers of so many queries can fill a gigabyte.
constexpr std::size_t most_answer_cells = 1 << 28;

class CliqueMemory final : public Memory {
 public:
  explicit CliqueMemory(const std::filesystem::path& path)
      : file_(path, memory_format),
        alphabet_(datasets::schema_from(file_.record("schema"))),
        contents_(contents_from(file_.record("result"))) {}

  [[nodiscard]] const datasets::Schema& schema() const override { return alphabet_.schema(); }
  [[nodiscard]] bool holds_symbols() const override { return true; }
  [[nodiscard]] double bytes() const override {
    return 2 * kernel::Network::bytes_for(alphabet_.fanals());
  }
  [[nodiscard]] double cpu_seconds_per_row() const override {
    return 5e-11 * static_cast<double>(contents_.most_order) * alphabet_.fanals();
  }

  void load(const kernels::Device& device) override {
    links_ = read_links(file_, alphabet_.fanals());
    short_messages_ = read_short_messages(file_);
    knows_its_rows_ = has_short_messages(file_);
    network_ = std::make_unique<kernel::Network>(device, alphabet_.starts());
    device.copy(network_->bits(), host_view(links_));
  }

  void prepare(const Options& options, const datasets::Table& table) override {
    table_ = &table;
    speller_ = std::make_unique<Speller>(alphabet_, table, options.text("decimal") == "comma");
    const std::string select =
        options.text_or("select", 2 * contents_.full > contents_.messages         ? "wta"
                                  : contents_.least_order == contents_.most_order ? "gwsta"
                                                                                  : "glsko");
    method_ = scoring(options);
    method_.selection = select == "wta"     ? Selection::local
                        : select == "gwsta" ? Selection::gwsta
                                            : Selection::glsko;
    const bool kicks = method_.selection == Selection::glsko;
    if (options.has("losers") && !kicks) throw InputError("--losers is for --select glsko");
    if (options.has("gamma") && kicks)
      throw InputError(
          "--gamma is for --select wta or gwsta; in glsko all the fanals that compete are active");
    if (options.has("winners") && select == "wta")
      throw InputError("--winners is for --select gwsta or glsko");
    method_.one_loser = options.text_or("losers") == "one";
    method_.winners = static_cast<int>(std::min<std::uint64_t>(
        options.has("winners") ? options.integer("winners") : contents_.least_order, INT_MAX));
    method_.outnumbers_known = !options.has("winners");
    method_.steps = most_steps(options, kicks ? INT_MAX : method_.steps);
  }

  Json recall(const datasets::Batch& batch) override {
    Json rows = Json::array();
    const std::size_t step = most_answer_cells / alphabet_.fanals() + 1;
    for (std::size_t first = 0; first < batch.rows; first += step) {
      kernel::Messages queries;
      for (std::size_t row = first; row < std::min(first + step, batch.rows); ++row) {
        speller_->append(batch, row, queries.fanals);
        queries.close();
        if (queries[row - first].empty()) empty_rows_.note(batch.places[row]);
      }
      const kernel::Endings endings = network_->recall(queries, method_, batch.first_row + first);
      for (std::size_t i = 0; i < queries.size(); ++i)
        rows.push_back(
            answer(batch, first + i, endings.of_queries[i], endings.active(i), queries[i]));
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
    Report report;
    for (std::size_t i = 0; i < schema().features.size(); ++i) {
      const datasets::Column& column = schema().features[i];
      const std::size_t size = column.categories.size();
      double ends = 0;
      for (const kernels::BitWord word :
           std::span(links).subspan(alphabet_.starts()[i] * words, size * words))
        ends += kernels::ones_in(word);
      const double share =
          ends / static_cast<double>(std::max<std::size_t>(size * (alphabet_.fanals() - size), 1));
      report.values["clusters"].push_back(
          {{"column", column.name}, {"density", share}, {"symbols", column.categories}});
      std::vector<std::string> shown;
      for (std::size_t k = 0; k < size && (most == 0 || k < most); ++k)
        shown.push_back(quoted_text(column.categories[k]));
      report.say(column.name,
                 fmt::format("{}, density {:.3g}: {}{}", counted(size, "symbol"), share,
                             join(shown, ", "), shown.size() < size ? ", ..." : ""));
    }
    return report;
  }

  Gallery gallery(const std::string& /*image*/, const datasets::Batch* /*probes*/) override {
    throw InputError("a clique network has no picture; see tessera explain, and tessera capacity");
  }

 private:
  // A clique of a stored order is unique. Failing that, fanals that each have the support of a
  // whole message are ambiguous.
  [[nodiscard]] const char* outcome_of(const kernel::Ending& ending) const {
    if (std::cmp_less(ending.support, contents_.least_order)) return nullptr;
    const bool is_clique = ending.count == ending.clusters && ending.support == ending.count;
    return is_clique && std::cmp_less_equal(ending.count, contents_.most_order) ? "unique"
                                                                                : "ambiguous";
  }

  // Whether those fanals are a whole stored message, which no other may overrule or extend.
  [[nodiscard]] bool is_stored(std::span<const int> known) const {
    if (!knows_its_rows_ || known.size() < contents_.least_order) return false;
    const std::size_t words = kernels::words_for(alphabet_.fanals());
    for (std::size_t i = 1; i < known.size(); ++i) {
      const auto is_linked = [&](int other) {
        return (links_[known[i] * words + other / 64] & kernels::bit_of(other)) != 0;
      };
      if (!std::ranges::all_of(known.first(i), is_linked)) return false;
    }
    return known.size() == contents_.most_order ||
           std::ranges::binary_search(short_messages_, alphabet_.hash_of(known));
  }

  Json answer(const datasets::Batch& batch, std::size_t row, const kernel::Ending& ending,
              std::span<const int> active, std::span<const int> known) {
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
    Json values(batch.width, nullptr);
    for (const int fanal : outcome != nullptr ? active : active.first(0)) {
      Json& value = values[alphabet_.cluster_of(fanal)];
      if (value.is_string()) value = Json::array({value});
      value.is_null() ? static_cast<void>(value = alphabet_.symbol_of(fanal))
                      : value.push_back(alphabet_.symbol_of(fanal));
    }
    int changed = 0;
    batch.visit(row, [&](std::size_t column, double cell) {
      if (std::isnan(cell)) return;
      const datasets::Column& given = table_->schema().features[column];
      const int fanal = speller_->fanal_of(column, cell);
      if (fanal == Alphabet::none)
        unknown_symbols_.note(batch.places[row], [&] {
          return fmt::format("{} in {}", quoted_text(given.spell(cell)), quoted_text(given.name));
        });
      if (outcome == nullptr) values[column] = given.spell(cell);
      changed += outcome != nullptr && !std::ranges::binary_search(active, fanal) ? 1 : 0;
    });
    return {{"values", std::move(values)},
            {"outcome", outcome != nullptr ? outcome : "not found"},
            {"changed", changed},
            {"steps", ending.steps}};
  }

  store::Reader file_;
  Alphabet alphabet_;
  Contents contents_;
  std::unique_ptr<kernel::Network> network_;
  std::vector<kernels::BitWord> links_;
  std::vector<std::uint64_t> short_messages_;
  bool knows_its_rows_ = false;

  const datasets::Table* table_ = nullptr;
  std::unique_ptr<Speller> speller_;
  kernel::Method method_;
  Oddities unknown_symbols_, empty_rows_;
};

}  // namespace

std::vector<Option> score_options() {
  return {{"score", OptionType::choice, "sum-of-max|sum-of-sum",
           "a fanal counts the clusters that hold an active neighbour, or those neighbours "
           "(default: sum-of-max)"},
          {"gamma", OptionType::whole, "N",
           "the memory effect, which an active fanal adds to its score (default: 1)"}};
}

std::vector<Option> recall_options() {
  std::vector<Option> options = score_options();
  options.insert(
      options.end(),
      {{"select", OptionType::choice, "wta|gwsta|glsko",
        "keep each cluster's winners, or the global winners, or kick out the losers (default: wta "
        "if most messages are full, gwsta if they have one order, else glsko)"},
       {"winners", OptionType::count, "N",
        "fanals that gwsta keeps, and glsko at first (default: the least order stored, "
        "or the cells that are known if they are more)"},
       {"losers", OptionType::choice, "all|one",
        "of the lowest scores, those that glsko kicks out in a step (default: all)"}});
  return options;
}

kernel::Method scoring(const Options& options) {
  kernel::Method method;
  const std::int64_t gamma = options.integer_or("gamma", method.gamma);
  if (gamma > kernel::most_gamma)
    throw InputError("--gamma must be at most " + format_count(kernel::most_gamma));
  method.gamma = static_cast<int>(gamma);
  method.sum_of_max = options.text_or("score") != "sum-of-sum";
  method.seed = seed_of(options);
  return method;
}

std::unique_ptr<Memory> open_memory(const std::filesystem::path& path) {
  return std::make_unique<CliqueMemory>(path);
}

}  // namespace tessera::clique
