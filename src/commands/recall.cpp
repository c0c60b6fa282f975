// `tessera recall`.
#include <fmt/core.h>
#include "commands/output_sink.hpp"
#include "core/text.hpp"
#include "datasets/write.hpp"
#include "learn/learners.hpp"
#include "learn/predict.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace {

struct RecallCommandParameters {
  void declare(Declarer& d) {
    d.group("Files");
    d("model", memory, "MEMORY", "A clique network or a Hopfield network.").input().argument();
    d("data", data, "DATA", "The table of queries, in which some cells are missing or wrong.")
        .input()
        .argument();
    d("output", output, "FILE", "Write the CSV to this file, and not to standard output.").output();
    recall.declare(d);
    clique.declare(d);
    reading.declare_format(d,
                           "A column that only names the rows, by its name or its number from 1. "
                           "The default is the one that the memory had.");
    resources.declare(d);
  }

  std::string memory, data, output;
  RecallParameters recall;
  CliqueRecall clique;
  datasets::Reading reading;
  Resources resources;
};

// One cell of a recalled row: a number, a symbol, several possible symbols, or nothing.
struct Cell {
  void fields(Archive& a) {
    std::vector<std::string> all(symbols.begin(), symbols.end());
    all.empty() ? a.value(number) : all.size() == 1 ? a.value(all[0]) : a.value(all);
  }

  [[nodiscard]] std::string csv() const {
    if (!symbols.empty()) return datasets::csv_cell(join({symbols.begin(), symbols.end()}, "|"));
    if (std::abs(number.value) <= 1e15 && number.is_integer())
      return std::to_string(static_cast<std::int64_t>(number.value));
    return std::isnan(number.value) ? "" : fmt::format("{}", number.value);
  }

  Number number;
  std::span<const std::string> symbols = {};
};

// Calls `visit` with the cells of each row, followed by its facts.
void visit_rows(const Recalled& rows, const std::function<void(std::vector<Cell>&)>& visit) {
  std::span<const std::string> symbols = rows.symbols;
  std::vector<Cell> cells;
  for (std::size_t row = 0, at = 0; row < rows.rows(); ++row) {
    cells.clear();
    for (; cells.size() < rows.columns.size(); ++at) {
      cells.push_back(rows.numbers.empty() ? Cell{{NAN}, symbols.first(rows.symbol_counts[at])}
                                           : Cell{{rows.numbers[at]}});
      symbols = symbols.subspan(cells.back().symbols.size());
    }
    for (const Recalled::Fact& fact : rows.facts)
      cells.push_back(
          fact.texts.empty()
              ? Cell{{fact.numbers[row]}}
              : Cell{{NAN}, std::span(&fact.texts[row], fact.texts[row].empty() ? 0 : 1)});
    visit(cells);
  }
}

// A fact whose name is also a column's gains an underscore.
std::string header_of(const Recalled& rows) {
  std::vector<std::string> names = rows.columns;
  for (const Recalled::Fact& fact : rows.facts) {
    for (names.push_back(fact.name); std::ranges::count(rows.columns, names.back()) > 0;)
      names.back() += '_';
  }
  std::ranges::transform(names, names.begin(), datasets::csv_cell);
  return join(names, ",") + "\n";
}

std::string lines_of(const Recalled& rows) {
  std::string lines;
  visit_rows(rows, [&](const std::vector<Cell>& cells) {
    for (const Cell& cell : cells) lines.append(cell.csv()) += ',';
    lines.back() = '\n';
  });
  return lines;
}

// Collective. Appends one rank's part to what every rank has.
template <class T>
void gather(Cluster& cluster, int from, const std::vector<T>& part, std::vector<T>& all) {
  std::vector<T> sent = cluster.rank() == from ? part : std::vector<T>();
  if constexpr (!std::is_same_v<T, std::string>) {
    hand_over(cluster, sent, from);
  } else if (cluster.size() > 1) {
    Document::parse(cluster.broadcast(Document::of(sent).dump(), from)).read(sent);
  }
  std::ranges::move(sent, std::back_inserter(all));
}

