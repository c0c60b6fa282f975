#include "api/memories.hpp"

#include <fmt/core.h>

#include "api/answering.hpp"
#include "clique/memory.hpp"
#include "core/digest.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "datasets/write.hpp"
#include "hopfield/memory.hpp"
#include "model/answer.hpp"
#include "store/damage.hpp"

namespace tessera {
namespace {

datasets::Table open_queries(const datasets::Readers& readers, const std::string& path,
                             const Options& options, Memory& memory) {
  if (memory.holds_symbols()) {
    refuse_options(options, hopfield::recall_options(), "is for a Hopfield network");
  } else {
    refuse_options(options, clique::recall_options(), "is for a clique network");
  }
  datasets::Reading reading(options);
  reading.keeps_empty_rows = true;
  reading.holds_symbols = memory.holds_symbols();
  return {readers, path, reading, &memory.schema()};
}

std::string cell_of(const Json& value) {
  if (value.is_number_integer()) return std::to_string(value.get<std::int64_t>());
  if (value.is_number()) return fmt::format("{}", value.get<double>());
  if (value.is_null()) return {};
  return datasets::csv_cell(value.is_array() ? join(value, "|") : value.get<std::string>());
}

std::string line_of(const Json& row) {
  std::string line;
  for (const Json& value : row.at("values")) line.append(cell_of(value)) += ',';
  for (auto fact = std::next(row.begin()); fact != row.end(); ++fact)
    line.append(cell_of(*fact)) += ',';
  line.back() = '\n';
  return line;
}

// A fact whose name is also a column's gains an underscore.
std::string header_of(const std::vector<std::string>& columns, const Json& row) {
  Json names = row;
  names["values"] = columns;
  for (auto fact = std::next(names.begin()); fact != names.end(); ++fact) {
    std::string name = fact.key();
    while (std::ranges::count(columns, name) > 0) name += '_';
    *fact = name;
  }
  return line_of(names);
}

// What a rank hands in for a batch.
struct Part {
  std::string lines;
  std::string facts;  // as JSON: the `outcomes`, and the `header` or the `rows` if they are wanted
};

Part part_of(const Json& rows, const std::vector<std::string>& columns, bool is_first,
             bool with_rows) {
  Part part;
  Json facts{{"outcomes", Json::object()}};
  for (const Json& row : rows) {
    part.lines += line_of(row);
    Json& outcomes = facts["outcomes"];
    const std::string& outcome = row.at("outcome");
    outcomes[outcome] = outcomes.value(outcome, 0) + 1;
  }
  if (is_first && !rows.empty()) facts["header"] = header_of(columns, rows[0]);
  if (with_rows) facts["rows"] = rows;
  part.facts = facts.dump();
  return part;
}

// Line by line, as batches differ with the ranks.
void add_to_digest(std::string_view lines, Digest& digest) {
  for (std::size_t at = 0, end = 0; at < lines.size(); at = end + 1) {
    end = lines.find('\n', at);
    digest.add(lines.substr(at, end - at));
  }
}

Report recall_table(const Frontend& frontend, Memory& memory, const datasets::Table& table,
                    const Options& options, Digest& digest) {
  Cluster& cluster = frontend.cluster;
  Outlet outlet(frontend, options);
  std::vector<std::string> columns;
  for (const datasets::Column& column : memory.schema().features) columns.push_back(column.name);

  Report report{{{"rows", table.rows()}, {"columns", columns}}, {}};
  std::map<std::string, std::uint64_t> outcomes;
  Part own;
  take_turns(
      cluster, table,
      [&](const datasets::Batch& batch) {
        own = part_of(memory.recall(batch), columns, batch.first_row == 0, !outlet.is_open());
      },
      [&](int rank) {
        const bool is_own = rank == cluster.rank();
        const Part part{cluster.broadcast(is_own ? std::move(own.lines) : "", rank),
                        cluster.broadcast(is_own ? std::move(own.facts) : "", rank)};
        if (!cluster.is_root()) return;
        Json facts = Json::parse(part.facts);
        for (const auto& outcome : facts["outcomes"].items())
          outcomes[outcome.key()] += outcome.value().get<std::uint64_t>();
        add_to_digest(part.lines, digest);
        for (Json& row : facts["rows"]) report.values["recalled"].push_back(std::move(row));
        if (outlet.is_open()) outlet.write(facts.value("header", "") + part.lines);
      });
  report.values["outcomes"] = outcomes;
  if (!outlet.commit()) return report;
  for (const auto& [outcome, rows] : outcomes) report.say(outcome, counted(rows, "row"));
  report.say("wrote", options.text("output"));
  return report;
}

Report recall(const Frontend& frontend, const Options& options) {
  Cluster& cluster = frontend.cluster;
  if (cluster.is_root()) frontend.tell(require_new_output(options, Written::csv));
  Context context(cluster, options, frontend.notify);
  const std::string& path = options.text("model");
  const auto memory = open_memory(path);
  if (!memory)
    throw InputError(path +
                     " is not a clique or Hopfield network; for a model, use tessera predict");
  const int threads = context.device().threads;
  const datasets::Table table =
      open_queries({cluster, threads}, options.text("data"), options, *memory);
  context.notices(table.notices());
  memory->prepare(options, table);
  offer_gpu_for(context, static_cast<double>(table.rows()) * memory->cpu_seconds_per_row(),
                memory->bytes());
  context.require_memory(memory->bytes(), "the network in " + path, "raise --memory");
  store::blame(path, [&] { memory->load(context.device()); });

  const Signature signature(frontend, context, "recall");
  Digest digest;
  Report report = recall_table(frontend, *memory, table, options, digest);
  context.notices(memory->notices(cluster));
  signature.add_to(report, digest);
  return report;
}

}  // namespace

std::unique_ptr<Memory> open_memory(const std::filesystem::path& path) {
  const std::string kind = extension_of(path) == ".onnx" ? "" : store::Reader(path).kind();
  return store::undamaged(path, [&] {
    return kind == clique::memory_format.kind     ? clique::open_memory(path)
           : kind == hopfield::memory_format.kind ? hopfield::open_memory(path)
                                                  : nullptr;
  });
}

std::vector<Option> gallery_options() {
  std::vector<Option> options{
      {"probes", OptionType::input, "FILE",
       "draw its first rows before and after recall, and not the patterns"},
      {"image", OptionType::text, "WxH", "the width and height of a pattern (default: a square)"}};
  return joined({options, hopfield::recall_options(), recall_options()});
}

Gallery make_gallery(const Frontend& frontend, Memory& memory, const Options& options) {
  const std::string image = options.text_or("image");
  const kernels::Device device;
  memory.load(device);
  if (!options.has("probes")) return memory.gallery(image, nullptr);
  Cluster alone;
  const datasets::Table table = open_queries({alone}, options.text("probes"), options, memory);
  memory.prepare(options, table);
  const datasets::Batch probes = table.batch_with(0);
  Gallery gallery = memory.gallery(image, &probes);
  frontend.tell(table.notices());
  frontend.tell(memory.notices(alone));
  return gallery;
}

Command recall_command() {
  const std::vector<Option> files{
      positional("model", OptionType::input, "MEMORY", "a clique or Hopfield network"),
      positional("data", OptionType::input, "DATA",
                 "rows in which some cells are missing or wrong"),
      {"output", OptionType::path, "FILE", "write the CSV here, and not to standard output", "",
       'o'}};
  std::vector<Option> reading = datasets::format_options();
  std::ranges::find(reading, "label", &Option::name)->help =
      "a column that only names the rows, by its name or its number from 1 (default: the memory's)";
  return {"recall",
          "Complete or correct each row from an associative memory, as CSV",
          "tessera recall memory.h5 damaged.csv -o whole.csv",
          {{"Files", files},
           {"Recall", recall_options()},
           {"Clique networks", clique::recall_options()},
           {"Hopfield networks", hopfield::recall_options()},
           {"Reading", reading},
           {"Resources", Context::options()}},
          false,
          recall};
}

}  // namespace tessera
