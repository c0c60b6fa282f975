// `tessera plot`: a stored result as a picture.
#include "api/models.hpp"
#include "report/draw.hpp"
#include "sivia/slice.hpp"
#include "store/atomic.hpp"

namespace tessera {
namespace {

Report plot(const Frontend& frontend, const Options& options) {
  if (!frontend.cluster.is_root()) return {};
  const std::filesystem::path file = options.text("file");
  const std::string picture = options.has("output")
                                  ? options.text("output")
                                  : std::filesystem::path(file).replace_extension(".svg").string();
  const report::ImageFormat format = report::image_format(picture);
  store::require_writable(picture);
  if (model_kind_of(store::Reader(file).kind()) == nullptr) {
    store::write_file(picture, report::draw(sivia::slice_paving(file, options), format));
  } else {
    if (options.has("axes") || options.has("at"))
      throw InputError("--axes and --at slice a paving, and this is a model");
    const kernels::Device device;
    store::write_file(picture, report::draw(load_model(file, device)->learning_curve(), format));
  }
  return {{{"picture", picture}}, {{"picture", picture}}};
}

}  // namespace

Command plot_command() {
  const std::vector<Option> files{
      {.name = "file",
       .type = OptionType::input,
       .value_name = "FILE",
       .help = "a paving or a model",
       .positional = true},
      {"output", OptionType::path, "FILE", "a .svg or .png file (default: an SVG beside the input)",
       "", 'o'}};
  return {"plot",
          "Draw a paving, a 2-D slice of it, or a model's learning curve",
          "tessera plot net.h5 --axes x4,x5 --at x0=0.5 -o net.png",
          {{"Files", files}, {"Slice", sivia::slice_options()}},
          false,
          plot};
}

}  // namespace tessera
