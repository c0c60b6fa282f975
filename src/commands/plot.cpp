// `tessera plot`: a stored result as a picture.
#include "commands/stored.hpp"
#include "formats/trees/import.hpp"
#include "learn/learners.hpp"
#include "mpi/node.hpp"
#include "prove/slice.hpp"
#include "report/draw.hpp"
#include "store/atomic.hpp"

namespace tessera {
namespace {

struct ModelView {
  void declare(Declarer& d) {
    d.group("Models");
    d("depth", depth, "N", "Number of levels of a tree to draw.");
    d.flag("curve", curve,
           "Draw the learning curve in place of the model itself, or the pruning curve of a tree "
           "that was trained with --prune.");
  }

  int depth = 4;
  bool curve = false;
};

struct PatternView {
  void declare(Declarer& d) {
    d.group("Hopfield networks");
    d("probes", probes, "FILE",
      "Draw this table's first rows before and after recall, in place of the stored patterns.")
        .input();
    d("image", image, "WxH", "The width and height of a pattern. The default is a square.");
    recall.declare(d);
  }

  std::string probes, image;
  RecallParameters recall;
};

struct PlotParameters {
  void declare(Declarer& d) {
    d.group("Files");
    d("file", file, "FILE",
      "A paving, a model, a Hopfield network, or the checkpoint folder of a set inversion.")
        .input()
        .argument();
    d("output", output, "FILE",
      "The .svg or .png file to write. The default is an SVG beside the input, or gap.svg in a "
      "checkpoint folder.")
        .output();
    slice.declare(d);
    model.declare(d);
    patterns.declare(d);
    reading.declare_format(d, "A column of --probes that only names the rows.");
  }

  std::string file, output;
  prove::SliceParameters slice;
  ModelView model;
  PatternView patterns;
  datasets::Reading reading;
};

std::string draw_model(const Frontend& frontend, const PlotParameters& given,
                       report::ImageFormat format) {
  const kernels::Device device;
  const auto model = load_model(given.file, device);
  const ModelView& view = given.model;
  if (const auto diagram = view.curve ? std::nullopt : model->diagram(view.depth))
    return report::draw(*diagram, format);
  frontend.tell(idle_notices(changed_flags(ModelView{view.depth}), "where no tree is drawn"));
  if (const auto gallery = view.curve ? std::nullopt : model->gallery())
    return report::draw(*gallery, format);
  if (const auto curve = model->learning_curve()) return report::draw(*curve, format);
  throw InputError(
      "--curve: a forest or another library's model has none, and a tree only if it was trained "
      "with --prune");
}

Gallery make_gallery(const Frontend& frontend, Memory& memory, const PlotParameters& given) {
  const PatternView& view = given.patterns;
  const kernels::Device device;
  memory.load(device);
  if (view.probes.empty()) return memory.gallery(view.image, nullptr);
  Cluster alone;
  const datasets::Table table = memory.open_queries({alone}, view.probes, given.reading);
  memory.prepare(view.recall, {}, table, given.reading.decimal);
  const datasets::Batch probes = table.batch_with(0);
  Gallery gallery = memory.gallery(view.image, &probes);
  frontend.tell(table.notices());
  frontend.tell(memory.notices(alone));
  return gallery;
}

RegionMap map_of(const PlotParameters& given) {
  const prove::PavingReader paving(given.file);
  Cluster alone;
  return prove::slice_paving(paving, problem_in(paving), given.slice, fair_threads(alone));
}

Report plot(const Frontend& frontend, const PlotParameters& given) {
  const bool is_folder = std::filesystem::is_directory(given.file);
  const std::string picture =
      output_beside(frontend, is_folder ? given.file + "/gap" : given.file, given.output,
                    {".svg", ".png"}, "\"sans-serif\">\n<path fill=\"#ffffff\" shape-rendering");
  const report::ImageFormat format = report::image_format(picture);
  if (is_folder) {
    frontend.tell(idle_notices(changed_flags(PlotParameters{"", "", given.slice, given.model,
                                                            given.patterns, given.reading}),
                               "for a checkpoint folder"));
    store::write_file(picture, report::draw(gap_chart(given.file), format));
    return wrote("picture", "picture", picture);
  }
  const auto memory = open_memory(given.file);
  const bool is_paving = !memory && !holds_foreign_trees(given.file) &&
                         !is_model_kind(store::Reader(given.file).kind());
  if (!is_paving && !changed_flags(given.slice).empty())
    throw InputError("--axes, --at and --project are for a paving, and this is a model");
  if (!memory) refuse_flags(changed_flags(given.patterns), "is for a Hopfield network");
  if (memory || is_paving)
    frontend.tell(idle_notices(changed_flags(given.model), "for a paving or a memory"));
  if (given.patterns.probes.empty())
    frontend.tell(idle_notices(changed_flags(given.reading), "without --probes"));
  store::write_file(picture, memory ? report::draw(make_gallery(frontend, *memory, given), format)
                             : is_paving ? report::draw(map_of(given), format)
                                         : draw_model(frontend, given, format));
  return wrote("picture", "picture", picture);
}

}  // namespace

Command plot_command() {
  return plain_command({"plot",
                        "Draw a slice of a paving, a proof's gap against time, a tree, a learning "
                        "curve or patterns.",
                        "tessera plot net.h5 --axes x4,x5 --at x0=0.5 -o net.png"},
                       Runs::on_stored_file, plot);
}

}  // namespace tessera
