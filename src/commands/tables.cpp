// `tessera convert` and `tessera generate`, and what `tessera info` says of a table. One rank
// writes.
#include <fmt/core.h>

#include "commands/stored.hpp"
#include "core/files.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "datasets/generate.hpp"
#include "mpi/node.hpp"

namespace tessera {
namespace {

using datasets::Column;

struct Writing {
  void declare(Declarer& d, const char* help) {
    d.group("Files");
    d("output", output, "FILE", help).output();
    d.group("Resources");
    d("threads", threads, "N", "Number of CPU threads. The default is one for each core.");
  }

  // Throws InputError if there is no output.
  [[nodiscard]] int thread_count(Cluster& alone) const {
    require(!output.empty(), "--output is required");
    return std::min(threads.value_or(fair_threads(alone)), max_threads);
  }

  std::string output;
  std::optional<int> threads;
};

struct ConvertParameters : Writing {
  void declare(Declarer& d) {
    d.group("Files");
    d("data", data, "DATA", "The table to convert, in any format that tessera train reads.")
        .input()
        .argument();
    Writing::declare(
        d, "The HDF5 file to write, with the rows in X and the labels in y. It is required.");
    reading.declare(d);
    reading.declare_columns(d);
  }

  std::string data;
  datasets::Reading reading;
};

struct GenerateParameters : Writing {
  void declare(Declarer& d) {
    table.declare(d);
    Writing::declare(d, "The .csv or .h5 file to write. It is required.");
  }

  datasets::GeneratorParameters table;
};

struct TableSummary {
  void fields(Archive& a) {
    a("rows", rows).derived("features", schema.features.size());
    a.derived("label", schema.label ? std::optional(schema.label->name) : std::nullopt)(
        "identifiers", schema.identifiers);
    if (!format.empty())
      a.derived("kind", std::string("table"))("format", format)("columns", schema.features);
  }

  [[nodiscard]] Lines describe() const {
    Lines lines;
    if (!format.empty()) lines.say("kind", "table, as " + format);
    lines.say("rows", format_count(rows));
    std::map<std::string, std::vector<std::string>> by_type;
    for (const Column& column : schema.features) by_type[column.type_name()].push_back(column.name);
    if (!schema.identifiers.empty()) by_type["identifier"] = schema.identifiers;
    for (const std::string type :
         {"number", "date", "timestamp", "time", "category", "identifier"}) {
      if (!by_type.contains(type)) continue;
      lines.say(type == "category" ? "categories" : type + "s",
                fmt::format("{}{}: {}", counted(by_type[type].size(), "column"),
                            type == "identifier" ? ", left out" : "", some_of(by_type[type])));
    }
    const std::string classes = schema.label ? some_of(schema.label->categories) : "";
    lines.say("label", !schema.label
                           ? "none"
                           : schema.label->name + (classes.empty() ? "" : ": " + classes));
    if (!written.empty()) lines.say("wrote", written);
    return lines;
  }

  datasets::Schema schema;
  std::uint64_t rows;
  std::string written;      // The file, if the command wrote one.
  std::string format = {};  // Only `info` gives the format.
};

Report convert(const Frontend& frontend, const ConvertParameters& given) {
  const std::string& output = given.output;
  Cluster alone;
  const int threads = given.thread_count(alone);
  if (!datasets::names_hdf5(output))
    throw InputError(fmt::format("convert writes HDF5, so -o {} must end in .h5 or .hdf5", output));
  frontend.check_output(output, Written::own);
  const datasets::Table table({alone, threads}, given.data, given.reading);
  frontend.tell(table.notices());
  datasets::Precision precision;
  table.read_share([&](const datasets::Batch& batch) { precision.widen_for(batch); });
  const auto writer = hdf5_writer(output, table.schema(), precision, threads);
  table.read_share([&](const datasets::Batch& batch) { writer->append(batch); });
  writer->commit();
  return report_of(TableSummary{table.schema(), table.rows(), output});
}

Report generate(const Frontend& frontend, const GenerateParameters& given) {
  const datasets::Generator generator(given.table);
  const std::string& output = given.output;
  Cluster alone;
  const int threads = given.thread_count(alone);
  if (!datasets::names_hdf5(output) && extension_of(output) != ".csv")
    throw InputError(fmt::format("-o {} must end in .csv, .h5 or .hdf5", output));
  frontend.check_output(output, Written::own);
  const datasets::Schema& schema = generator.schema();
  const auto writer = datasets::names_hdf5(output)
                          ? hdf5_writer(output, schema, generator.precision(), threads)
                          : csv_writer(output, schema, threads);
  const std::uint64_t rows = given.table.rows;
  const std::uint64_t step = (std::uint64_t{1} << 20U) / schema.features.size() + 1;
  for (std::uint64_t first = 0; first < rows; first += step)
    writer->append(generator.rows(first, std::min(step, rows - first), threads));
  writer->commit();
  return report_of(TableSummary{schema, rows, output});
}

}  // namespace

Report describe_table(const Frontend& frontend, const std::string& path,
                      const datasets::Reading& reading) {
  Cluster alone;
  const datasets::Table table({alone, fair_threads(alone)}, path, reading);
  frontend.tell(table.notices());
  if (table.layout().is_typed)  // Damage shows only once its rows are read.
    table.read_own([](auto) {}, 0, SIZE_MAX, datasets::Table::Values::borrowed);
  return report_of(TableSummary{table.schema(), table.rows(), "", table.format()});
}

Command convert_command() {
  return plain_command({"convert", "Convert a table to HDF5, which is faster to read.",
                        "tessera convert adult.data.gz -o adult.h5"},
                       Runs::on_root, convert);
}

Command generate_command() {
  return plain_command({"generate", "Write a synthetic table of any size.",
                        "tessera generate classification --rows 1e6 --features 50 -o rows.csv"},
                       Runs::on_root, generate);
}

}  // namespace tessera
