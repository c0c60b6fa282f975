// `tessera plot`: a stored result as a picture.
#include <climits>

#include "api/memories.hpp"
#include "api/models.hpp"
#include "core/idle.hpp"
#include "report/draw.hpp"
#include "sivia/slice.hpp"
#include "store/atomic.hpp"

namespace tessera {
namespace {

std::string draw_model(const Frontend& frontend, const std::filesystem::path& file,
                       const Options& options, report::ImageFormat format) {
  const kernels::Device device;
  const auto model = load_model(file, device);
  const auto diagram =
      model->diagram(static_cast<int>(std::min<std::int64_t>(options.integer("depth"), INT_MAX)));
  if (diagram && !options.flag("curve")) return report::draw(*diagram, format);
  frontend.tell(idle_options(options, {"depth"}, "where no tree is drawn"));
  if (const auto gallery = options.flag("curve") ? std::nullopt : model->gallery())
    return report::draw(*gallery, format);
  if (const auto curve = model->learning_curve()) return report::draw(*curve, format);
  throw InputError("--curve: a forest has none, and a tree only if it was trained with --prune");
}

Report plot(const Frontend& frontend, const Options& options) {
  if (!frontend.cluster.is_root()) return {};
  const std::filesystem::path file = options.text("file");
  const std::string picture = output_beside(
      options, "file", {".svg", ".png"}, "\"sans-serif\">\n<path fill=\"#ffffff\" shape-rendering");
  const report::ImageFormat format = report::image_format(picture);
  const auto memory = open_memory(file);
  const bool is_paving = !memory && model_kind_of(store::Reader(file).kind()) == nullptr;
  if (!is_paving && (options.has("axes") || options.has("at") || options.flag("project")))
    throw InputError("--axes, --at and --project are for a paving, and this is a model");
  if (!memory) refuse_options(options, gallery_options(), "is for a Hopfield network");
  if (memory || is_paving)
    frontend.tell(idle_options(options, {"depth", "curve"}, "for a paving or a memory"));
  if (!options.has("probes"))
    frontend.tell(
        idle_options(options, option_names(datasets::format_options()), "without --probes"));
  store::write_file(picture, memory ? report::draw(make_gallery(frontend, *memory, options), format)
                             : is_paving ? report::draw(sivia::slice_paving(file, options), format)
                                         : draw_model(frontend, file, options, format));
  return {{{"picture", picture}}, {{"picture", picture}}};
}

}  // namespace

Command plot_command() {
  const std::vector<Option> files{
      positional("file", OptionType::input, "FILE", "a paving, a model or a Hopfield network"),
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
          blaming("file", plot)};
}

}  // namespace tessera
