#include "tests/fuzz/targets.hpp"

#include "commands/commands.hpp"
#include "core/text.hpp"
#include "datasets/table.hpp"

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

void invert_vnnlib(const Scratch& scratch, const std::string& bytes) {
  invert({{"problem", source_file("tests/fuzz/corpus/onnx/gemm.onnx")},
          {"property", scratch.write("property.vnnlib", bytes)}});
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
  invert({{"problem", path}, {"domain", "-1:1"}, {"where", "y0 >= 0.5"}});
}

}  // namespace

const std::map<std::string, FuzzTarget>& fuzz_targets() {
  static const std::map<std::string, FuzzTarget> targets{{"table", read_table},
                                                         {"libsvm", read_libsvm},
                                                         {"idx", read_idx},
                                                         {"npy", read_npy},
                                                         {"npz", read_npz},
                                                         {"text", learn_text},
                                                         {"trees", import_trees},
                                                         {"minibex", invert_minibex},
                                                         {"vnnlib", invert_vnnlib},
                                                         {"where", invert_where},
                                                         {"onnx", invert_onnx},
                                                         {"model", use_edited_model},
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
