// `tessera export`: a stored result for another program.
#include <climits>
#include <cmath>

#include <fmt/core.h>
#include "commands/stored.hpp"
#include "core/files.hpp"
#include "core/require.hpp"
#include "core/text.hpp"
#include "datasets/write.hpp"
#include "formats/c/write.hpp"
#include "formats/onnx/read.hpp"
#include "formats/onnx/write.hpp"
#include "learn/learners.hpp"
#include "report/draw.hpp"
#include "store/atomic.hpp"

namespace tessera {
namespace {

struct ExportParameters {
  void declare(Declarer& d) {
    d.group("Files");
    d("model", file, "FILE",
      "A decision tree, a forest, boosted trees, a Tsetlin machine, a network or a paving.")
        .input()
        .argument();
    d("output", output, "FILE",
      "The .onnx, .c, .dot or .csv file to write. By default it lies beside the input: DOT for a "
      "single tree, CSV for a paving, and otherwise ONNX.")
        .output();
    d.flag("double", takes_doubles,
           "Make trees or a Tsetlin machine in ONNX take doubles, and not floats.");
  }

  std::string file, output;
  bool takes_doubles = false;
};

struct Exported {
  void fields(Archive& a) {
    a("file", file)("inputs", inputs)("classes", classes).optional("function", function);
  }
  [[nodiscard]] Lines describe() const {
    Lines lines{{{"wrote", file}, {"inputs", some_of(inputs)}}};
    if (!function.empty()) lines.say("function", function);
    return lines;
  }

  std::string file;
  std::vector<std::string> inputs, classes;
  std::string function = {};  // that a C program calls
};

// Writes a row for each box: its status, and the two ends of each variable.
void write_boxes(const std::filesystem::path& paving, const std::filesystem::path& csv) {
  const prove::PavingReader reader(paving);
  reader.require_boxes();
  store::TextFile file(csv);
  std::string line = "fate";
  for (const Variable& variable : reader.domain())
    line += fmt::format(",{},{}", datasets::csv_cell(variable.name + "_lower"),
                        datasets::csv_cell(variable.name + "_upper"));
  file.write(line + '\n');
  for (std::size_t number = 0; number < prove::status_names.size(); ++number) {
    const auto status = static_cast<kernels::BoxStatus>(number);
    prove::visit_in_doubles(reader, status, [&](std::span<const Enclosed> box) {
      line = prove::status_names.at(number);
      for (const Enclosed& side : box) line += fmt::format(",{},{}", side.lo, side.hi);
      file.write(line += '\n');
    });
  }
  file.commit();
}

// The names in the file start with its own, so that one program can hold several models.
Report export_c(const Frontend& frontend, const ExportParameters& given, const Model& model) {
  require(!given.takes_doubles, "--double is for ONNX; a C file always takes doubles");
  const std::string output = output_beside(frontend, given.file, given.output, {".c"}, "Tessera");
  const std::string prefix = c_identifier(std::filesystem::path(output).stem());
  const std::optional<ClauseSet> machine = model.clauses();
  require(machine || model.trees() != nullptr,
          given.file + " has no form in C; trees and Tsetlin machines do");
  store::write_file(output, machine ? to_c(*machine, prefix) : to_c(*model.trees(), prefix));
  return report_of(Exported{output, names_of(model.schema().features), model.target().classes,
                            prefix + "_predict"});
}

Report export_onnx(const Frontend& frontend, const ExportParameters& given, const Model& model) {
  const std::string output = output_beside(frontend, given.file, given.output,
                                           model.trees() != nullptr || model.clauses()
                                               ? std::vector<std::string>{".onnx", ".c"}
                                               : std::vector<std::string>{".onnx"},
                                           "tessera");
  if (const std::optional<ClauseSet> machine = model.clauses()) {
    store::write_file(output, to_onnx(*machine, given.takes_doubles));
    return report_of(Exported{output, names_of(machine->schema.features), machine->target.classes});
  }
  if (const auto& decision = model.target().decision)
    frontend.tell({fmt::format(
        "the file gives scores and no class; predict {} where its probability is at least {}",
        quoted_text(model.target().classes[decision->positive]), decision->threshold)});
  if (const TreeEnsemble* trees = model.trees()) {
    store::write_file(output, to_onnx(*trees, given.takes_doubles));
    return report_of(Exported{output, names_of(trees->schema.features), trees->target.classes});
  }
  const auto network = model.portable();
  if (!network || is_onnx(given.file))
    throw InputError(given.file +
                     " has no form in ONNX; trees, Tsetlin machines and networks of ours do");
  if (given.takes_doubles)
    throw InputError("--double is for trees and Tsetlin machines; a network computes in floats");
  for (const std::string& input : network->blurred)
    frontend.tell({quoted_text(input) +
                   " is far from 0 for its range, so a runtime's floats will blur it; subtract "
                   "an offset from that column and train again"});
  store::write_file(output, to_onnx(*network));
  return report_of(Exported{output, network->inputs, network->classes});
}

Report export_model(const Frontend& frontend, const ExportParameters& given) {
  if (store::kind_of_file(given.file) == prove::paving_format.kind) {
    const std::string output = output_beside(frontend, given.file, given.output, {".csv"}, "fate,");
    write_boxes(given.file, output);
    return wrote("file", "wrote", output);
  }
  const kernels::Device device;
  const auto model = load_model(given.file, device);
  const std::string ending = extension_of(given.output);
  if (ending == ".c") return export_c(frontend, given, *model);
  if ((model->trees() != nullptr ? !model->trees()->is_single_tree
                                 : model->clauses() || model->portable()) ||
      ending == ".onnx")
    return export_onnx(frontend, given, *model);
  require(!given.takes_doubles, "--double is for ONNX; give -o NAME.onnx");
  const std::string output =
      output_beside(frontend, given.file, given.output, {".dot", ".gv", ".onnx", ".c"},
                    "digraph tree {\n  label=");
  const auto diagram = model->diagram(INT_MAX);
  if (!diagram)
    throw InputError(given.file +
                     " is not a tree, and only trees, Tsetlin machines, networks of ours and "
                     "pavings are exported");
  store::write_file(output, report::to_dot(*diagram));
  return wrote("file", "wrote", output);
}

}  // namespace

Command export_command() {
  return plain_command(
      {"export",
       "Write a model as ONNX or C, a tree in Graphviz's DOT, or a paving's boxes as CSV.",
       "tessera export model.h5 -o model.c"},
      Runs::on_stored_file, export_model);
}

}  // namespace tessera
