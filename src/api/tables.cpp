// `tessera convert` and `tessera generate`, and what `tessera info` says of a table. One rank
// writes.
#include <fmt/core.h>

#include "api/commands.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "datasets/generate.hpp"
#include "mpi/node.hpp"

namespace tessera {
namespace {

using datasets::Column;

std::vector<Option> writer_options(const std::string& help) {
  return {{"output", OptionType::path, "FILE", help, "", 'o'},
          {"threads", OptionType::count, "N", "CPU threads (default: all of its cores)"}};
}

int threads_for(const Options& options, Cluster& alone) {
  if (!options.has("threads")) return fair_threads(alone);
  return static_cast<int>(std::min<std::int64_t>(options.integer("threads"), max_threads));
}

Report describe(const datasets::Schema& schema, std::uint64_t rows) {
  Report report{{{"rows", rows},
                 {"features", schema.features.size()},
                 {"label", schema.label ? Json(schema.label->name) : Json()}},
                {}};
  report.say("rows", format_count(rows));
  std::map<std::string, std::vector<std::string>> by_type;
  for (const Column& column : schema.features) by_type[column.type_name()].push_back(column.name);
  if (!schema.identifiers.empty()) by_type["identifier"] = schema.identifiers;
  for (const std::string type : {"number", "date", "timestamp", "time", "category", "identifier"}) {
    if (!by_type.contains(type)) continue;
    report.say(type == "category" ? "categories" : type + "s",
               fmt::format("{}{}: {}", counted(by_type[type].size(), "column"),
                           type == "identifier" ? ", left out" : "", some_of(by_type[type])));
  }
  report.values["identifiers"] = schema.identifiers;
  const std::string classes = schema.label ? some_of(schema.label->categories) : "";
  report.say("label",
             !schema.label ? "none" : schema.label->name + (classes.empty() ? "" : ": " + classes));
  return report;
}

datasets::Table open_table(const Frontend& frontend, const datasets::Readers& readers,
                           const std::string& path, const Options& options) {
  datasets::Table table(readers, path, datasets::Reading(options));
  frontend.tell(table.notices());
  return table;
}

Report convert(const Frontend& frontend, const Options& options) {
  if (!frontend.cluster.is_root()) return {};
  const std::string& output = options.text("output");
  if (!datasets::names_hdf5(output))
    throw InputError(fmt::format("convert writes HDF5, so -o {} must end in .h5 or .hdf5", output));
  require_new_output(options, Written::own);
  Cluster alone;
  const int threads = threads_for(options, alone);
  const datasets::Table table =
      open_table(frontend, {alone, threads}, options.text("data"), options);
  datasets::Precision precision;
  table.read_share([&](const datasets::Batch& batch) { precision.widen_for(batch); });
  const auto writer = hdf5_writer(output, table.schema(), precision, threads);
  table.read_share([&](const datasets::Batch& batch) { writer->append(batch); });
  writer->commit();
  Report report = describe(table.schema(), table.rows());
  report.say("wrote", output);
  return report;
}

Report generate(const Frontend& frontend, const Options& options) {
  if (!frontend.cluster.is_root()) return {};
  const datasets::Generator generator(options);
  const std::string& output = options.text("output");
  if (!datasets::names_hdf5(output) && extension_of(output) != ".csv")
    throw InputError(fmt::format("-o {} must end in .csv, .h5 or .hdf5", output));
  require_new_output(options, Written::own);
  Cluster alone;
  const int threads = threads_for(options, alone);
  const datasets::Schema& schema = generator.schema();
  const auto writer = datasets::names_hdf5(output)
                          ? hdf5_writer(output, schema, generator.precision(), threads)
                          : csv_writer(output, schema, threads);
  const std::uint64_t rows = options.integer("rows");
  const std::uint64_t step = (std::uint64_t{1} << 20U) / schema.features.size() + 1;
  for (std::uint64_t first = 0; first < rows; first += step)
    writer->append(generator.rows(first, std::min(step, rows - first), threads));
  writer->commit();
  Report report = describe(schema, rows);
  report.say("wrote", output);
  return report;
}

}  // namespace

Report describe_table(const Frontend& frontend, const std::string& path, const Options& options) {
  Cluster alone;
  const datasets::Table table = open_table(frontend, {alone, fair_threads(alone)}, path, options);
  Report report = describe(table.schema(), table.rows());
  report.values.update({{"kind", "table"},
                        {"format", table.format()},
                        {"columns", to_json(table.schema()).at("features")}});
  report.lines.insert(report.lines.begin(), {"kind", "table, as " + table.format()});
  return report;
}

Command convert_command() {
  std::vector<Option> files =
      writer_options("the HDF5 file to write, with the rows in X and the labels in y");
  files.insert(files.begin(), positional("data", OptionType::input, "DATA",
                                         "CSV, LIBSVM, IDX or HDF5, gzipped or not"));
  return {"convert",
          "Write a table as HDF5",
          "tessera convert adult.data.gz -o adult.h5",
          {{"Files", files},
           {"Columns", datasets::column_options()},
           {"Reading", datasets::format_options()}},
          false,
          convert};
}

Command generate_command() {
  return {"generate",
          "Make a synthetic table of any size",
          "tessera generate classification --rows 1e6 --features 50 -o rows.csv",
          {{"Table", datasets::generator_options()},
           {"Files", writer_options("the .csv or .h5 file to write")}},
          false,
          generate};
}

}  // namespace tessera
