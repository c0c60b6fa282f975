#include "tests/fuzz/targets.hpp"

#include <zlib.h>

#include "commands/commands.hpp"
#include "core/text.hpp"
#include "datasets/formats/gzip_index.hpp"
#include "datasets/table.hpp"
#include "formats/instances.hpp"
#include "jobs/grid.hpp"

namespace tessera::test {
namespace {

std::string cells_of(const std::string& path, const datasets::Reading& reading) {
  Cluster alone;
  const datasets::Table table({alone}, path, reading);
  const datasets::Schema& schema = table.schema();
  std::string cells;
  table.read_share([&](const datasets::Batch& batch) {
    for (std::size_t row = 0; row < batch.rows; ++row) {
      batch.visit(row, [&](std::size_t column, double value) {
        cells += schema.features.at(column).spell(value) + '|';
      });
      if (table.has_labels() && schema.label) cells += schema.label->spell(batch.labels.at(row));
      cells += '\n';
      for (std::size_t i = 0; i < reading.keep.size(); ++i)
        cells += batch.kept.at(row * reading.keep.size() + i).text + '\n';
    }
  });
  return cells;
}

// Ranks cut a file anywhere, so its cells must not depend on where its blocks end.
void read_in_two_ways(const std::string& path, datasets::Reading reading) {
  const std::string whole = cells_of(path, reading);
  reading.block_size = 24;
  try {
    if (cells_of(path, reading) != whole) throw Error("small blocks give other cells");
  } catch (const InputError& error) {
    throw Error(std::string("only small blocks are refused: ") + error.what());
  }
}

// The length chooses the options, so that an input is still a plain file.
void read_table(const Scratch& scratch, const std::string& bytes) {
  datasets::Reading reading;
  reading.format = "table";
  reading.skips_bad_lines = bytes.size() % 5 == 1;
  reading.holds_symbols = bytes.size() % 7 == 1;
  if (bytes.size() % 3 == 1) reading.label = "none";
  if (bytes.size() % 4 == 1) reading.keep = {"1"};
  read_in_two_ways(scratch.write("rows.csv", bytes), reading);
}

void read_libsvm(const Scratch& scratch, const std::string& bytes) {
  datasets::Reading reading;
  reading.format = "libsvm";
  reading.skips_bad_lines = bytes.size() % 5 == 1;
  read_in_two_ways(scratch.write("rows.svm", bytes), reading);
}

// The labels follow the images, after a '#'.
void read_idx(const Scratch& scratch, const std::string& bytes) {
  const std::size_t end = bytes.rfind('#');
  if (end != std::string::npos) scratch.write("train-labels-idx1-ubyte", bytes.substr(end + 1));
  read_in_two_ways(scratch.write("train-images-idx3-ubyte", bytes.substr(0, end)), {});
}

void read_npy(const Scratch& scratch, const std::string& bytes) {
  read_in_two_ways(scratch.write("rows.npy", bytes), {});
}

void read_npz(const Scratch& scratch, const std::string& bytes) {
  read_in_two_ways(scratch.write("rows.npz", bytes), {});
}

// Arrow's library decodes the file, and Tessera its arrays.
void read_arrow(const Scratch& scratch, const std::string& bytes) {
  datasets::Reading reading;
  if (bytes.size() % 2 == 1) reading.keep = {"1"};
  read_in_two_ways(scratch.write("rows", bytes), reading);
}

// The index must give the bytes that zlib gives, from wherever a read starts.
void index_gzip(const Scratch& scratch, const std::string& bytes) {
  const std::string path = scratch.write("rows.gz", bytes);
  datasets::GzipIndex index(path, datasets::GzipIndex::build(path, 16, [] {}));
  std::string whole(index.size() + 1, '\0'), part(40, '\0');
  const std::unique_ptr<gzFile_s, int (*)(gzFile)> file(gzopen(path.c_str(), "rb"), gzclose);
  whole.resize(std::max(0, gzread(file.get(), whole.data(), whole.size())));
  if (whole.size() != index.size()) throw Error("the index has another size than zlib finds");
  for (std::size_t from = whole.size(); from > 0; from = from * 2 / 3) {
    if (part.substr(0, index.read(from - 1, part)) != whole.substr(from - 1, part.size()))
      throw Error("the index gives other bytes than zlib");
  }
}

// The first column is free text, and the last a list of labels. The file also serves as plain
// lines.
void learn_text(const Scratch& scratch, const std::string& bytes) {
  const std::string rows = scratch.write("rows.csv", bytes), model = scratch / "model.h5";
  try_command("train tsetlin", {{"data", rows},
                                {"text", "1"},
                                {"header", "yes"},
                                {"multi-label", true},
                                {"clauses", 2},
                                {"epochs", 1},
                                {"output", model}});
  if (fs::exists(model)) try_command("predict", {{"model", model}, {"data", rows}});
}

// The content tells XGBoost's JSON and UBJSON from LightGBM's text.
void import_trees(const Scratch& scratch, const std::string& bytes) {
  const std::string path = scratch.write("trees", bytes);
  try_command("explain", {{"model", path}});
  try_command("export", {{"model", path}, {"output", std::string(scratch / "trees.c")}});
}

void invert(Arguments arguments) {
  arguments.insert(arguments.end(), {{"gap", 0.9}, {"max-depth", 2}});
  try_command("invert", arguments);
}

void invert_minibex(const Scratch& scratch, const std::string& bytes) {
  invert({{"problem", scratch.write("problem.mbx", bytes)}});
}

// A query of version 2.0 may declare a second network, g.
void verify_vnnlib(const Scratch& scratch, const std::string& bytes) {
  const std::string network = source_file("tests/fuzz/corpus/onnx/gemm.onnx");
  const std::string query = scratch.write("property.vnnlib", bytes);
  if (bytes.find("network g") != std::string::npos)
    return try_command(
        "verify", {{"query", query}, {"network", "f=" + network}, {"network", "g=" + network}});
  try_command("verify", {{"query", query}, {"network", network}});
  invert({{"problem", network}, {"property", query}});
}

void read_instance_list(const Scratch& scratch, const std::string& bytes) {
  scratch.write("n.onnx", "");
  scratch.write("p.vnnlib.gz", "");
  read_instances(scratch.write("instances.csv", bytes));
}

// The text is a JSON file, or else the value of --distribution.
void invert_distribution(const Scratch& scratch, const std::string& bytes) {
  invert({{"domain", "x=-9:9,y=0:5"},
          {"where", "x + y > 1"},
          bytes.starts_with('{') ? Argument("distribution-file", scratch.write("law.json", bytes))
                                 : Argument("distribution", bytes)});
}

// Each line is one --vary. With a range, the settings are sampled.
void vary_options(const Scratch& /*scratch*/, const std::string& bytes) {
  const bool has_range = bytes.find(':') != std::string::npos;
  const Grid grid(split(bytes, '\n'), command_named("train mlp").options,
                  has_range ? std::optional<std::size_t>(3) : std::nullopt, 1);
  for (const Varied& varied : grid.varied) {
    for (const std::string& value : varied.values) std::ignore = varied.shown(value);
  }
}

// The first line is the domain. A condition that names y0 is on a network.
void invert_where(const Scratch& /*scratch*/, const std::string& bytes) {
  const std::size_t end = bytes.find('\n');
  Arguments arguments{{"domain", bytes.substr(0, end)}, {"where", bytes.substr(end + 1)}};
  if (bytes.find("y0") != std::string::npos)
    arguments.emplace_back("problem", source_file("tests/fuzz/corpus/onnx/gemm.onnx"));
  invert(arguments);
}

void invert_onnx(const Scratch& scratch, const std::string& bytes) {
  const std::string path = scratch.write("network.onnx", bytes);
  try_command("info", {{"file", path}});
  if (bytes.find("TreeEnsemble") != std::string::npos)
    return try_command("explain", {{"model", path}});
  try_command("verify", {{"query", path},
                         {"domain", "-1:1"},
                         {"where", "y0 >= 0.5"},
                         {"float32", bytes.size() % 8 == 1 && bytes.back() % 2 == 1}});
}

}  // namespace

const std::map<std::string, FuzzTarget>& fuzz_targets() {
  static const std::map<std::string, FuzzTarget> targets{{"table", read_table},
                                                         {"libsvm", read_libsvm},
                                                         {"idx", read_idx},
                                                         {"npy", read_npy},
                                                         {"npz", read_npz},
                                                         {"arrow", read_arrow},
                                                         {"gzip", index_gzip},
                                                         {"text", learn_text},
                                                         {"trees", import_trees},
                                                         {"minibex", invert_minibex},
                                                         {"vnnlib", verify_vnnlib},
                                                         {"instances", read_instance_list},
                                                         {"distribution", invert_distribution},
                                                         {"vary", vary_options},
                                                         {"where", invert_where},
                                                         {"onnx", invert_onnx},
                                                         {"model", use_edited_model},
                                                         {"new-model", use_edited_new_model},
                                                         {"checkpoint", resume_edited_checkpoint}};
  return targets;
}

std::string feed(const std::string& target, const std::string& bytes) {
  const Scratch scratch;
  try {
    fuzz_targets().at(target)(scratch, bytes);
  } catch (const InputError& error) {
    return error.what();
  }
  return {};
}

void try_command(const std::string& command, Arguments arguments) {
  const std::vector<Option>& options = command_named(command).options;
  for (const Argument& limit : Arguments{{"device", "cpu"}, {"threads", 1}, {"memory", "256M"}}) {
    if (std::ranges::count(options, limit.name, &Option::name) > 0) arguments.push_back(limit);
  }
  Session session;
  session.watch.should_stop = [asked = 0]() mutable { return ++asked > 12; };
  try {
    session.run(command, arguments);
  } catch (const Error& error) {
    if (error.status() != Status::stopped) throw;
  }
}

}  // namespace tessera::test