struct Result {
  void fields(Archive& a) {
    a("rows", rows)("columns", recalled.columns)("outcomes", outcomes);
    if (!lists_rows) return;
    std::vector<std::vector<Cell>> all;
    visit_rows(recalled, [&](const std::vector<Cell>& cells) { all.push_back(cells); });
    a.at("recalled").elements(all, [&](Archive& row, std::vector<Cell>& cells) {
      for (std::size_t i = 0; i < recalled.facts.size(); ++i)
        row(recalled.facts[i].name, cells[recalled.columns.size() + i]);
      cells.resize(recalled.columns.size());
      row("values", cells);
    });
  }

  std::uint64_t rows;
  Recalled recalled;
  bool lists_rows;
  std::map<std::string, std::uint64_t> outcomes = {};
};

Report recall_table(const Frontend& frontend, Memory& memory, const datasets::Table& table,
                    const std::string& output, Digest& digest) {
  Cluster& cluster = frontend.cluster;
  OutputSink sink(frontend, output);
  Result result{table.rows(), memory.recall({}), !sink.is_open() && frontend.recalled == nullptr};
  Recalled& all = result.recalled;
  all.columns = names_of(memory.schema().features);
  if (cluster.is_root() && sink.is_open()) sink.write(header_of(all));
  Recalled own = all;
  std::string own_lines;
  const auto recall_batch = [&](const datasets::Batch& batch) {
    own = memory.recall(batch);
    own.columns = all.columns;
    own_lines = lines_of(own);
  };
  take_turns(cluster, table, recall_batch, [&](int rank) {
    const std::string lines = cluster.broadcast(rank == cluster.rank() ? own_lines : "", rank);
    // The digest goes line by line, as batches differ with the ranks.
    for (std::size_t at = 0, end = 0; at < lines.size(); at = end + 1)
      digest.add(std::string_view(lines).substr(at, (end = lines.find('\n', at)) - at));
    std::vector<std::string> outcomes;
    gather(cluster, rank, own.facts[0].texts, outcomes);
    for (const std::string& outcome : outcomes) ++result.outcomes[outcome];
    if (cluster.is_root() && sink.is_open()) sink.write(lines);
    if (sink.is_open()) return;
    gather(cluster, rank, own.numbers, all.numbers);
    gather(cluster, rank, own.symbol_counts, all.symbol_counts);
    gather(cluster, rank, own.symbols, all.symbols);
    for (std::size_t i = 0; i < all.facts.size(); ++i) {
      gather(cluster, rank, own.facts[i].texts, all.facts[i].texts);
      gather(cluster, rank, own.facts[i].numbers, all.facts[i].numbers);
    }
  });
  Report report{Document::of(result)};
  if (frontend.recalled != nullptr) *frontend.recalled = std::move(all);
  if (!sink.commit()) return report;
  for (const auto& [outcome, rows] : result.outcomes)
    report.lines.say(outcome, counted(rows, "row"));
  report.lines.say("wrote", output);
  return report;
}

Report recall(const Frontend& frontend, const RecallCommandParameters& given) {
  Cluster& cluster = frontend.cluster;
  if (cluster.is_root()) frontend.check_output(given.output, Written::csv);
  Context context(cluster, given.resources, frontend.notify);
  const std::string& path = given.memory;
  const auto memory = open_memory(path);
  if (!memory)
    throw InputError(path +
                     " is not a clique or Hopfield network; for a model, use tessera predict");
  const datasets::Table table =
      memory->open_queries({cluster, context.device().threads}, given.data, given.reading);
  context.notices(table.notices());
  memory->prepare(given.recall, given.clique, table, given.reading.decimal);
  offer_gpu_for(context, static_cast<double>(table.rows()) * memory->cpu_seconds_per_row(),
                memory->bytes());
  context.require_memory(memory->bytes(), "the network in " + path, "raise --memory");
  store::check_intact(path, [&] { memory->load(context.device()); });
  const ReportFooter footer(frontend, context, "recall");
  Digest digest;
  Report report = recall_table(frontend, *memory, table, given.output, digest);
  context.notices(memory->notices(cluster));
  footer.add_to(report, digest);
  return report;
}

}  // namespace

Command recall_command() {
  return plain_command(
      {"recall", "Complete or correct each row of a table from an associative memory, as CSV.",
       "tessera recall memory.h5 damaged.csv -o whole.csv"},
      Runs::on_all_ranks, recall);
}

}  // namespace tessera
