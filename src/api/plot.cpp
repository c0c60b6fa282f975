// `tessera plot` and `tessera export`: a stored result as a picture, or for another program.
#include <climits>
#include <cmath>

#include "api/memories.hpp"
#include "api/models.hpp"
#include "api/pavings.hpp"
#include "core/files.hpp"
#include "mlp/perceptron.hpp"
#include "onnx/write.hpp"
#include "report/draw.hpp"
#include "sivia/paving.hpp"
#include "sivia/slice.hpp"
#include "store/atomic.hpp"
#include "tree/ensemble.hpp"

namespace tessera {
namespace {

std::string draw_model(const std::filesystem::path& file, const Options& options,
                       report::ImageFormat format) {
  const kernels::Device device;
  const auto model = load_model(file, device);
  const auto diagram =
      model->diagram(static_cast<int>(std::min<std::int64_t>(options.integer("depth"), INT_MAX)));
  if (diagram && !options.flag("curve")) return report::draw(*diagram, format);
  if (const auto gallery = options.flag("curve") ? std::nullopt : model->gallery())
    return report::draw(*gallery, format);
  if (const auto curve = model->learning_curve()) return report::draw(*curve, format);
  throw InputError("--curve: a forest has none, and a tree only if it was trained with --prune");
}

Report export_model(const Frontend& frontend, const Options& options) {
  if (!frontend.cluster.is_root()) return {};
  const std::filesystem::path file = options.text("model");
  const std::string kind = store::kind_of_file(file);
  const bool is_paving = kind == sivia::paving_format.kind;
  const bool is_network = kind == mlp::model_format.kind;
  const bool is_ensemble = kind == tree::forest_format.kind || kind == tree::boosted_format.kind;
  const std::string output = output_beside(options, "model",
                                           is_paving                   ? ".csv"
                                           : is_network || is_ensemble ? ".onnx"
                                                                       : ".dot");
  if (is_paving) {
    if (extension_of(output) != ".csv") throw InputError("-o " + output + " must end in .csv");
    store::require_writable(output);
    write_boxes(file, output);
    return {{{"file", output}}, {{"wrote", output}}};
  }
  const kernels::Device device;
  if (const auto network = is_network ? load_model(file, device)->portable() : std::nullopt) {
    if (extension_of(output) != ".onnx") throw InputError("-o " + output + " must end in .onnx");
    store::require_writable(output);
    for (std::size_t i = 0; i < network->inputs.size() && frontend.notify; ++i) {
      if (std::abs(network->centres[i] * network->scales[i]) > 1e3)
        frontend.notify(quoted_text(network->inputs[i]) +
                        " is far from 0 for its range, so a runtime's floats will blur it; "
                        "subtract an offset from that column and train again");
    }
    store::write_file(output, to_onnx(*network));
    return {{{"file", output}, {"inputs", network->inputs}, {"classes", network->classes}},
            {{"wrote", output}, {"inputs", some_of(network->inputs)}}};
  }
  if (is_ensemble || extension_of(output) == ".onnx") {
    if (extension_of(output) != ".onnx") throw InputError("-o " + output + " must end in .onnx");
    store::require_writable(output);
    const auto trees = load_model(file, device)->portable_trees();
    if (!trees)
      throw InputError(options.text("model") +
                       " has no form in ONNX; trees and networks of ours do");
    store::write_file(output, to_onnx(*trees));
    std::vector<std::string> inputs(trees->schema.features.size());
    std::ranges::transform(trees->schema.features, inputs.begin(), &datasets::Column::name);
    return {{{"file", output}, {"inputs", inputs}, {"classes", trees->classes}},
            {{"wrote", output}, {"inputs", some_of(inputs)}}};
  }
  if (extension_of(output) != ".dot" && extension_of(output) != ".gv")
    throw InputError("-o " + output + " must end in .dot, .gv or .onnx");
  store::require_writable(output);
  const auto diagram = load_model(options.text("model"), device)->diagram(INT_MAX);
  if (!diagram)
    throw InputError(options.text("model") +
                     " is not a tree, and only trees, networks of ours and pavings are exported");
  store::write_file(output, report::to_dot(*diagram));
  return {{{"file", output}}, {{"wrote", output}}};
}

Report plot(const Frontend& frontend, const Options& options) {
  if (!frontend.cluster.is_root()) return {};
  const std::filesystem::path file = options.text("file");
  const std::string picture = output_beside(options, "file", ".svg");
  const report::ImageFormat format = report::image_format(picture);
  store::require_writable(picture);
  const auto memory = open_memory(file);
  const bool is_paving = !memory && model_kind_of(store::Reader(file).kind()) == nullptr;
  if (!is_paving && (options.has("axes") || options.has("at") || options.flag("project")))
    throw InputError("--axes, --at and --project are for a paving, and this is a model");
  if (!memory) refuse_options(options, gallery_options(), "is for a Hopfield network");
  if (memory) {
    store::write_file(picture, report::draw(make_gallery(frontend, *memory, options), format));
  } else if (is_paving) {
    store::write_file(picture, report::draw(sivia::slice_paving(file, options), format));
  } else {
    store::write_file(picture, draw_model(file, options, format));
  }
  return {{{"picture", picture}}, {{"picture", picture}}};
}

}  // namespace

Command plot_command() {
  const std::vector<Option> files{
      {.name = "file",
       .type = OptionType::input,
       .value_name = "FILE",
       .help = "a paving, a model or a Hopfield network",
       .positional = true},
      {"output", OptionType::path, "FILE", "a .svg or .png file (default: an SVG beside the input)",
       "", 'o'}};
  return {"plot",
          "Draw a paving, a slice or projection of it, a tree, a learning curve, or patterns",
          "tessera plot net.h5 --axes x4,x5 --at x0=0.5 -o net.png",
          {{"Files", files},
           {"Slice", sivia::slice_options()},
           {"Tree",
            {{"depth", OptionType::count, "N", "levels to draw", "4"},
             {"curve", OptionType::flag, "", "draw a curve: of --prune, or of the epochs"}}},
           {"Patterns", gallery_options()},
           {"Reading --probes", datasets::format_options()}},
          false,
          plot};
}

Command export_command() {
  const std::vector<Option> files{
      {.name = "model",
       .type = OptionType::input,
       .value_name = "FILE",
       .help = "a tree, a forest, boosted trees, a network or a paving",
       .positional = true},
      {"output", OptionType::path, "FILE", "a .dot, .onnx or .csv file (default: beside the input)",
       "", 'o'}};
  return {"export",
          "Write a tree in Graphviz's DOT, trees or a network as ONNX, or a paving's boxes as CSV",
          "tessera export tree.h5 -o tree.dot",
          {{"Files", files}},
          false,
          export_model};
}

}  // namespace tessera
