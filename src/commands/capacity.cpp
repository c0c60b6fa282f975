// `tessera capacity`, which joins the study to its picture.
#include "learn/clique/capacity.hpp"
#include "commands/commands.hpp"
#include "report/draw.hpp"
#include "store/atomic.hpp"

namespace tessera {

JobKind capacity_kind() {
  using clique::CapacityParameters;
  JobKind kind = job_kind<CapacityParameters, clique::CapacityResult>(
      {"capacity",
       "Measure how a clique network's error rate grows with its load, beside the theory.",
       "tessera capacity --clusters 100 --fanals 64 --order 12 --erasures 3 -o capacity.png"},
      {{"store", "recall"}, "the queries"});
  kind.check = [](Context& /*context*/, const Options& options, JobCheck /*how*/) {
    if (!options.output().empty()) report::image_format(options.output());
    options.bind<CapacityParameters>().check();
  };
  kind.make = [](Context& context, Options& options) {
    const auto given = options.bind<CapacityParameters>();
    if (given.output.empty()) return clique::make_capacity_study(context, given, nullptr);
    return clique::make_capacity_study(
        context, given,
        [path = given.output, format = report::image_format(given.output)](const Chart& chart) {
          store::write_file(path, report::draw(chart, format));
        });
  };
  kind.writes = Written::own;
  return kind;
}

}  // namespace tessera
