// `tessera capacity`, which joins the study to its picture.
#include "clique/capacity.hpp"

#include "api/memories.hpp"
#include "report/draw.hpp"

namespace tessera {

JobKind capacity_kind() {
  JobKind kind = clique::capacity_kind();
  kind.check = [](Context& context, const Options& options, bool reads_all) {
    if (options.has("output")) report::image_format(options.text("output"));
    clique::capacity_kind().check(context, options, reads_all);
  };
  kind.make = [](Context& context, const Options& options) {
    if (!options.has("output")) return clique::make_capacity_study(context, options, nullptr);
    const std::string& path = options.text("output");
    const report::ImageFormat format = report::image_format(path);
    return clique::make_capacity_study(context, options, [path, format](const Chart& chart) {
      store::write_file(path, report::draw(chart, format));
    });
  };
  kind.writes = Written::own;
  return kind;
}

}  // namespace tessera
