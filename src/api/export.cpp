// `tessera export`: a stored result for another program.
#include <climits>
#include <cmath>

#include "api/models.hpp"
#include "api/pavings.hpp"
#include "core/files.hpp"
#include "core/text.hpp"
#include "mlp/perceptron.hpp"
#include "onnx/write.hpp"
#include "report/draw.hpp"
#include "sivia/paving.hpp"
#include "store/atomic.hpp"
#include "tree/ensemble.hpp"

namespace tessera {
namespace {

Report wrote(const std::string& output) { return {{{"file", output}}, {{"wrote", output}}}; }

Report export_onnx(const Frontend& frontend, const Options& options, const Model& model) {
  const std::string output = output_beside(options, "model", {".onnx"}, "tessera");
  Report report = wrote(output);
  const auto tell = [&](const std::vector<std::string>& inputs,
                        const std::vector<std::string>& classes) {
    report.values.update({{"inputs", inputs}, {"classes", classes}});
    report.say("inputs", some_of(inputs));
    return report;
  };
  if (const auto trees = model.portable_trees()) {
    store::write_file(output, to_onnx(*trees, options.flag("double")));
    return tell(names_of(trees->schema.features), trees->classes);
  }
  const auto network = model.portable();
  if (!network || extension_of(options.text("model")) == ".onnx")
    throw InputError(options.text("model") + " has no form in ONNX; trees and networks of ours do");
  if (options.flag("double"))
    throw InputError("--double is for trees; a network computes in floats");
  for (std::size_t i = 0; i < network->inputs.size(); ++i) {
    if (std::abs(network->centres[i] * network->scales[i]) > 1e3)
      frontend.tell({quoted_text(network->inputs[i]) +
                     " is far from 0 for its range, so a runtime's floats will blur it; subtract "
                     "an offset from that column and train again"});
  }
  store::write_file(output, to_onnx(*network));
  return tell(network->inputs, network->classes);
}

Report export_model(const Frontend& frontend, const Options& options) {
  if (!frontend.cluster.is_root()) return {};
  const std::filesystem::path file = options.text("model");
  const std::string kind = store::kind_of_file(file);
  if (kind == sivia::paving_format.kind) {
    const std::string output = output_beside(options, "model", {".csv"}, "fate,");
    write_boxes(file, output);
    return wrote(output);
  }
  const kernels::Device device;
  const auto model = load_model(file, device);
  if (kind == mlp::model_format.kind || kind == tree::forest_format.kind ||
      kind == tree::boosted_format.kind || extension_of(options.text_or("output")) == ".onnx")
    return export_onnx(frontend, options, *model);
  const std::string output =
      output_beside(options, "model", {".dot", ".gv", ".onnx"}, "digraph tree {\n  label=");
  const auto diagram = model->diagram(INT_MAX);
  if (!diagram)
    throw InputError(options.text("model") +
                     " is not a tree, and only trees, networks of ours and pavings are exported");
  store::write_file(output, report::to_dot(*diagram));
  return wrote(output);
}

}  // namespace

Command export_command() {
  const std::vector<Option> files{
      positional("model", OptionType::input, "FILE",
                 "a tree, a forest, boosted trees, a network or a paving"),
      {"output", OptionType::path, "FILE", "a .dot, .onnx or .csv file (default: beside the input)",
       "", 'o'},
      {"double", OptionType::flag, "", "make trees in ONNX take doubles, and not floats"}};
  return {"export",
          "Write a tree in Graphviz's DOT, trees or a network as ONNX, or a paving's boxes as CSV",
          "tessera export tree.h5 -o tree.dot",
          {{"Files", files}},
          false,
          blaming("model", export_model)};
}

}  // namespace tessera
